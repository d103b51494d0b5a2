"""Heaps whose right answer is known, on each target and from each writer of cores."""
import pytest

from support.heapcore import ask, need, text
from support.planted import RELEASES, assert_exact, in_state, manifest_of, planted, planter
from support.programs import KERNEL_WRITES_CORES, SOURCES, core_of

PLAIN = ["bins", "gaps", "heaps", "mapped", "threads", "stale"]
ODD = ["untouched", "signal_stacks", "allocated_stacks", "coroutines", "forked", "forked_by_thread", "main_exited",
       "second_libc", "protected", "imitations"]
TUNABLES = ["tcache_count=0", "tcache_count=100", "tcache_max=100", "tcache_max=30000", "arena_max=1", "arena_max=2",
            "hugetlb=1", "hugetlb=2", "top_pad=0", "top_pad=5000000", "mmap_threshold=1024", "mmap_max=0", "mxfast=0",
            "perturb=170", "trim_threshold=0"]
IMPOSSIBLE = {
    ("second_libc", "static"),
    ("main_exited", "gcore"), ("main_exited", "qemu"),  # neither dumps such a process
    ("protected", "qemu"), ("protected", "gcore"),  # they leave unreadable pages out; gcore, only untouched ones
    ("untouched", "2.12"),  # its state is all zeros until the first malloc
    ("main_exited", "2.12"), ("main_exited", "2.17"), ("main_exited", "2.28"), ("main_exited", "2.31"),
    ("main_exited", "2.34"),  # pthread_exit loads this machine's libgcc_s, which needs a newer libc
}


def case(scenario, target, writer):
    """The quick cases take the kernel's cores, and the other writers' of a few scenarios."""
    is_quick = target not in RELEASES and (
        (target, writer) == ("host", "kernel") or (writer != "gcore" and scenario != "heaps")
        or (scenario, target) in (("mapped", "host"), ("stale", "host"), ("stale", "i386")))
    marks = [] if is_quick else [pytest.mark.full]
    marks += [pytest.mark.threads] if (scenario, target, writer) == ("threads", "host", "kernel") else []
    return pytest.param(scenario, target, writer, marks=marks)


def gcore_loses_stacks(target, writer):
    return writer == "gcore" and "2.42" <= target < "3"


ORIGINS = [(target, writer) for target in ("host", "static", "i386", *RELEASES) for writer in ("kernel", "gcore")
           if not gcore_loses_stacks(target, writer)] + [("aarch64", "qemu")]


@pytest.mark.parametrize("scenario,target,writer", [
    case(scenario, target, writer) for scenario in PLAIN + ODD for target, writer in ORIGINS
    if not {(scenario, target), (scenario, writer)} & IMPOSSIBLE])
def test_exact(scenario, target, writer):
    need(scenario != "main_exited" or KERNEL_WRITES_CORES, "a core_pattern that names a file")
    assert_exact(planted(scenario, target, writer))


@pytest.mark.parametrize("target", ["host", *(pytest.param(name, marks=pytest.mark.full) for name in ("i386", *RELEASES))])
@pytest.mark.parametrize("tunable", TUNABLES)
def test_tunables(tunable, target):
    assert_exact(planted("threads", target, env={"GLIBC_TUNABLES": f"glibc.malloc.{tunable}"}))


@pytest.mark.full
@pytest.mark.parametrize("target", ["host", *RELEASES])
@pytest.mark.parametrize("scenario", ["heaps", "mapped", "gaps"])
@pytest.mark.parametrize("tunable", ["hugetlb=1", "hugetlb=2"])
def test_huge_pages(tunable, scenario, target):
    assert_exact(planted(scenario, target, env={"GLIBC_TUNABLES": f"glibc.malloc.{tunable}"}))


@pytest.mark.parametrize("page", [16384, 65536])
@pytest.mark.parametrize("scenario", ["layout", "gaps", "mapped"])
def test_aarch64_page_sizes(scenario, page):
    core = core_of([planter("aarch64", "-static", "-T", SOURCES / "planted/whole_pages.ld"), scenario, 1], "qemu", env={"QEMU_PAGESIZE": str(page)})
    assert_exact(core)
    assert scenario != "mapped" or sum((size + 16) % page == 0 for _, size in manifest_of(core).values()) >= 20


def test_aarch64_ignores_the_top_byte():
    assert_exact(planted("tagged", "aarch64"))


def test_a_process_that_never_called_malloc():
    core = planted("untouched")
    assert text(core, "count allocations") == "0 allocations use 0x0 (0) bytes.\n"
    assert ask(core, "check")["verdict"] == "clean"


def test_a_forked_child_says_that_leaks_may_hide():
    assert any("as in a forked child" in note for note in assert_exact(planted("forked")))


@pytest.mark.parametrize("target,seed", [("host", 1), ("i386", 1), ("i386", 2)])
def test_signal_stacks_are_listed(target, seed):
    core = planted("signal_stacks", target, seed=seed)
    assert_exact(core)
    names = [stack["name"] for stack in ask(core, "list stacks")["ranges"]]
    assert sum(name.startswith("signal stack of thread") for name in names) == 3


def test_every_anchored_block_has_a_path_from_a_root():
    core = planted("stale")
    paths = {int(row["address"], 16): row["path"] for row in ask(core, "explain anchored")["allocations"]}
    assert all(paths[address] for address in in_state(manifest_of(core), "A"))
    roots = " ".join(path[0]["name"] for path in paths.values())
    assert "global" in roots and "stack" in roots and "thread-local" in roots


@pytest.mark.threads
def test_the_thread_count_changes_nothing():
    assert len({text(planted("threads"), "list unreferenced", "--threads", count) for count in (1, 2, 7)}) == 1


@pytest.mark.parametrize("scale", [1, pytest.param(20, marks=pytest.mark.full)])
def test_many_threads_mappings_and_mapped_chunks(scale):
    assert_exact(planted("crowd", seed=scale))
