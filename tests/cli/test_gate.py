"""`check` and its policy."""
import json
import os
import re
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.heapcore import BINARY, SANITIZERS, ask, need, need_program, run, text
from support.programs import ENV, ROOT, await_ready, build, core_of, crash_core, running

pytestmark = pytest.mark.sanitized_in_full
SESSION, RING, BUFFER = 72 + 56 + 200, 2 * 56, 1000  # bytes that each loses
WITH_HEAPCORE = {**ENV, **SANITIZERS, "PATH": f"{BINARY.parent}:{ENV['PATH']}"}
MANUAL = (ROOT / "docs/gate.md").read_text()


def causes(*flags):
    return build("capture/causes.cpp", *(flags or ("-O1", "-g")))


def core(*arguments):
    return core_of([causes(), *arguments])


def check_run(*options, program, status):
    return json.loads(run("--check", "--json", *options, "--run", "--", *program, status=status).stdout.splitlines()[-1])


def messages(verdict, kind):
    return [reason["message"] for reason in verdict["reasons"] if reason["kind"] == kind]


@pytest.fixture
def rules(tmp_path):
    def write(*lines):
        (tmp_path / "rules").write_text("".join(f"{line}\n" for line in lines))
        return "--suppress", tmp_path / "rules"
    return write


@pytest.fixture
def cut_core(tmp_path):
    (tmp_path / "cut").write_bytes(core(3, 2, 1).read_bytes()[:200_000])
    return tmp_path / "cut"


def test_clean_core():
    assert text(core(0, 0, 0), "check") == "clean: nothing leaked\n"
    verdict = ask(core(0, 0, 0), "check")
    assert (verdict["verdict"], verdict["reasons"], verdict["reliable"]) == ("clean", [], True)


def test_verdict_gives_the_causes_largest_first():
    verdict = ask(core(3, 2, 1), "check", status=1)
    assert verdict["verdict"] == "failed" and verdict["leaked"] == {"count": 14, "bytes": 3 * SESSION + 2 * RING + BUFFER}
    buffer, sessions, rings = messages(verdict, "leak")
    assert "1 x" in buffer and "3 x shop::Session" in sessions and "2 x cycle" in rings and "shop::Ring" in rings


def test_allowance_is_exact():
    leaked = 3 * SESSION + 2 * RING + BUFFER
    text(core(3, 2, 1), "check", "--max-leaked", leaked)
    text(core(3, 2, 1), "check", "--max-leaked", leaked - 1, status=1)


@pytest.mark.parametrize("way", ["tagged", "stale"])
def test_doubtful_allocations_fail_only_under_strict(way, rules):
    program = [causes(), 0, 0, 0, way]
    check_run(program=program, status=0)
    (reason,) = check_run("--strict", program=program, status=1)["reasons"]
    assert "doubtful" in reason["message"]
    check_run("--strict", *rules(reason["rule"]), program=program, status=0)


def test_suppressed_root_covers_what_hangs_from_it(rules):
    verdict = ask(core(3, 2, 1), "check", *rules("leak:Session", "leak:^shop::Ring$", "leak:Absent", "leak:* size=1000"))
    assert [(rule["hits"], rule["count"], rule["bytes"]) for rule in verdict["suppressions"]] == [
        (3, 9, 3 * SESSION), (2, 4, 2 * RING), (0, 0, 0), (1, 1, BUFFER)]
    assert re.search(r"unused +leak:Absent", text(core(3, 2, 1), "check", *rules("leak:Absent"), status=1))


def test_rule_for_a_part_does_not_cover_its_owner(rules):
    assert ask(core(3, 2, 1), "check", *rules("leak:* size=200"), status=1)["suppressed"]["count"] == 0


def test_rule_matches_the_module_of_a_class(rules):
    assert ask(core(3, 2, 1), "check", *rules("leak:/causes$"), status=1)["counted"] == {"count": 1, "bytes": BUFFER}


def test_closest_rule_takes_the_leak(rules):
    verdict = ask(core(3, 2, 1), "check", *rules("leak:* max=1", "leak:Session", "leak:Ring"))
    assert [rule["hits"] for rule in verdict["suppressions"]] == [1, 3, 2]


def test_most_allowed_count(rules):
    others = "leak:Ring", "leak:* size=1000"
    text(core(3, 2, 1), "check", *rules("leak:Session max=3", *others))
    verdict = ask(core(3, 2, 1), "check", *rules("leak:Session max=2", *others), status=1)
    assert verdict["counted"] == {"count": 3, "bytes": SESSION} and "max=2" in messages(verdict, "leak")[0]


