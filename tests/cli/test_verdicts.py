"""No false "clean", no false leak, and all growth counts."""
import json
import subprocess

import pytest
from support.heapcore import addresses, ask, need, run, text
from support.programs import KERNEL_WRITES_CORES, SOURCES, await_ready, build, core_of, running

pytestmark = pytest.mark.sanitized_in_full
STACK = 8 << 20


def program():
    return build("verdicts/verdicts.c", "-O1", "-g", "-fno-builtin", "-Wl,-z,now")


def core(case):
    return core_of([program(), case])


def rounds(case, folder):
    """Snapshots of the first two rounds, and a core of the last."""
    files = [folder / name for name in ("1.json", "2.json", "3.core")]
    with running(["sh", "-c", f"ulimit -s {STACK >> 10}; exec {program()} {case}"], folder) as process:
        for file in files:
            await_ready(process)
            run("--pid", process.pid, *(("--save", file) if file.suffix == ".json" else ("--save-core", file, "--count", "used")))
            print(file=process.stdin, flush=True)
    return files


def changed_rows(*files):
    return [row for row in json.loads(run("--json", "--diff", *files).stdout)["rows"] if row["trend"] != "steady"]


def doubts(core):
    return {cause["size"]: cause for cause in ask(core, "leaks")["doubtful"]["causes"]}


def test_a_baseline_does_not_take_one_class_for_another(tmp_path):
    debug, stripped = (build("verdicts/classes.cpp", flag) for flag in ("-g", "-s"))
    run("--save", tmp_path / "baseline", "--run", "--", debug, "Session")
    for built in debug, stripped:
        options = "--check", "--baseline", tmp_path / "baseline", "--run", "--", built
        run(*options, "Session")
        assert "more in Socket: 100 allocations, against 0" in run(*options, "Socket", status=1).stdout


def test_two_lost_types_of_one_size_are_two_rows(tmp_path):
    counts = {row["name"]: row["counts"] for row in changed_rows(*rounds("two_types", tmp_path))}
    assert counts["struct connection (a guess)"] == counts["struct peer (a guess)"] == [99, 199, 299]


def snapshots(folder, *moments):
    """Each moment is a list of (owner, size, count)."""
    for at, rows in enumerate(moments):
        (folder / f"{at}.json").write_text(json.dumps({
            "format": "heapcore snapshot", "version": 1, "build": "1", "has_sites": False, "sources": [], "warnings": [],
            "rows": [{"state": "anchored", "size": size, "owner": owner, "count": count, "bytes": size * count}
                     for owner, size, count in rows]}))
    return [folder / f"{at}.json" for at in range(len(moments))]


def test_blocks_that_change_owners_are_counted_once(tmp_path):
    files = snapshots(tmp_path, [("a", 232, 15015)], [("a", 232, 15), ("a[*]", 232, 30000)], [("a", 232, 15015), ("a[*]", 232, 30000)])
    assert [(row["trend"], row["counts"]) for row in changed_rows(*files)] == [("growing", [15015, 30015, 45015])]
    assert [row["growth"] for row in changed_rows(*files[:2])] == [15000 * 232]
    assert "7.0 MB more is held" in run("--diff", *files).stdout


def test_renamed_owners_keep_their_own_blocks(tmp_path):
    files = snapshots(tmp_path, [("x", 40, 1000), ("y", 40, 50)], [("cache", 40, 1000), ("queue", 40, 5000)])
    assert [(row["name"].split()[0], row["counts"]) for row in changed_rows(*files)] == [("queue", [50, 5000])]


def test_a_heap_that_shrank_is_not_said_to_grow(tmp_path):
    files = snapshots(tmp_path, [("a", 1000, 5000), ("b", 40, 100)], [("a", 1000, 1000), ("b", 40, 1000)])
    answer = run("--diff", *files).stdout
    assert "The heap shrank by 4.0 MB" in answer and "more is held" not in answer
    assert sum(row["growth"] for row in changed_rows(*files)) == -4000 * 1000 + 900 * 40


@pytest.mark.parametrize("case, kind, growth", [
    ("mapping", "mappings", 2 * 20 * (256 << 10)), ("filling", "mappings", 8 << 20), ("unjoined", "stacks", 24 * STACK)])
def test_growth_outside_malloc_counts(case, kind, growth, tmp_path):
    files = rounds(case, tmp_path)
    row = changed_rows(*files)[0]
    assert (row["kind"], row["trend"]) == (kind, "growing") and row["growth"] == pytest.approx(growth, rel=0.01)
    text(files[2], "check", "--baseline", files[0], "--max-growth", "100K", status=1)

    released = json.loads(files[0].read_text())
    del released["outside"]
    files[0].write_text(json.dumps(released))
    assert "not compared" in text(files[2], "check", "--baseline", files[0], "--max-growth", "100K")


@pytest.mark.parametrize("times", [2, pytest.param(50, marks=pytest.mark.full)])
def test_a_steady_program_does_not_grow(times, tmp_path):
    baseline = rounds("steady", tmp_path)[0].rename(tmp_path / "baseline")
    for _ in range(times):
        text(rounds("steady", tmp_path)[2], "check", "--baseline", baseline, "--max-growth", 0)


