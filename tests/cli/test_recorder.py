"""The library: it changes nothing in the program, and its tables are right at any moment."""
import collections
import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.heapcore import BINARY, ask, need, need_program, run
from support.programs import SOURCES, await_ready, core_of, running
from support.recorder import LIBRARY, functions, other_build, outcome, preload, program, recorded_core

BOTH_MODES = pytest.mark.parametrize("sample", ["off", "256"])


def plugin(name):
    return program("plugin.c", "-shared", "-fPIC", f"-DNAME={name}")


@pytest.mark.unsanitized
def test_it_needs_only_libc_and_exports_only_what_it_wraps():
    needed = [line.split()[-1] for line in subprocess.check_output(["objdump", "-p", LIBRARY], text=True).splitlines()
              if "NEEDED" in line]
    assert all(name.startswith(("libc.so", "ld-linux", "libpthread.so")) for name in needed), needed
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY], text=True)
    assert set(exported.split()) - {"_end", "_edata", "__bss_start"} == {
        "malloc", "calloc", "realloc", "reallocarray", "free", "free_sized", "free_aligned_sized", "memalign",
        "aligned_alloc", "posix_memalign", "valloc", "pvalloc", "malloc_usable_size", "dlclose", "prctl", "syscall",
        "heapcore_attachment", "heapcore_begin_recording", "heapcore_end_recording"}


@pytest.mark.unsanitized
def test_it_imports_nothing_newer_than_glibc_2_17():
    imports = [line for line in subprocess.check_output(["objdump", "-T", LIBRARY], text=True).splitlines()
               if "*UND*" in line]
    versions = {line.split()[-1]: int(found[1]) for line in imports if (found := re.search(r"GLIBC_2\.(\d+)", line))}
    assert "__libc_malloc" in versions
    assert [name for name, minor in versions.items() if minor > 17] == [], "find these with tools/recorder/symbols.h"
    assert "GLIBC_ABI" not in subprocess.check_output(["objdump", "-p", LIBRARY], text=True)


@pytest.mark.unsanitized
@BOTH_MODES
def test_sizes_places_and_errors_are_unchanged(sample):
    plain = outcome([program("family.c")], {})
    assert plain[0] == 0
    recorded = outcome([program("family.c")], preload(sample=sample))
    assert (recorded[0], recorded[1].split("ready")[0]) == (0, plain[1].split("ready")[0])


@pytest.mark.parametrize("writer", ["kernel", "gcore"])
def test_each_of_the_family_is_recorded(writer):
    answer = ask(recorded_core(program("family.c"), writer=writer), "sites")
    sites = {site["name"]: site for site in answer["sites"] if site["count"]}
    assert {name: site["requested"] for name, site in sites.items() if name != "main"} == {
        "by_malloc": 101, "by_nothing": 0, "by_calloc": 102, "by_realloc": 103, "by_reallocarray": 104,
        "by_memalign": 105, "by_aligned_alloc": 128, "by_valloc": 107, "by_pvalloc": 108, "by_posix_memalign": 109,
        "by_failed_realloc": 110, "before_libc_has_started": 111, "by_strdup": 13, "by_mapping": 40000001}
    assert (sites["by_strdup"]["via"] or "").endswith("strdup")
    assert answer["unrecorded"]["count"] <= 1  # the thread's cache, which malloc makes for itself
    [gone] = [site for site in answer["sites"] if site["name"] == "come_and_go"]
    assert gone["allocated"] == gone["freed"] == {"count": 5000, "bytes": sum(1 + i % 300 for i in range(5000))}
    assert gone["verdict"] == "mostly temporary"


def assert_frames_are_right(answer):
    counts = collections.Counter()
    for site in answer["sites"]:
        names = functions(site)
        if names[0] == "leaf":
            counts[" ".join(str(name) for name in names[1:4]).split(" main")[0]] += site["count"]
    for start in ["twin_one", "twin_two", "under_alloca small_outer", "under_alloca large_outer", "under_alignment",
                  "under_huge_frame", "inlined under_inlined", "recurse recurse recurse", "in_handler",
                  "under_false_information", "in_thread in_coroutine"]:
        assert sum(count for names, count in counts.items() if names.startswith(start)) == 100, (start, counts)
    assert sum(counts.values()) == 1200
    for inner in ["in_handler", "under_alignment", "under_huge_frame"]:
        assert all("main" in functions(site) for site in answer["sites"] if inner in functions(site)), inner
    assert all("under_signal" in functions(site) for site in answer["sites"] if "in_handler" in functions(site))


