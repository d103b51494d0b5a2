"""Ruby's objects. HEAPCORE_INTERPRETERS may name a folder of further releases, each with a bin/ruby."""
import json
import os
import re
import zlib
from pathlib import Path

import pytest

from support.heapcore import ask, need, need_program, run
from support.live import check
from support.programs import SOURCES, phase_cores

OTHERS = sorted(Path(os.environ.get("HEAPCORE_INTERPRETERS", "/nonexistent")).glob("*/bin/ruby"))
RUBIES = [pytest.param("ruby", id="system"), *(pytest.param(path, id=path.parents[1].name, marks=pytest.mark.full) for path in OTHERS)]
JEMALLOC = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None)
DROPPED = 20_000
PATHS = {
    "InConstant": "Shop::SINGLE[1]",
    "InGlobal": "$kept",
    "InClassVariable": "Shop.@@pool[0]",
    "InModuleVariable": 'Shop.@registry["only"]',
    "InStruct": "$visit.payload",
    "InClosure": "$handler.captured",
    "InFrame": "backlog",
    "InFiber": "$fiber.held[0]",
    "InFiberLocal": "Thread.current[:cache]",
    "InThreadVariable": "thread_variable_get(:account)",
    "InOutsideVariable": "$tagged.@note",
    "InWideObject": "$wide.@v99",
    "InOddObject": "$odd[49].@a49",
    "InSharedArray": "$queue[200]",
    "InDefault": "$lookup.default",
    "InSingleton": "$special.singleton_class.SECRET",
}


def core_of_script(ruby, name, mode="plain", env=None):
    need_program(ruby)
    script = SOURCES / "ruby" / name
    return phase_cores([ruby, script, mode, zlib.crc32(script.read_bytes())], 1, env)[0]


def ask_all(core, *commands, status=0):
    return [json.loads(line) for line in run("--json", core, input="\n".join(commands), status=status).stdout.splitlines()]


def counts(summary):
    return {group["type"]: group["count"] for group in summary["groups"]}


@pytest.fixture(scope="module", params=[
    *RUBIES,
    pytest.param("compacted", marks=pytest.mark.full),
    pytest.param("jemalloc", marks=pytest.mark.unsanitized)])
def holders(request):
    if request.param == "compacted":
        return core_of_script("ruby", "holders.rb", "compacted")
    if request.param == "jemalloc":
        need(JEMALLOC, "jemalloc")
        return core_of_script("ruby", "holders.rb", env={"LD_PRELOAD": str(JEMALLOC)})
    return core_of_script(request.param, "holders.rb")


def test_classes_agree_with_rubys_own_list(holders):
    pattern = re.compile(r'"address":"(\w+)", "type":"(\w+)",(?: "shape_id":\d+,)?(?: "slot_size":\d+,)? "class":"(\w+)"')
    lines = (holders.parent / "objects").read_text(errors="replace").splitlines()
    names = {row["address"]: row["name"] for row in (json.loads(line) for line in lines if '"type":"CLASS"' in line)
             if "name" in row and not row.get("singleton")}
    listed = {address: names[of] for address, kind, of in (found.groups() for found in map(pattern.search, lines) if found)
              if of in names and kind not in ("IMEMO", "ICLASS")}
    assert len(listed) > DROPPED
    found = {block["address"]: block["type"] for block in ask(holders, "describe used /allocator ruby")["allocations"]}
    # Both processes made a few objects after the fork.
    assert len([name for address, name in listed.items() if found.get(address) != name]) < 50


def test_unreachable_objects_are_garbage(holders):
    used, garbage, leaked = ask_all(holders, "summarize used", "summarize garbage", "count leaked")
    assert (counts(used)["Shop::Session"], counts(used)["Dropped"]) == (2000, DROPPED)
    assert min(counts(garbage)["Dropped"], counts(garbage)["String text"]) >= DROPPED * 0.99  # stale words hold a few
    assert not counts(garbage).keys() & {"Shop::Session", *PATHS}
    assert leaked["bytes"] < 1000  # Ruby's compiler loses a few small blocks


def test_paths_read_as_ruby_does(holders):
    found = ask_all(holders, *(f"enumerate used {name}" for name in PATHS))
    answers = ask_all(holders, *(f"explain {each['addresses'][0]}" for each in found))
    paths = {name: answer["path"][-1]["name"] for name, answer in zip(PATHS, answers)}
    assert {name: path.split(" (")[0] for name, path in paths.items()} == PATHS
    assert re.search(r"\(in frame worker, thread \d+\)", answers[list(PATHS).index("InFrame")]["path"][0]["name"])


def test_queries_follow_rubys_references(holders):
    visit, = ask(holders, "enumerate used Visit")["addresses"]
    shared, = ask(holders, "enumerate used InSharedArray")["addresses"]
    outgoing, incoming = ask_all(holders, f"summarize outgoing {visit}", f"summarize incoming {shared}")
    assert counts(outgoing) == {"String": 1, "InStruct": 1} and counts(incoming)["internal Array"] == 1