def test_threads_that_were_never_joined_are_doubtful():
    leaks = ask(core("unjoined"), "leaks")
    assert leaks["count"] == 0 and leaks["unjoined_threads"]["count"] == 12
    assert doubts(core("unjoined"))[504]["instances"] == 12 and "never joined" in doubts(core("unjoined"))[504]["doubt"]
    assert text(core("unjoined"), "list stacks").count("never joined") == 12
    assert "doubtful" in text(core("unjoined"), "check")
    text(core("unjoined"), "check", "--strict", status=1)


@pytest.mark.parametrize("case", ["joined", "still_joinable", "wait_over_filled_array"])
def test_what_the_program_still_holds_is_not_doubtful(case):
    assert text(core(case), "check", "--strict") == "clean: nothing leaked\n"


def test_streams_that_only_libc_lists_are_doubtful():
    streams = [cause for cause in ask(core("streams"), "leaks")["doubtful"]["causes"] if "FILE" in cause["doubt"]]
    assert sum(cause["count"] for cause in streams) == 4 + 2 * 2  # two have buffers
    assert "FILE" in run("--check", "--strict", "--run", "--", program(), "streams", status=1).stdout


@pytest.mark.parametrize("case", ["wait_over_unset_array", "wait_over_empty_buffer"])
def test_a_block_in_an_unwritten_slot_is_doubtful(case):
    assert doubts(core(case))[792]["doubt"].endswith(f"in frame {case}")
    text(core(case), "check", "--strict", status=1)


def test_disguised_pointers_are_listed_once_with_their_place():
    leaks, found = ask(core("disguised"), "leaks"), doubts(core("disguised"))
    assert (leaks["count"], [cause["size"] for cause in leaks["causes"]]) == (1, [56])
    assert found[104]["doubt"].endswith("high tag bits, in the global tagged_word")
    assert found[200]["doubt"].endswith("unaligned offset, in the global packed_record+0x1")
    assert found[1000]["doubt"].endswith("one past its end, in the global consumed") and found[1000]["instances"] == 100
    assert len(addresses(core("disguised"), "doubtfulleaked")) == 102


@pytest.mark.parametrize("case", ["signal_stack", "coroutine_stack"])
def test_a_stack_in_a_frame_cuts_off_no_frames(case):
    run("--check", "--run", "--", program(), case)


def test_pointers_that_the_kernel_holds(tmp_path):
    with running([program(), "watched"], tmp_path) as process:
        await_ready(process)
        answer = json.loads(run("--json", "--leaks", "--pid", process.pid).stdout)
    assert answer["count"] == 5 and not any("epoll" in note for note in answer["notes"])
    assert any("epoll_data" in note for note in ask(core("watched"), "leaks")["notes"])


def test_absent_memory_that_is_in_use_rules_out_a_verdict():
    need(KERNEL_WRITES_CORES, "a core_pattern that names a file")
    assert ask(core("undumped"), "check", status=3)["verdict"] == "unknown"
    assert "may be lost in 10 allocations" in text(core("undumped"), "leaks")
    text(core("undumped_and_forgotten"), "check", status=1)


def test_resident_bytes_are_shown_and_sorted_by():
    largest = ask(core("untouched"), "leaks")["causes"][0]
    assert largest["bytes"] > 256 << 20 and largest["resident"] < 3 << 20
    assert "resident" in text(core("untouched"), "leaks")
    for order, first in ("bytes", 256), ("resident", 4):
        assert ask(core("untouched"), f"list leaked /sortby {order} /limit 1")["allocations"][0]["size"] >> 20 == first


def test_a_size_matches_the_block_that_malloc_gave(tmp_path):
    assert [cause["size"] for cause in ask(core("rounded_up"), "leaks")["causes"]] == [1016]
    for size, status in (1000, 0), (984, 1):
        (tmp_path / "rules").write_text(f"leak:* size={size}\n")
        text(core("rounded_up"), "check", "--suppress", tmp_path / "rules", status=status)


def test_rules_match_the_names_that_leak_sanitizer_has(tmp_path):
    (tmp_path / "third_party").mkdir()
    (tmp_path / "third_party/vendor.cpp").write_bytes((SOURCES / "verdicts/vendor.cpp").read_bytes())
    subprocess.run("g++ -g -shared -fPIC third_party/vendor.cpp -Wl,-soname,libvendor.so.1 -o libvendor.so.1.2 && "
                   "ln -s libvendor.so.1.2 libvendor.so.1 && "
                   f"g++ -DHOST third_party/vendor.cpp libvendor.so.1 -Wl,-rpath,{tmp_path} -o host",
                   shell=True, check=True, cwd=tmp_path)
    run("--record", "--save-core", tmp_path / "core", "--count", "leaked", "--run", "--", tmp_path / "host")
    for pattern, status in [(f"^{tmp_path}/libvendor.so.1$", 0), (f"^{tmp_path}/third_party/", 0), ("vendor::init(int)", 0),
                            ("^void vendor::make<int>(", 0), ("^calloc$", 0), ("^realloc$", 1), ("vendor::init(long)", 1)]:
        (tmp_path / "rules").write_text(f"leak:{pattern}\n")
        text(tmp_path / "core", "check", "--suppress", tmp_path / "rules", status=status)