@pytest.mark.parametrize("flags", [[], ["-fno-omit-frame-pointer"], ["-O0", "-no-pie"]], ids=str)
def test_every_kind_of_frame_is_unwound(flags):
    answer = ask(recorded_core(program("frames.c", *flags)), "sites")
    assert_frames_are_right(answer)
    assert max(len(site["frames"]) for site in answer["sites"]) == 64


@pytest.mark.unsanitized
@pytest.mark.full
def test_as_built_for_glibc_before_2_35():
    env = {"LD_PRELOAD": str(other_build("gcc", "-DHCR_AS_FOR_OLD_GLIBC"))}
    assert outcome([program("rough.cpp"), plugin("from_one")], env) == (0, "done\n", "")
    assert_frames_are_right(ask(core_of([program("frames.c"), "fork"], env=env), "sites"))


@pytest.mark.unsanitized
def test_on_aarch64():
    need_program("aarch64-linux-gnu-gcc")
    need_program("qemu-aarch64")
    library = other_build("aarch64-linux-gnu-gcc")
    frames = program("frames.c", "-mbranch-protection=standard", compiler="aarch64-linux-gnu-gcc")
    core = core_of([frames], "qemu", {"QEMU_SET_ENV": f"LD_PRELOAD={library}"})
    answer = ask(core, "sites", "--exe", frames)
    assert_frames_are_right(answer)
    assert not [note for note in answer["notes"] if "recorder" in note]


def test_a_child_goes_on_recording():
    assert_frames_are_right(ask(recorded_core(program("frames.c"), "fork"), "sites"))


def test_depth_setting():
    answer = ask(recorded_core(program("frames.c"), depth=2), "sites")
    assert {len(site["frames"]) for site in answer["sites"] if "recurse" in functions(site)} == {2}


@pytest.mark.unsanitized
@pytest.mark.parametrize("setting", [{"sample": "often"}, {"sample": "9999999999999999999999"}, {"depth": 500},
                                     {"stack_memory": "1K"}], ids=str)
def test_a_bad_setting_is_named_and_the_program_runs(setting):
    status, output, errors = outcome(["echo", "ran"], preload(**setting))
    assert (status, output) == (0, "ran\n")
    assert f"HEAPCORE_RECORD_{next(iter(setting)).upper()} is not" in errors


def test_an_unloaded_library_keeps_its_names_when_the_next_takes_its_place():
    core = recorded_core(program("plugin_host.c"), plugin("from_one"), plugin("from_two"))
    assert len(set((core.parent / "output").read_text().split())) == 1  # both were at one address
    sites = [site for site in ask(core, "sites")["sites"] if site["requested"] == 20000]
    assert sorted((str(functions(site)[0]), site["count"]) for site in sites) == [("from_one", 100), ("from_two", 100)]


@pytest.mark.unsanitized
@BOTH_MODES
def test_fork_exceptions_cancellation_and_dlopen_among_threads(sample):
    assert outcome([program("rough.cpp"), plugin("from_one")], preload(sample=sample)) == (0, "done\n", "")


@pytest.mark.unsanitized
@BOTH_MODES
def test_no_pointer_is_left_in_the_dead_stack(sample):
    need(platform.machine() == "x86_64", "an x86-64 processor")
    without = int(outcome([program("residue.c")], {})[1])
    left = int(outcome([program("residue.c")], preload(sample=sample))[1])
    # A call that sampling passes over leaves what glibc leaves.
    assert left == 0 < without if sample == "off" else left <= without


def churned(answer):
    return {site["name"]: site for site in answer["sites"] if site["name"] in ("make_small", "make_large", "remake")}


def assert_blocks_are_under_their_own_sites(answer):
    for name, residue in {"make_small": 1, "make_large": 2, "remake": 3}.items():
        site = churned(answer)[name]
        assert (site["requested"] - residue * site["count"]) % 16 == 0


def test_counts_are_exact_across_threads():
    core = recorded_core(program("churn.c"), 90000)
    answer = ask(core, "sites")
    assert [site["allocated"]["count"] for site in churned(answer).values()] == [120000] * 3
    assert sum(site["count"] for site in churned(answer).values()) == int((core.parent / "output").read_text())
    assert_blocks_are_under_their_own_sites(answer)
    assert ask(core, "count leaked")["count"] == 0


