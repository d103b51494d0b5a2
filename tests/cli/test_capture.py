"""--pid, --run, --children and --save-core, on programs that the tests start."""
import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.heapcore import BINARY, CODE_CACHE, SANITIZERS, ask, need, need_program, run
from support.live import I386, answer, await_that, check, field
from support.programs import ENV, await_ready, build, running

pytestmark = pytest.mark.sanitized_in_full
STRIPPED_STATIC = ("-static", "-s")


def endings(*flags):
    return build("capture/endings.c", "-O2", *flags)


def kinds(verdict):
    return {reason["kind"] for reason in verdict["reasons"]}


WAYS = ["return", "exit", "_exit", "quick_exit", "raw_exit", "signal_handler", "handler_frees", "threads",
        "thread_churn", "thread_exits", "main_leaves_first", "exec", "thread_execs"]


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_end(way):
    assert check(endings(), way, status=0)["program"] == {"exit": 0, "signal": None}
    lost = json.loads(run("--json", "--count", "leaked", "--run", "--", endings(), way, "lose").stdout)
    assert (lost["count"], lost["bytes"]) == (1, 24)


@pytest.mark.parametrize("flags", [I386, STRIPPED_STATIC], ids=["i386", "static"])
@pytest.mark.parametrize("way", ["return", "threads", "thread_exits"])
@pytest.mark.unsanitized
def test_other_kinds_of_program(flags, way):
    check(endings(*flags), way, status=0)
    assert kinds(check(endings(*flags), way, "lose", status=1)) == {"leak"}


def loses_one_block(case, *flags):
    program = build("capture/lose.c", f"-DCASE={case}", *flags)
    verdict = check(program, status=1)
    assert kinds(verdict) == {"leak"} and verdict["leaked"] == {"count": 1, "bytes": 24}


@pytest.mark.parametrize("case", [pytest.param(case, marks=[] if case in (1, 4, 11, 17, 20, 25, 26) else pytest.mark.full)
                                  for case in range(1, 27)])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.unsanitized
def test_one_lost_block_fails(case, level):
    loses_one_block(case, level)


def test_a_saved_core_replaces_a_core_but_no_program(tmp_path):
    program = build("capture/lose.c", "-DCASE=1", "-O2")
    for _ in range(2):
        run("--check", "--save-core", tmp_path / "core", "--run", "--", program, status=1)
    assert "is an input" in run("--check", "--baseline", tmp_path / "core", "--save-core", tmp_path / "core",
                                "--run", "--", program, status=2).stderr
    assert "will not be overwritten" in run("--save-core", program, "--run", "--", program, status=2).stderr


@pytest.mark.parametrize("flags", [("-s",), STRIPPED_STATIC], ids=["dynamic", "static"])
def test_exit_is_found_without_symbols(flags):
    loses_one_block(20, "-O2", *flags)


@pytest.mark.parametrize("flags", [("-O0",), ("-O2",), ("-O2", *I386), ("-O2", *STRIPPED_STATIC)], ids=" ".join)
@pytest.mark.unsanitized
def test_frames_that_called_exit_still_hold_their_blocks(flags):
    program = build("capture/holds.c", *flags)
    assert check(program, status=0)["verdict"] == check(program, "_exit", status=0)["verdict"] == "clean"


@pytest.mark.parametrize("times", [2, pytest.param(50, marks=pytest.mark.full)])
@pytest.mark.parametrize("source", ["churn.c", "tidy.cpp", "tidy.rs"])
@pytest.mark.unsanitized
def test_leak_free_programs_pass(source, times):
    if source.endswith(".rs"):
        need_program("rustc")
    program = build(f"capture/{source}", "-O")
    for _ in range(times):
        assert run("--check", "--run", "--", program).stderr == ""


@pytest.mark.parametrize("way, program", [
    ("fail", {"exit": 42, "signal": None}), ("crash", {"exit": None, "signal": signal.SIGSEGV}),
    ("abort", {"exit": None, "signal": signal.SIGABRT}), ("killed", {"exit": None, "signal": signal.SIGKILL})])