def test_top_and_describe_and_stacks(holders):
    top, sessions, overview, memory = ask_all(holders, "top", "describe used Shop::Session /limit 1", "overview /brief", "memory")
    owners = {row["path"]: row for row in top["owners"]}
    table, methods = owners["Shop::SESSIONS"], owners["Templates"]["children"][0]
    assert table["entries"] == 2000 and table["children"][0]["children"][0]["path"] == "Shop::SESSIONS[*].@history"
    assert (methods["type"], methods["instances"]) == ("iseq", 300) and methods["bytes"] > 300 * 5000
    assert "methods of Templates, compiled from mail.erb" in methods["name"]

    values = {attribute["name"]: attribute["value"] for attribute in sessions["allocations"][0]["attributes"]}
    assert list(values) == ["@user", "@history", "@facts"] and re.fullmatch(r'"user-\d+"', values["@user"])
    facts = ask(holders, "describe " + re.fullmatch(r"#<Hash (0x\w+)>", values["@facts"])[1])
    assert [(attribute["name"], attribute["value"]) for attribute in facts["attributes"]] == [
        ("[:rate]", "1.5"), ('["count"]', "-7"), ("[3]", "nil"), ("[:open]", "true"), ("[:kind]", ":guest")]

    source = (SOURCES / "ruby/holders.rb").read_text().splitlines()
    main, worker = sorted(overview["script_stacks"], key=lambda stack: stack["frames"][-1]["function"] != "<main>")
    assert [frame["function"] for frame in worker["frames"]] == ["sleep", "worker", "block in <main>"]
    assert "the worker waits here" in source[worker["frames"][1]["line"] - 1]
    assert main["frames"][-1]["line"] >= len(source) - 1 and len({main["thread"], worker["thread"], None}) == 3

    ruby, = (allocator for allocator in memory["allocators"] if allocator["name"] == "ruby")
    assert ruby["used"] == ask(holders, "count used /allocator ruby")["bytes"] > 40 * 2 * DROPPED


@pytest.mark.parametrize("ruby", RUBIES)
def test_objects_that_wait_to_be_swept_are_garbage(ruby):
    used, garbage, leaked = ask_all(core_of_script(ruby, "holders.rb", "sweeping"), "summarize used", "summarize garbage", "count leaked")
    assert counts(garbage)["Dropped"] >= counts(used)["Dropped"] * 0.99 > DROPPED / 2
    assert not counts(garbage).keys() & {"Shop::Session", *PATHS} and leaked["bytes"] < 1000


def test_addresses_in_integers_and_strings_hold_blocks_but_free_slots_do_not():
    sizes = {group["size"]: group["count"] for group in ask(core_of_script("ruby", "native.rb"), "summarize leaked")["groups"]}
    assert 195 <= sizes.pop(3000) <= 200 and max(sizes, default=0) < 100


def test_keys_and_values_stay_out_of_snapshots_and_reports(tmp_path):
    core = core_of_script("ruby", "holders.rb")
    run("--save", tmp_path / "snapshot", core)
    run("--report", tmp_path / "report", core)
    for name in "snapshot", "report":
        written = (tmp_path / name).read_text()
        assert "SESSIONS" in written and not re.search(r"key-\d|user-\d|xxxxxxxx", written)


def test_a_heap_that_does_not_check_out_is_left_to_malloc(tmp_path):
    core = core_of_script("ruby", "native.rb")
    (tmp_path / "core").write_bytes(core.read_bytes().replace(b"Object\0", b"Objekt\0"))
    answer = ask(tmp_path / "core", "summarize used")
    assert any(note.startswith("Ruby's objects are not shown") for note in answer["notes"])
    # Unread, Ruby's free slots are roots, and their stale words may hide a few of the hundred.
    assert "String" not in counts(answer) and ask(tmp_path / "core", "count leaked /minsize 0n5000")["count"] >= 80


@pytest.mark.parametrize("ruby", RUBIES)
def test_a_run_that_loses_nothing_is_clean(ruby):
    need_program(ruby)
    assert check(ruby, "-e", "1", status=0)["verdict"] == "clean"


def test_a_run_keeps_its_ending_and_shows_what_it_lost():
    need_program("ruby")
    done = run("--json", "-c", "summarize leaked", "--run", "--", "ruby", SOURCES / "ruby/native.rb", "exit")
    assert [(group["size"], group["count"] >= 195) for group in json.loads(done.stdout)["groups"] if group["bytes"] > 1000] == [(3000, True)]
    script = "at_exit { puts :late }; ObjectSpace.define_finalizer(KEPT = Object.new, proc { puts :last }); Thread.new { sleep }"
    assert run("--check", "--run", "--", "ruby", "-e", script).stdout.splitlines()[:2] == ["late", "last"]