@pytest.mark.unsanitized
def test_sampling_estimates_each_site():
    exact = churned(ask(recorded_core(program("churn.c"), 90000), "sites"))
    answer = ask(recorded_core(program("churn.c"), 90000, sample=512), "sites")
    assert answer["sample_interval"] == 512 and any("estimates" in note for note in answer["notes"])
    for name, site in churned(answer).items():
        assert site["count"] == pytest.approx(exact[name]["count"], rel=0.15)
        assert site["allocated"] == pytest.approx(exact[name]["allocated"], rel=0.05)


@pytest.mark.unsanitized
def test_cores_of_a_busy_process_have_sound_tables(tmp_path):
    with running([program("churn.c"), 0], tmp_path, preload()) as process:
        await_ready(process)
        for _ in range(8):
            answer = json.loads(run("--json", "--pid", process.pid, "--sites", status=(0, 3)).stdout)
            assert not [text for text in answer["warnings"] + answer["notes"] if "recorder" in text]
            if answer["reliable"] and len(churned(answer)) == 3:
                assert_blocks_are_under_their_own_sites(answer)
                assert not any(site["leaked"]["count"] for site in answer["sites"])


def resident_bytes(command, folder, env):
    with running(command, folder, {**env, "MALLOC_ARENA_MAX": "1"}) as process:
        await_ready(process)
        return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("RssAnon:")[1].split()[0])


@pytest.mark.unsanitized
def test_its_memory_does_not_grow_with_time(tmp_path):
    command = [program("churn.c"), 250000]  # a million allocations, 60,000 of them alive
    assert resident_bytes(command, tmp_path, preload()) - resident_bytes(command, tmp_path, {}) < 6 << 20


@pytest.mark.unsanitized
@BOTH_MODES
@pytest.mark.parametrize("command", [
    ["bash", "-c", "exec 3>&1 4>&1; declare -A a; for i in {1..500}; do a[$i]=$i; done; "
                   "echo $(printf '%s\\n' ${a[@]} | sort -n | md5sum); ls /proc/self/fd; exit 7"],
    ["/usr/bin/python3", "-c", "import json, os, sqlite3, threading\n"
                               "t = threading.Thread(target=lambda: print(len(json.dumps(list(range(9999))))))\n"
                               "t.start(); t.join(); print(sqlite3.connect(':memory:').execute('select 6 * 7').fetchall())\n"
                               "print(os.system('exit 3')); raise SystemExit('gone')"],
    ["ruby", "-rjson", "-e", "p Thread.new { (1..999).map(&:to_s).to_json.sum }.value, Fiber.new { 'x' * 99 }.resume\n"
                             "$stdout.flush; Process.wait(fork { puts 'child' }); raise 'gone'"],
    ["gcc", "-O2", "-S", "-o", "-", SOURCES / "recorder/habits.c"],
], ids=lambda command: Path(command[0]).name)
def test_real_programs_behave_the_same(command, sample, tmp_path):
    need_program(command[0])
    plain = outcome(command, {}, tmp_path)
    assert plain[1]
    assert outcome(command, preload(sample=sample), tmp_path) == plain
    assert not list(tmp_path.iterdir())


def test_a_program_that_allocates_nothing_is_not_taken_for_a_foreign_one():
    answer = json.loads(run("--json", "--count", "leaked", "--record", "--run", "--", "true").stdout)
    assert answer["reliable"] and answer["count"] == 0


def test_record_and_run():
    output = run("--json", "-c", "sites leaked", "--record", "--run", "--", program("habits.c")).stdout
    answer = json.loads(output.splitlines()[-1])
    assert (answer["sites"][0]["name"], answer["sites"][0]["count"]) == ("lose", 2000)


@pytest.mark.unsanitized
def test_the_library_is_looked_for_beside_the_program(tmp_path):
    folder = tmp_path / "with a blank"
    folder.mkdir()
    command = [shutil.copy(BINARY, folder), "--sites", "--record", "--run", "--", program("habits.c")]
    status, _, errors = outcome(command, {})
    assert status == 2 and f"{LIBRARY.name} is neither in" in errors
    shutil.copy(LIBRARY, folder)
    status, output, errors = outcome(command, {})
    assert (status, errors) == (0, "") and "keep_forever at habits.c" in output
