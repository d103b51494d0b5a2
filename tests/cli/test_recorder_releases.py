"""The recorder, as it was built here, on each release of glibc that HEAPCORE_TEST_GLIBCS has."""
import json
import subprocess

import pytest

from support.heapcore import ask, need, run
from support.planted import RELEASES
from support.programs import core_of
from support.recorder import functions, outcome, preload, program

SUPPORTED = [name for name in RELEASES if int(name.split(".")[1]) >= 17]
pytestmark = pytest.mark.full


@pytest.fixture(params=SUPPORTED or [None])
def flags(request):
    need(request.param, "releases of glibc in HEAPCORE_TEST_GLIBCS")
    return RELEASES[request.param]


@pytest.mark.parametrize("sample", ["off", "256"])
def test_threads_and_forks_run(flags, sample):
    status, output, errors = outcome([program("any_release.c", *flags)], preload(sample=sample))
    assert (status, output.split()[:1], errors) == (0, ["ready"], "")


def test_blocks_have_their_stacks(flags):
    answer = ask(core_of([program("any_release.c", *flags)], env=preload()), "sites leaked")
    assert {tuple(functions(site)[:2]): site["count"] for site in answer["sites"]} == {
        ("lose", "work"): 400, ("lose", "main"): 50}
    assert answer["duration_us"] > 0 and not [note for note in answer["notes"] if "recorder" in note]


def test_record_and_run_with_libc_alone(flags):
    alone = program("any_release.c", *flags, "-DALONE", "-Wl,--as-needed", "-lc")
    assert "libpthread" not in subprocess.check_output(["objdump", "-p", alone], text=True)
    output = run("--json", "-c", "sites leaked", "--record", "--run", "--", alone).stdout
    answer = json.loads(output.split("\n", 1)[1])  # after the program's own line
    assert [(site["name"], site["count"]) for site in answer["sites"]] == [("lose", 50)]
