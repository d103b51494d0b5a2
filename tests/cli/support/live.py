"""Watches live processes through /proc."""
import json
import os
import time
from pathlib import Path

from .heapcore import run

I386 = ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")


def check(*command, status, options=(), **settings):
    """The verdict on a run. It is the last line, since the program shares stdout."""
    done = run("--check", "--json", *options, "--run", "--", *command, status=status, **settings)
    return json.loads(done.stdout.splitlines()[-1])


def field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


def await_that(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def answer(process, keys="\n"):
    process.stdin.write(keys)
    process.stdin.flush()
    return process.stdout.readline()


def await_sleep(pid):
    await_that(lambda: all(field(tid, "State") == "S" for tid in os.listdir(f"/proc/{pid}/task")))


def memory_by_mapping(pid, *figures):
    """For each line of the process's maps, these figures of smaps in kB."""
    mappings = {}
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        label, value = line.split()[:2]
        if not label.endswith(":"):
            current = mappings[line] = {}
        elif label[:-1] in figures:
            current[label[:-1]] = int(value)
    return mappings


def may_open_mappings():
    """Whether this user can open shared anonymous memory through /proc/PID/map_files."""
    try:
        next(Path("/proc/self/map_files").iterdir()).open("rb").close()
    except PermissionError:
        return False
    return True
