"""A blocking call ends as in a plain run, though a capture or an ignored signal wakes its thread."""
import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.heapcore import BINARY, SANITIZERS, need_program, run
from support.live import I386, answer, await_sleep, await_that, field, may_open_mappings, memory_by_mapping
from support.programs import ENV, await_ready, build, running

pytestmark = pytest.mark.unsanitized
SENDS = ["pipe_write", "inline_write", "terminal_write", "writev", "send", "tcp_send", "send_timeout", "sendmsg",
         "sendfile"]
CALLS = [*SENDS, "recv_all", "recvmsg_all", "read", "read_timeout", "poll", "epoll", "epoll_forever", "sigtimedwait"]
EXPIRING = ["epoll_expires", "read_expires", "sigtimedwait_expires"]
FUTEX = 202  # where the main thread waits once its call has returned


@contextlib.contextmanager
def blocked(folder, *arguments, traced=False, flags=(), settles=True):
    """Yields the process that was started, the program's id once it is in its call, and its child's."""
    heapcore = [BINARY, "--json", "--count", "used", "--run", "--"] if traced else []
    with running([*heapcore, build("capture/blocking.c", "-O1", *flags), *arguments], folder, SANITIZERS) as process:
        pid, lines = await_ready(process)
        if settles:
            await_sleep(pid)
        yield process, pid, int(lines[0].split()[1])


def capture(pid):
    """Returns the notes on calls."""
    return calls_in(run("--json", "--count", "used", "--pid", pid).stdout)


def calls_in(json_line):
    return [note for note in json.loads(json_line)["notes"] if note.startswith("tracing")]


def wake(pid, receiver, number):
    """Sends a signal, and waits until the program's main thread has been woken and sleeps again."""
    before = field(pid, "voluntary_ctxt_switches")
    os.kill(receiver, number)
    await_that(lambda: field(pid, "voluntary_ctxt_switches") != before and field(pid, "State") == "S")


def release(process):
    assert answer(process, "r") == "returned\n"
    return process.stdout.readline().strip()


@pytest.mark.parametrize("call", CALLS)
def test_call_outlasts_captures(call, tmp_path):
    with blocked(tmp_path, call) as (process, pid, _):
        for _ in range(2):
            assert not [note for note in capture(pid) if "early" in note]
            if call in SENDS:
                assert answer(process, "s") == "taken\n"
            await_sleep(pid)
        assert field(pid, "TracerPid") == "0" and release(process) == "whole"


@pytest.mark.parametrize("call", CALLS)
def test_call_outlasts_ignored_signals(call, tmp_path):
    with blocked(tmp_path, call, traced=True) as (process, pid, child):
        wake(pid, child, signal.SIGKILL)
        for number in signal.SIGWINCH, signal.SIGCONT:
            if call in SENDS:
                assert answer(process, "s") == "taken\n"
            await_sleep(pid)
            wake(pid, pid, number)
        assert release(process) == "whole" and process.wait() == 0


@pytest.mark.parametrize("call", ["writev", "recv_all", "read_timeout", "epoll"])
def test_call_makes_no_other_under_seccomp(call, tmp_path):
    with blocked(tmp_path, call, "seccomp") as (process, pid, _):
        for _ in range(2):
            capture(pid)
            await_sleep(pid)
        assert release(process) == "whole"


@pytest.mark.parametrize("call", ["writev", "recv_all", "epoll"])
def test_call_outlasts_the_death_of_heapcore(call, tmp_path):
    with blocked(tmp_path, call, traced=True) as (process, pid, child):
        wake(pid, child, signal.SIGKILL)
        process.kill()
        await_that(lambda: field(pid, "TracerPid") == "0")
        assert release(process) == "whole"


@pytest.mark.parametrize("traced", [False, True], ids=["pid", "run"])
@pytest.mark.parametrize("arguments", [*([call] for call in EXPIRING), ["read_expires", "seccomp"]], ids=" ".join)
def test_timeout_expires_however_often_it_is_interrupted(arguments, traced, tmp_path):
    def interrupt_unless_returned():
        if traced:
            await_sleep(pid)  # so that it is the main thread that takes the signal
            os.kill(pid, signal.SIGCHLD)
        else:
            run("--count", "used", "--pid", pid)
        return Path(f"/proc/{pid}/syscall").read_text().startswith(f"{FUTEX} ")

    with blocked(tmp_path, *arguments, traced=traced, settles=False) as (process, pid, _):
        await_that(interrupt_unless_returned)
        assert release(process) == "whole"


