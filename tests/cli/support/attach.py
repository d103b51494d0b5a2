"""Attaches the recorder to running programs."""
import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from .heapcore import BINARY, CODE_CACHE, SANITIZERS, run
from .live import answer, await_sleep, field
from .programs import ENV, await_ready, build, running

FLAGS = ("-O2", "-g", "-fno-builtin", "-fno-optimize-sibling-calls", "-ldl",
         "-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu")  # the kernel's headers


def program(name, *flags, **options):
    return build(f"attach/{name}", *FLAGS, *flags, **options)


@contextlib.contextmanager
def waiting(command, folder, env=None):
    """Yields the process that was started, and the id of the program once it waits."""
    with running(command, folder, env) as process:
        pid = await_ready(process)[0]
        await_sleep(pid)
        yield process, pid


def tell(process, letters):
    for letter in letters:
        assert answer(process, letter) == "done\n"


@contextlib.contextmanager
def recording(pid, *commands, options=(), env=None):
    """Yields heapcore once it records. Unless it has ended, Ctrl-C then fills its `answers`."""
    command = [BINARY, "--json", "--record", "--pid", pid, *options, *(word for line in commands for word in ("-c", line))]
    with subprocess.Popen(list(map(str, command)), env={**ENV, **SANITIZERS, **CODE_CACHE, **(env or {})}, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as heapcore:
        try:
            heapcore.said = []
            while not heapcore.said or "recording" not in heapcore.said[-1].split()[:2]:
                heapcore.said.append(heapcore.stderr.readline())
                assert heapcore.said[-1], (heapcore.said, heapcore.stdout.read())
            yield heapcore
            if heapcore.poll() is None:
                heapcore.send_signal(signal.SIGINT)
                output, errors = heapcore.communicate(timeout=120)
                assert heapcore.returncode == 0, (errors, output)
                heapcore.answers = [json.loads(line) for line in output.splitlines()]
        finally:
            heapcore.kill()


def may_read_filters():
    """It takes CAP_SYS_ADMIN, and no filter of one's own."""
    return field(os.getpid(), "Seccomp") == "0" and int(field(os.getpid(), "CapEff"), 16) >> 21 & 1


def refusal(pid):
    return run("--sites", "--record", "--pid", pid, "--for", "1ms", status=2).stderr


def live_sites(sites):
    return {site["name"]: site["count"] for site in sites["sites"] if site["count"]}


def is_recorded(pid):
    return run("--sites", "--pid", pid, status=(0, 2)).returncode == 0


def changed_code(pid):
    """How many bytes of the libraries' code differ from their files."""
    count = 0
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for fields in map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines()):
            if fields[1] == "r-xp" and len(fields) == 6 and fields[5].startswith("/"):
                start, end = (int(address, 16) for address in fields[0].split("-"))
                memory.seek(start)
                ours, theirs = memory.read(end - start), Path(fields[5]).read_bytes()[int(fields[2], 16):][:end - start]
                count += 0 if ours == theirs else sum(one != other for one, other in zip(ours, theirs))
    return count


def anonymous_bytes(pid):
    """The size of the mappings that have no name."""
    ranges = [line.split()[0].split("-") for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if len(line.split()) == 5]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


def attach_briefly(pid, duration="30ms"):
    """One whole attachment to a busy process. Status 3 is for a heap that never stood still."""
    done = run("--json", "-c", "count used", "--record", "--pid", pid, "--for", duration, status=(0, 3))
    assert any(note.startswith("attaching") for note in json.loads(done.stdout)["notes"])
