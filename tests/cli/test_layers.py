"""Layers above malloc that keep lost blocks reachable allow no clean verdict."""
import pytest

from support.heapcore import ask
from support.planted import build_for
from support.programs import build, core_of


def assert_cannot_tell(core, remedy):
    answer = ask(core, "check", status=3)
    assert answer["verdict"] == "unknown" and remedy in answer["warnings"][0]
    assert ask(core, "count used")["reliable"]


@pytest.mark.parametrize("target", ["host", "i386"])
def test_mcheck(target):
    program = build_for(target, "planted/layered.c", "-lmcheck")
    assert_cannot_tell(core_of([program], env={"LD_PRELOAD": "libc_malloc_debug.so.0"}), "without -lmcheck")


def test_gslice():
    program = build("planted/layered.c", "-DUSE_GLIB", "-l:libglib-2.0.so.0")
    assert ask(core_of([program], env={"G_SLICE": "always-malloc"}), "count leaked")["count"] == 100
    core = core_of([program])
    if ask(core, "count used /minsize 200 /maxsize 216")["count"] > 100:  # from 2.76, a slice is a block of malloc's
        assert ask(core, "count leaked")["count"] == 100
    else:
        assert_cannot_tell(core, "G_SLICE=always-malloc")