def test_failed_program_fails_the_check(way, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verdict = check(endings(), way, status=1)
    assert verdict["program"] == program and kinds(verdict) - {"gap"} == {"program"}


def test_children():
    unchecked = check(endings(), "spawn", "lose", status=3)
    assert unchecked["verdict"] == "unknown" and "--children" in unchecked["reasons"][0]["message"]
    check(endings(), "failed_spawn", status=0)
    check(endings(), "failed_spawn", status=0, options=["--children"])
    assert "--children" in check(endings(), "fork", status=0)["notes"][0]
    for way in "spawn", "fork":
        assert len(check(endings(), way, status=0, options=["--children"])["processes"]) == 2
        assert kinds(check(endings(), way, "lose", status=1, options=["--children"])) == {"leak"}


def test_child_that_outlives_the_program_is_checked_and_lives_on():
    done = run("--check", "--children", "--run", "--", endings(), "daemon", "lose", status=1)
    daemon = int(done.stderr.split()[1])
    try:
        await_that(lambda: (field(daemon, "State"), field(daemon, "TracerPid")) == ("S", "0"))
    finally:
        os.kill(daemon, signal.SIGKILL)


def test_program_inherits_what_it_would_without_heapcore(tmp_path):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    script = ["sh", "-c", "cat; echo error >&2; ulimit -a; umask; env; ls /proc/self/fd; exec grep Sig[BI] /proc/self/status"]
    plain = subprocess.run(script, input="input\n", capture_output=True, text=True, preexec_fn=prepare,
                           env={**ENV, **SANITIZERS, **CODE_CACHE})
    traced = run("--quiet", "--count", "used", "--output", tmp_path / "out", "--keep-environment", "--run", "--", *script,
                 input="input\n", preexec_fn=prepare, status=(0, 3))
    assert sorted(traced.stdout.splitlines()) == sorted(plain.stdout.splitlines())
    assert traced.stderr.startswith("error\n")


def test_switches_are_set_and_announced():
    def settings(*options, **environment):
        *lines, answered = run("--json", "--count", "used", *options, "--run", "--", "env", env=environment).stdout.splitlines()
        return {line for line in lines if line.startswith(("G_SLICE", "RUBY"))}, " ".join(json.loads(answered).get("notes", []))

    variables, notes = settings()
    assert variables == {"G_SLICE=always-malloc", "RUBY_FREE_AT_EXIT=1"} and all(variable in notes for variable in variables)
    variables, notes = settings(G_SLICE="")
    assert variables == {"G_SLICE=", "RUBY_FREE_AT_EXIT=1"} and "G_SLICE" not in notes
    variables, notes = settings("--keep-environment")
    assert not variables and "ran with" not in notes


def test_blocks_that_glib_would_keep_in_its_pages_are_lost():
    assert check(build("capture/lost_lists.c", "-O1", "-l:libglib-2.0.so.0"), status=1)["leaked"]["count"] == 1000


def test_program_that_cannot_start():
    assert "cannot run no-such-program" in run("--check", "--run", "--", "no-such-program", status=2).stderr


@contextlib.contextmanager
def job(**options):
    """heapcore in a process group of its own, running the program that reports its signals."""
    with subprocess.Popen([BINARY, "--check", "--run", "--", build("capture/signals.c")], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**ENV, **SANITIZERS},
                          preexec_fn=os.setpgrp, **options) as process:
        try:
            yield process, await_ready(process)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signal_to_heapcore_reaches_the_program_once(send):
    with job() as (process, _):
        send(process.pid, signal.SIGUSR1)
        assert process.stdout.readline() == f"signal {signal.SIGUSR1:d} from {os.getpid()}\n"
        time.sleep(0.05)
        assert answer(process) == "key 10\n"
        send(process.pid, signal.SIGTERM)
        assert "SIGTERM" in process.stdout.read() and process.wait() == 1


def test_ignored_signal_interrupts_no_wait():
    with job() as (process, program):
        await_that(lambda: field(program, "State") == "S")
        os.kill(program, signal.SIGCHLD)
        assert answer(process) == "key 10\n"


def test_job_stops_and_continues_with_the_program():
    with job() as (process, program):
        os.kill(process.pid, signal.SIGTSTP)
        assert process.stdout.readline().startswith(f"signal {signal.SIGTSTP:d}")
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]) and field(program, "State") in "tT"
        os.killpg(process.pid, signal.SIGCONT)
        assert answer(process) == "key 10\n"
        process.stdin.close()
        assert process.wait() == 0


def test_interrupt_key_goes_to_the_program_alone():
    command = [str(BINARY), "--check", "--run", "--", str(build("capture/signals.c"))]
    child, terminal = pty.fork()
    if not child:
        os.execve(BINARY, command, {**ENV, **SANITIZERS})
    with open(terminal, "rb+", buffering=0) as keys:
        assert keys.readline().startswith(b"ready")
        keys.write(b"\x03")
        assert b"signal 2 from 0" in keys.readline()
        keys.write(b"\x04")
        assert b"signal" not in keys.readline()
        assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("flags", [(), I386], ids=["native", "i386"])
def test_saved_core_of_a_crash_opens_in_gdb(flags, tmp_path):
    need_program("gdb")
    core = tmp_path / "saved"
    run("--count", "used", "--save-core", core, "--run", "--", endings(*flags), "crash", cwd=tmp_path)
    assert core.stat().st_mode & 0o777 == 0o600 and core.stat().st_blocks * 512 < core.stat().st_size / 20
    gdb = subprocess.run(["gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-ex", "p $_siginfo._sifields._sigfault",
                          endings(*flags), core], capture_output=True, text=True, env=ENV).stdout
    assert "SIGSEGV" in gdb and gdb.count(" in park ") == 8 and "si_addr = 0x10" in gdb


