"""Runs the real binary."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .programs import CACHE, ENV, ROOT

BINARY = Path(os.environ.get("HEAPCORE", ROOT / "build/heapcore")).resolve()
SANITIZERS = {name: "halt_on_error=1:exitcode=99" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")}
# Spares each run the reading of libc's machine code.
CODE_CACHE = {"XDG_CACHE_HOME": str(CACHE.resolve() / "code")}


def run(*arguments, status=0, input="", env=None, **options):
    """Returns the finished process, whose status must be the one given, or one of several."""
    done = subprocess.run([BINARY, *map(str, arguments)], input=input, capture_output=True, timeout=120,
                          env={**ENV, **SANITIZERS, **CODE_CACHE, **(env or {})},
                          **({"encoding": "utf-8"} if isinstance(input, str) else {}), **options)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), (done.stderr, done.stdout[-2000:])
    return done


def text(core, command, *options, status=0):
    """The text answer to one command. With status 0, stderr must be empty."""
    done = run(*options, "-c", command, core, status=status)
    assert done.returncode or not done.stderr, done.stderr
    return done.stdout


def ask(core, command, *options, status=0):
    """The JSON answer to one command."""
    return json.loads(text(core, command, "--json", *options, status=status))


def addresses(core, members, *options, status=0):
    return {int(address, 16) for address in ask(core, f"enumerate {members}", *options, status=status)["addresses"]}


def need(condition, what):
    """Skips, loudly, where the machine lacks something; in CI that is a failure."""
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"SKIPPED: this machine lacks {what}")


def need_program(name):
    need(shutil.which(name), name)