@pytest.mark.parametrize("options", [(), ("--record",)])
def test_ready_rules_accept_a_class_but_only_so_many_nameless_blocks(options, rules):
    ready = [reason["rule"] for reason in check_run(*options, program=[causes(), 3, 2, 1], status=1)["reasons"]]
    check_run(*options, *rules(*ready), program=[causes(), 3, 2, 1], status=0)
    check_run(*options, *rules(*ready), program=[causes(), 4, 3, 1], status=0)
    check_run(*options, *rules(*ready), program=[causes(), 3, 2, 2], status=1)


def test_rule_matches_any_frame_of_a_recorded_stack(rules):
    options = rules("leak:drop_buffer", "leak:causes.cpp max=1")
    assert [rule["hits"] for rule in check_run("--record", *options, program=[causes(), 1, 0, 2], status=0)["suppressions"]] == [2, 1]


def test_without_the_recorder_a_rule_matches_the_origin_but_not_its_callers(rules):
    assert [rule["hits"] for rule in check_run(*rules("leak:drop_buffer"), program=[causes(), 0, 0, 2], status=0)["suppressions"]] == [2]
    assert "add --record" in run("--check", *rules("leak:^main$"), "--run", "--", causes(), 0, 0, 2, status=1).stdout


def test_rules_as_editors_save_them(tmp_path):
    (tmp_path / "rules").write_bytes(b"\xef\xbb\xbf# known\r\n\r\n  leak: Session  # bug 7\r\nleak:Ring\t\r\nleak:*  size=1000")
    text(core(3, 2, 1), "check", "--suppress", tmp_path / "rules")


def test_bad_rule_is_an_error_before_the_run(rules):
    done = run("--check", *rules("# fine", "leak:ok", "Session"), "--run", "--", "echo", "ran", status=2)
    assert "line 3" in done.stderr and done.stdout == ""


def test_cut_core_cannot_be_judged(cut_core, rules):
    verdict = ask(cut_core, "check", *rules("leak:*"), status=3)
    assert verdict["verdict"] == "unknown" and not verdict["reliable"]
    assert {reason["kind"] for reason in verdict["reasons"]} == {"gap"}


def test_an_allocator_that_is_not_read_cannot_be_judged():
    verdict = check_run(program=["env", "LD_PRELOAD=libtcmalloc_minimal_debug.so.4", causes(), 1], status=3)
    assert "tcmalloc_minimal_debug" in messages(verdict, "gap")[0]


def test_corruption_fails_whatever_is_allowed(rules):
    crashed = crash_core([build("capture/endings.c", "-O2"), "double_free"])
    assert "double free" in messages(ask(crashed, "check", *rules("leak:*"), "--max-leaked", "1G", status=1), "corruption")[0]


def test_several_cores_are_summed_up(cut_core, tmp_path):
    clean, leaky = core(0, 0, 0), core(3, 2, 1)
    run("--check", clean, clean)
    run("--check", clean, cut_core, status=3)
    verdict = json.loads(run("--check", "--json", leaky, cut_core, clean, leaky, status=1).stdout)
    assert [one["verdict"] for one in verdict["processes"]] == ["failed", "unknown", "clean", "failed"]
    assert verdict["counted"]["count"] == 28
    done = run("--check", tmp_path / "absent", leaky, clean, status=2)
    assert done.stdout.splitlines()[-1].startswith("FAILED: of 3 cores, 1 failed, 1 unknown, 1 clean")


def test_junit(cut_core, tmp_path):
    report, odd = tmp_path / "report.xml", tmp_path / "a<&\"\x01"
    odd.symlink_to(core(0, 0, 0))
    done = run("--check", "--junit", report, odd, core(3, 2, 1), cut_core, tmp_path / "absent", status=2)
    suite = ElementTree.parse(report).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert [case[0].tag for case in suite] == ["system-out", "failure", "error", "error"]
    assert "shop::Session" in suite[1][0].text and "secret" not in report.read_text() + done.stdout
    run("--check", "--junit", report, "--with-contents", core(3, 2, 1), status=1)
    assert "secret <&>" in ElementTree.parse(report).find(".//failure").text
    assert "is an input" in run("--check", "--junit", cut_core, cut_core, status=2).stderr


@pytest.fixture
def baseline(tmp_path):
    run("--save", tmp_path / "baseline", "--run", "--", causes(), 3, 2, 0)
    return "--baseline", tmp_path / "baseline"


@pytest.mark.parametrize("flags", [(), ("-O2", "-s")], ids=["same", "rebuilt"])
def test_baseline_fails_only_on_what_is_new_or_more(baseline, flags):
    check_run(*baseline, program=[causes(*flags), 3, 2, 0], status=0)
    check_run(*baseline, program=[causes(*flags), 1, 2, 0], status=0)
    assert check_run(*baseline, program=[causes(*flags), 4, 2, 0], status=1)["counted"]["bytes"] == SESSION
    assert check_run(*baseline, program=[causes(*flags), 0, 0, 1], status=1)["counted"]["bytes"] == BUFFER


