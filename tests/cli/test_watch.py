"""--every and --times, the times of snapshots, and comparing a file with a live process."""
import contextlib
import datetime
import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from support.heapcore import BINARY, CODE_CACHE, SANITIZERS, run
from support.programs import ENV, ROOT, await_ready, build, core_of, running

HOUR = 3600 * 1000
BRIEFLY = ("--every", "150ms", "--times", 3)


def program():
    return build("workloads/swelling.c", "-g", "-O1", "-fno-builtin")


@contextlib.contextmanager
def swelling(mode, folder):
    with running([program(), mode], folder) as process:
        await_ready(process)
        yield process


def answer(*arguments, status=0):
    return json.loads(run("--json", *arguments, status=status).stdout)


def date_of(text):
    return datetime.datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


@contextlib.contextmanager
def watching(pid, *options):
    with subprocess.Popen([BINARY, "--json", "--pid", str(pid), *map(str, options)], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, env={**ENV, **SANITIZERS, **CODE_CACHE}) as watcher:
        try:
            yield watcher
        finally:
            watcher.kill()


def await_snapshot(watcher, number):
    assert any(f"snapshot {number}" in line for line in watcher.stderr)


@pytest.mark.parametrize("mode, trend", [("hold", "growing"), ("lose", "leaking")])
def test_a_watch_gives_the_trend_and_the_rate(tmp_path, mode, trend):
    with swelling(mode, tmp_path) as process:
        start = time.time()
        done = run("--json", "--diff", "--pid", process.pid, *BRIEFLY)
    diff = json.loads(done.stdout)
    row, dates = diff["rows"][0], [date_of(snapshot["taken_at"]) for snapshot in diff["snapshots"]]
    assert row["trend"] == trend and len(row["counts"]) == 3 and "struct order" in row["name"]
    assert start - 0.001 <= dates[0] < dates[1] < dates[2] <= time.time()
    assert diff["milliseconds"] == round((dates[2] - dates[0]) * 1000)
    assert abs(row["bytes_per_hour"] - row["growth"] * HOUR / diff["milliseconds"]) <= 1
    assert [f"snapshot {number} of 3" in line for number, line in enumerate(done.stderr.splitlines(), 1)] == [True] * 3


def test_with_no_command_a_watch_is_a_diff_in_text(tmp_path):
    with swelling("hold", tmp_path) as process:
        done = run("--quiet", "--pid", process.pid, *BRIEFLY)
    assert "PER HOUR" in done.stdout and "backlog" in done.stdout.splitlines()[1] and " an hour" in done.stdout
    assert not done.stderr


def test_ctrl_c_answers_with_what_there_is(tmp_path):
    with swelling("hold", tmp_path) as process, watching(process.pid, "--every", "100ms", "--times", 9999) as watcher:
        await_snapshot(watcher, 2)
        watcher.send_signal(signal.SIGINT)
        diff = json.loads(watcher.communicate()[0])
        assert watcher.returncode == 0 and process.poll() is None
    assert len(diff["snapshots"]) >= 2 and diff["rows"][0]["owner"] == "backlog, global"
    assert any("interrupted" in note for note in diff["notes"])


def test_one_snapshot_is_no_answer(tmp_path):
    with swelling("hold", tmp_path) as process, watching(process.pid, "--every", "1h") as watcher:
        await_snapshot(watcher, 1)
        watcher.send_signal(signal.SIGINT)
        assert "growth takes two" in json.loads(watcher.communicate()[0])["error"] and watcher.returncode == 2


def test_the_end_of_the_process_ends_the_watch_and_the_page_is_written(tmp_path):
    page = tmp_path / "page.html"
    with swelling("hold", tmp_path) as process, watching(process.pid, "--every", "100ms", "--report", page) as watcher:
        await_snapshot(watcher, 2)
        process.kill()
        process.wait()
        notes = json.loads(watcher.communicate()[0])["notes"]
    assert watcher.returncode == 0 and any("the watch ended after" in note for note in notes)
    assert '"growth":' in page.read_text() and "backlog" in page.read_text()


