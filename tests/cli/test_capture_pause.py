"""A pause ends on time, whatever becomes of heapcore."""
import contextlib
import os
import signal
import subprocess

import pytest

from support.heapcore import BINARY, need, run
from support.live import answer, await_that, field
from support.programs import ENV, await_ready, build, running

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def target(tmp_path):
    with running([build("capture/signals.c")], tmp_path) as process:
        await_ready(process)
        yield process


@contextlib.contextmanager
def hanging_capture(target, folder, *options):
    """A heapcore whose copy hangs until the file `hanging` in the folder is removed."""
    environment = {**ENV, "LD_PRELOAD": str(build("capture/strict_kernel.c", "-shared", "-fPIC", "-DHANG"))}
    with subprocess.Popen([BINARY, "--count", "used", "--pid", str(target.pid), *options], cwd=folder, env=environment,
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=os.setpgrp) as heapcore:
        try:
            await_that(lambda: (folder / "hanging").exists() or heapcore.poll() is not None)
            yield heapcore
        finally:
            heapcore.kill()


def goes_on(target):
    return answer(target) == "key 10\n" and field(target.pid, "TracerPid") == "0"


def test_pause_has_a_limit(target):
    assert "--max-pause" in run("--count", "used", "--max-pause", "0.001ms", "--pid", target.pid, status=2).stderr
    assert goes_on(target)
    run("--count", "used", "--max-pause", "100s", "--pid", target.pid)


@pytest.mark.parametrize("value", ["0", "-1", "1x", "s", "inf", "1e3", "1.2.3"])
def test_limit_must_be_a_time(value, target):
    assert "takes a time" in run(f"--max-pause={value}", "--pid", target.pid, status=2).stderr


def test_process_goes_on_at_the_limit_though_the_copy_hangs(target, tmp_path):
    with hanging_capture(target, tmp_path, "--max-pause", "0.5") as heapcore:
        assert goes_on(target)
        (tmp_path / "hanging").unlink(missing_ok=True)
        assert "--max-pause" in heapcore.stderr.read() and heapcore.wait() == 2


def test_process_goes_on_while_heapcore_is_suspended(target, tmp_path):
    with hanging_capture(target, tmp_path, "--max-pause", "600") as heapcore:
        assert field(target.pid, "State") == "t"
        heapcore.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(heapcore.pid, os.WUNTRACED)[1]) and goes_on(target)
        (tmp_path / "hanging").unlink()
        heapcore.send_signal(signal.SIGCONT)
        assert "allocation" in heapcore.stdout.read() and heapcore.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_process_goes_on_when_heapcore_is_ended(number, target, tmp_path):
    with hanging_capture(target, tmp_path, "--max-pause", "600") as heapcore:
        heapcore.send_signal(number)
        assert heapcore.wait() == -number and goes_on(target)


@pytest.mark.parametrize("way", ["--pid", "--run"])
def test_proc_of_another_namespace_is_named(way, target):
    arguments = [way, str(target.pid)] if way == "--pid" else [way, "--", "true"]
    unshare = ["unshare", "--map-root-user", "--pid", "--fork"]
    need(subprocess.run([*unshare, "true"]).returncode == 0, "user namespaces")
    done = subprocess.run([*unshare, BINARY, "--check", *arguments], capture_output=True, text=True, env=ENV, timeout=60)
    assert done.returncode == 2 and "another PID namespace" in done.stderr