def test_saved_core_gives_the_same_verdict_without_binaries(tmp_path):
    program = build("capture/lose.c", "-DCASE=20", "-O2")
    check(program, status=1, options=["--save-core", tmp_path / "saved"])
    assert ask(tmp_path / "saved", "count leaked", "--no-binaries")["count"] == 1


def test_core_with_nowhere_to_go_is_refused_before_the_run(tmp_path):
    done = run("--check", "--save-core", tmp_path / "absent/core", "--run", "--", "echo", "ran", status=2)
    assert "cannot write" in done.stderr and "ran" not in done.stdout


def test_running_process_goes_on_undisturbed(tmp_path):
    with running([build("capture/signals.c")], tmp_path) as process:
        pid = await_ready(process)[0]
        await_that(lambda: field(pid, "State") == "S")
        done = run("--json", "--count", "leaked", "--pid", pid)
        assert done.stderr == "" and "paused" in json.loads(done.stdout)["notes"][0]
        assert answer(process) == "key 10\n" and field(pid, "TracerPid") == "0"


def test_stopped_process_stays_stopped(tmp_path):
    with running([build("capture/signals.c")], tmp_path) as process:
        pid = await_ready(process)[0]
        os.kill(pid, signal.SIGSTOP)
        await_that(lambda: field(pid, "State") == "T")
        run("--check", "--pid", pid)
        await_that(lambda: field(pid, "State") == "T")


@pytest.mark.parametrize("times", [3, pytest.param(100, marks=pytest.mark.full)])
def test_process_in_the_middle_of_malloc_shows_no_leak(times, tmp_path):
    with running([build("capture/heartbeat.c", "-O2"), 1, "busy"], tmp_path) as process:
        pid = await_ready(process)[0]
        for _ in range(times):
            run("--check", "--pid", pid)


@pytest.mark.unsanitized
def test_process_survives_the_death_of_heapcore(tmp_path):
    with running([build("capture/heartbeat.c", "-O2"), 128], tmp_path) as process:
        pid = await_ready(process)[0]
        caught = False
        while not caught:
            with subprocess.Popen([BINARY, "--count", "used", "--pid", str(pid), "--save-core", tmp_path / "saved"],
                                  stdout=subprocess.DEVNULL) as heapcore:
                while not caught and heapcore.poll() is None:
                    caught = field(pid, "State") == "t"
                heapcore.kill()
        assert float(answer(process)) > 0
        assert all(field(tid, "State") in "RS" for tid in os.listdir(f"/proc/{pid}/task"))
        assert not list(tmp_path.glob("*.part"))


def test_refusals(tmp_path):
    with job() as (_, program):
        assert "traces it already" in run("--check", "--pid", program, status=2).stderr
    with subprocess.Popen([sys.executable, "-c", ""]) as zombie:
        await_that(lambda: field(zombie.pid, "State") == "Z")
        assert "has ended" in run("--check", "--pid", zombie.pid, status=2).stderr
    assert "there is no process" in run("--check", "--pid", 2 ** 30, status=2).stderr


@pytest.mark.threads
@pytest.mark.parametrize("times", [4, pytest.param(100, marks=pytest.mark.full)])
def test_threads_that_come_and_go_lose_no_signal(times, tmp_path):
    program = build("capture/restless.c", "-O2")
    with running([program], tmp_path) as process:
        pid = await_ready(process)[0]
        for _ in range(times):
            run("--check", "--pid", pid)
            check(program, status=(0, 3))
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.full
def test_process_in_a_container(tmp_path):
    """Its executable exists only in its own mounts, and its threads have other ids inside."""
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    need(subprocess.run([*unshare, "true"]).returncode == 0, "user namespaces")
    (tmp_path / "inside").mkdir()
    script = f"mount -t tmpfs none inside && cp {build('capture/heartbeat.c', '-O2')} inside && exec inside/heartbeat"
    with running([*unshare, "sh", "-c", script], tmp_path) as process:
        assert await_ready(process)[0] == 1
        pid = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        assert "work" in run("--pid", pid, "-c", "explain stackanchorpoints").stdout
        run("--check", "--pid", pid)


@pytest.mark.full
def test_process_whose_threads_execute_it_anew_is_never_caught_in_part(tmp_path):
    with running([build("capture/endings.c", "-O2"), "executes_forever"], tmp_path) as process:
        for _ in range(500):
            run("--check", "--pid", process.pid, status=(0, 2, 3))
        assert process.poll() is None
