"""Cores of threads caught anywhere in malloc: never corrupt, and never a leak with confidence."""
import json

import pytest

from support.heapcore import run
from support.planted import RELEASES, build_for
from support.programs import core_of


def outcome(target, workers, attempt, writer="kernel", way="stop", env=None):
    core = core_of([build_for(target, "planted/busy.c"), workers, way, attempt], writer, env)
    done = run("--json", "-c", "enumerate leaked", core, status=(0, 3))
    assert all("in flux" in line for line in done.stderr.splitlines()), (core, done.stderr)
    assert bool(done.stderr) == bool(done.returncode)
    assert done.returncode or not json.loads(done.stdout)["addresses"], core
    return done.returncode


@pytest.mark.parametrize("workers,way", [(0, "stop"), (4, "stop"), (0, "handle"), (4, "handle")])
def test_busy_threads(workers, way):
    assert 0 in [outcome("host", workers, attempt, way=way) for attempt in range(12)]


@pytest.mark.full
@pytest.mark.parametrize("workers,way", [(0, "stop"), (4, "stop"), (0, "handle"), (4, "handle")])
@pytest.mark.parametrize("target", ["host", "static", "i386", *RELEASES])
def test_many_more(target, workers, way):
    assert 0 in [outcome(target, workers, attempt, way=way) for attempt in range(40)]


@pytest.mark.unsanitized
@pytest.mark.parametrize("attempts", [5, pytest.param(40, marks=pytest.mark.full)])
@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"])
def test_busy_threads_of_other_allocators(library, attempts):
    outcomes = [outcome("host", 3 * (attempt % 2), attempt, env={"LD_PRELOAD": library}) for attempt in range(attempts)]
    assert attempts < 10 or 0 in outcomes