@pytest.mark.parametrize("mode, policy, kinds", [
    ("lose", (), {"leak"}), ("hold", ("--max-growth", "4K"), {"growth"}), ("hold", ("--max-growth", "1G"), set()),
    ("hold", (), set()), ("free", ("--max-growth", "8K"), set())])
def test_a_check_holds_the_last_snapshot_against_the_first(tmp_path, mode, policy, kinds):
    with swelling(mode, tmp_path) as process:
        verdict = answer("--check", "--pid", process.pid, *BRIEFLY, *policy, status=1 if kinds else 0)
    assert {reason["kind"] for reason in verdict["reasons"]} == kinds
    assert all("in the first snapshot" in reason["message"] for reason in verdict["reasons"])
    if mode == "hold":
        assert any("only with --max-growth" in note for note in verdict["notes"]) == (not policy)


@pytest.mark.full
def test_a_long_watch_keeps_a_bounded_and_even_series(tmp_path):
    with swelling("free", tmp_path) as process:
        diff = answer("--no-binaries", "--pid", process.pid, "--every", "1ms", "--times", 450)
    assert len(diff["snapshots"]) == 114  # every fourth, and the last
    assert "of 450 snapshots, 114 evenly spaced ones are compared" in diff["notes"]


def test_a_file_is_compared_with_a_process_and_with_a_run(tmp_path):
    before = tmp_path / "before.json"
    with swelling("hold", tmp_path) as process:
        run("--save", before, "--pid", process.pid)
        live = answer("--diff", before, "--pid", process.pid)
    saved = json.loads(before.read_text())["process"]
    assert saved == {"program": "swelling", "pid": process.pid, "taken_at": live["snapshots"][0]["taken_at"]}
    assert live["milliseconds"] > 0 and not live["warnings"]
    for order in (("--diff", before, "--run"), ("--run", "--diff", before)):
        ran = answer(*order, "--", program(), "free")
        assert [snapshot["program"] for snapshot in ran["snapshots"]] == ["swelling"] * 2
        assert ran["milliseconds"] is None and ran["rows"][0]["bytes_per_hour"] is None  # another process


def test_the_dates_of_other_cores_come_from_their_files_and_say_so(tmp_path):
    cores = [shutil.copy(core_of([program(), "free"]), tmp_path / name) for name in "ab"]
    for core, date in zip(cores, (1_900_000_000, 1_900_000_090)):
        os.utime(core, (date, date))
    diff = answer("--diff", *cores)
    assert diff["milliseconds"] == 90_000 and diff["snapshots"][0]["taken_at"] == "2030-03-17T17:46:40.000Z"
    assert diff["snapshots"][0]["is_file_date"] and any("copying" in note for note in diff["notes"])
    assert "1 min 30 s apart" in run("--diff", *cores).stdout
    backwards = answer("--diff", *reversed(cores))
    assert backwards["milliseconds"] is None and any("not in order" in note for note in backwards["notes"])


def test_a_break_that_malloc_has_just_moved_is_no_new_mapping():
    diff = answer("--diff", core_of([program(), "free"]), core_of([program(), "break"]))
    assert {row["trend"] for row in diff["rows"] if row["kind"] == "mappings"} == {"steady"}


def test_different_programs_get_a_warning(tmp_path):
    before = tmp_path / "before.json"
    run("--save", before, "--run", "--", build(ROOT / "tools/example/shop.c", "-g", "-O1"))
    done = run("--json", "--diff", before, core_of([program(), "free"]))
    (warning,) = json.loads(done.stdout)["warnings"]
    assert "different programs" in warning and "of shop" in warning and f"warning: {warning}" in done.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("options, message", [
    ("--every 30s core", "add '--pid PID'"), ("--pid 1 --times 3", "--times needs an interval"),
    ("--pid 1 --every 1s --times 1", "2 or more"), ("--pid 1 --every 1s --top", "goes with --diff"),
    ("--pid 1 --every 5x", "takes a time"), ("--pid 1 --every 1h30", "takes a time"), ("--pid 1 --every 0", "takes a time"),
    ("--pid 1 --leaks core", "only one of")])
def test_mistaken_options_are_explained(options, message):
    assert message in run(*options.split(), status=2).stderr