def test_baseline_with_rules_and_allowance(baseline, rules):
    reasons = check_run(*baseline, program=[causes(), 4, 2, 1], status=1)["reasons"]
    assert {reason["rule"] for reason in reasons} == {"leak:^shop::Session$", "leak:* size=1000 max=1", None}
    check_run(*baseline, *rules("leak:Session"), program=[causes(), 9, 2, 0], status=0)
    check_run(*baseline, "--max-leaked", RING, program=[causes(), 3, 3, 0], status=0)
    check_run(*baseline, "--max-leaked", RING, program=[causes(), 3, 4, 0], status=1)


@pytest.mark.parametrize("size, status", [(984, 0), (1016, 0), (1032, 1)])
def test_baseline_allows_for_the_rounding_of_malloc(size, status, tmp_path):
    run("--save", tmp_path / "baseline", core(0, 0, 1))
    check_run("--baseline", tmp_path / "baseline", program=["env", f"BUFFER={size}", causes(), 0, 0, 1], status=status)


def test_growth_is_gated_by_owner(tmp_path):
    run("--save", tmp_path / "baseline", core(0, 0, 0))
    options = "--baseline", tmp_path / "baseline"
    text(core(0, 0, 0, "grow"), "check", *options)
    text(core(0, 0, 0, "grow"), "check", *options, "--max-growth", "1M")
    verdict = ask(core(0, 0, 0, "grow"), "check", *options, "--max-growth", "100K", status=1)
    assert "open_sessions" in messages(verdict, "growth")[0]


def test_bad_baseline_is_an_error(tmp_path):
    (tmp_path / "baseline").write_text("{}")
    assert "baseline" in run("--check", "--baseline", tmp_path / "baseline", core(0, 0, 0), status=2).stderr


def serve_and_check(tmp_path, *arguments, status):
    need_program("rustc")
    with running([build("workloads/proxy_growth.rs", "-O", "-g"), *arguments], tmp_path) as process:
        pid = await_ready(process)[0]
        # It allocates stdin's buffer between saying that it is ready and waiting for a line.
        while Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "RD":
            time.sleep(0.001)
        run("--pid", pid, "--save", tmp_path / "first")
        for _ in range(2):
            print(file=process.stdin, flush=True)
            await_ready(process)
        return run("--pid", pid, "--check", "--baseline", tmp_path / "first", "--max-growth", 0, status=status).stdout


@pytest.mark.parametrize("requests, times", [(300, 1), pytest.param(30000, 20, marks=pytest.mark.full)])
def test_proxy_grows_unless_fixed(requests, times, tmp_path):
    assert "in_flight" in serve_and_check(tmp_path, requests, status=1)
    for _ in range(times):
        serve_and_check(tmp_path, requests, "--fixed", status=0)


def test_recipe_for_a_test_that_takes_snapshots_of_itself(tmp_path):
    program = build("capture/self_check.c", "-O2")
    source = (ROOT / "tests/corefiles/capture/self_check.c").read_text()
    assert all(line in source for line in re.search(r"```c\n(.*?)```", MANUAL, re.S)[1].splitlines())
    assert subprocess.run([program], cwd=tmp_path, env=WITH_HEAPCORE).returncode == 0
    assert subprocess.run([program, "keep"], cwd=tmp_path, env=WITH_HEAPCORE).returncode == 1


def test_recipe_for_a_folder_of_dumps(tmp_path, cut_core):
    (tmp_path / "dumps").mkdir()
    os.symlink(core(0, 0, 0), tmp_path / "dumps/core.1")
    os.symlink(cut_core, tmp_path / "dumps/core.2")
    recipe = re.search(r"```sh\n(.*?)```", MANUAL, re.S)[1]
    assert subprocess.run(["sh", "-c", recipe], cwd=tmp_path, env=WITH_HEAPCORE).returncode == 3
    assert len(ElementTree.parse(tmp_path / "heap.xml").findall(".//testcase")) == 2


@pytest.mark.unsanitized
def test_recipe_for_ctest(tmp_path):
    need_program("ctest")
    (tmp_path / "leaks.supp").write_text("leak:Ring\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(example NONE)\nenable_testing()\n"
        f"add_executable(parser_test IMPORTED)\nset_target_properties(parser_test PROPERTIES IMPORTED_LOCATION {causes()})\n"
        + re.search(r"```cmake\n(.*?)```", MANUAL, re.S)[1] + "add_heap_test(leaky parser_test 1)\nadd_heap_test(known parser_test 0 1)\n")
    subprocess.run(["cmake", "-B", "build"], cwd=tmp_path, env=WITH_HEAPCORE, check=True, capture_output=True)
    output = subprocess.run(["ctest"], cwd=tmp_path / "build", input="", capture_output=True, text=True).stdout
    assert "1 tests failed out of 3" in output and "leaky (Failed)" in output
    run("--check", "--run", "--", "ctest", "-R", "known", cwd=tmp_path / "build", status=3)