@pytest.mark.parametrize("call, result", [("pipe_write", "short"), ("epoll", "failed: Interrupted system call"),
                                          ("read_timeout", "failed: Interrupted system call")])
def test_signal_handler_still_interrupts(call, result, tmp_path):
    with blocked(tmp_path, call) as (process, pid, _):
        capture(pid)
        await_sleep(pid)
        os.kill(pid, signal.SIGUSR1)
        assert process.stdout.readline() == "returned\n"
        line = answer(process, "r")
        assert line.startswith(result) and len(set(re.findall(r"\d+", line))) <= 1


def test_job_control_still_interrupts(tmp_path):
    with blocked(tmp_path, "epoll", traced=True) as (process, pid, _):
        os.kill(pid, signal.SIGSTOP)
        await_that(lambda: all(field(tid, "State") == "t" for tid in os.listdir(f"/proc/{pid}/task")))
        os.kill(pid, signal.SIGCONT)
        assert process.stdout.readline() == "returned\n"
        assert answer(process, "r") == "failed: Interrupted system call\n"


def test_core_shows_the_programs_own_call(tmp_path):
    need_program("gdb")
    with blocked(tmp_path, "writev") as (_, pid, _):
        for _ in range(2):
            run("--count", "used", "--save-core", tmp_path / "core", "--pid", pid)
            await_sleep(pid)
            gdb = subprocess.run(["gdb", "-nx", "-batch", "-ex", "bt", f"/proc/{pid}/exe", tmp_path / "core"],
                                 capture_output=True, text=True, env=ENV)
            assert " in call_writev " in gdb.stdout


@pytest.mark.parametrize("call, flags, name", [("recvmsg_control", (), "recvmsg"), ("pipe_write", I386, "write"),
                                               ("recv_all", I386, "recv"), ("epoll", I386, "epoll_wait")])
def test_call_that_cannot_be_resumed_is_named(call, flags, name, tmp_path):
    with blocked(tmp_path, call, flags=flags) as (process, pid, _):
        [note] = capture(pid)
        assert "early" in note and note.endswith(f": {name}") and release(process) != "whole"


def test_wait_without_a_timeout_is_restarted_on_i386(tmp_path):
    with blocked(tmp_path, "epoll_forever", flags=I386) as (process, pid, _):
        assert not capture(pid) and release(process) == "whole"


def test_timeout_that_begins_anew_is_named(tmp_path):
    with blocked(tmp_path, "epoll", traced=True) as (process, pid, child):
        wake(pid, child, signal.SIGKILL)
        assert release(process) == "whole"
        assert calls_in(process.stdout.readline()) == ["tracing made the timeout of a call begin anew: epoll_wait"]


def play_mix(seed, folder, captures):
    """Returns the program's output, the kB resident in each of its own mappings, and its anonymous kB."""
    rounds, output = 3, []
    with running([build("capture/mix.c", "-O1"), seed, rounds], folder) as process:
        for _ in range(rounds):
            output += await_ready(process)[1]
            for _ in range(captures):
                run("--count", "used", "--pid", process.pid, status=0 if may_open_mappings() else (0, 3))
            process.stdin.write("\n")
            process.stdin.flush()
        output += await_ready(process)[1]
        mappings = memory_by_mapping(process.pid, "Size", "Rss", "Anonymous")
    planted = [(figures["Size"], figures["Rss"]) for line, figures in mappings.items()
               if re.search("/mapped-|/memfd:|/SYSV|/dev/zero", line)]
    return output, sorted(planted), sum(figures["Anonymous"] for figures in mappings.values())


@pytest.mark.threads
@pytest.mark.parametrize("seed", [1, 2, 3, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(4, 40))])
def test_mix_of_calls_and_mappings_runs_as_it_does_alone(seed, tmp_path):
    plain_output, plain_resident, plain_anonymous = play_mix(seed, tmp_path, captures=0)
    output, resident, anonymous = play_mix(seed, tmp_path, captures=3)
    assert output == plain_output and resident == plain_resident
    assert all(result == expected for result, expected in re.findall(r": (\S+) of (\S+)", "".join(output)))
    # Where the stacks begin varies from run to run, and a continuation takes a page of the vDSO.
    assert abs(anonymous - plain_anonymous) <= 64
