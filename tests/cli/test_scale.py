"""Large heaps in little memory, and deep stacks."""
import json
import resource
import shutil

import pytest
from support.heapcore import ask, run
from support.programs import build, core_of

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]
LINKS = 11_000_000


def program():
    return build("shapes/holders.c", "-O1", "-g", "-fno-builtin")


@pytest.fixture(scope="module")
def long_chain():
    core = core_of([program(), "long_chain"])
    yield core
    shutil.rmtree(core.parent)


@pytest.mark.parametrize("command, count", [("leaks", 0), ("top", LINKS), ("summarize used", LINKS),
                                            ("list used /sortby bytes /limit 1", LINKS)])
def test_half_the_cores_size_is_enough_private_memory(long_chain, command, count):
    half = long_chain.stat().st_size // 2
    done = run("--json", "-c", command, long_chain, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (half, half)))
    assert 0 <= json.loads(done.stdout)["count"] - count < 10


def test_two_million_frames_of_one_recursion():
    core = core_of(["sh", "-c", f"ulimit -s 200000; exec {program()} recursion"])
    assert ask(core, "top")["count"] == ask(core, "count used")["count"] > 2000
    shutil.rmtree(core.parent)
