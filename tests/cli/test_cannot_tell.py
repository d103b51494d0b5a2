"""Cores that allow no verdict, and notes on those that do."""
import json
import re

import pytest

from support.elf import Core
from support.heapcore import addresses, ask, need, need_program, run
from support.planted import assert_exact, in_state, manifest_of, planted
from support.programs import KERNEL_WRITES_CORES, SOURCES, build, core_of


def cause(core):
    """The first warning, which must give a remedy too. The gate must neither pass nor fail."""
    done = run("--json", "-c", "count leaked", "-c", "check", core, status=3)
    counted, checked = map(json.loads, done.stdout.splitlines())
    first = done.stderr.splitlines()[0]
    assert (counted["reliable"], checked["verdict"]) == (False, "unknown")
    assert counted["warnings"][0] in first and "; " in first and "corrupt" not in done.stderr
    return first


def cut(core, size, folder):
    (folder / "core").write_bytes(core.read_bytes()[:size])
    return folder / "core"


@pytest.mark.parametrize("writer", ["kernel", "gcore"])
@pytest.mark.parametrize("percent", [3, 40, 70, 90, 99.9])
def test_cut(writer, percent, tmp_path):
    core = planted("bins", writer=writer)
    size = int(core.stat().st_size * percent / 100)
    # The section headers at the end of gcore's files are not needed.
    size = min(size, max(s.offset + s.file_size for s in Core(core).segments) - 8)
    assert re.search(r"cut short: [\d.]+ .?B of [\d.]+ MB are missing; raise the limit", cause(cut(core, size, tmp_path)))


def test_a_cut_core_still_lists_the_heap_that_it_has(tmp_path):
    core = planted("bins")
    used = in_state(manifest_of(core), "ALU")
    heap = next(s for s in Core(core).segments if s.address <= max(used) < s.address + s.size)
    assert used <= addresses(cut(core, heap.offset + heap.file_size, tmp_path), "used", status=3)


def test_stacks_that_gcore_zeroed():
    assert "gcore wrote zeros in place of 1 thread stack" in cause(SOURCES / "stored/gcore-zeroed.core.xz")


@pytest.mark.parametrize("writer", ["kernel", "gcore"])
@pytest.mark.parametrize("size", [20000, 1 << 20])
def test_heap_left_out(writer, size):
    assert "part of the heap was left out of the dump" in cause(planted("undumped_heap", writer=writer, seed=size))


@pytest.mark.parametrize("writer", ["kernel", "gcore"])
def test_anonymous_memory_filtered_out(writer):
    assert "coredump_filter" in cause(planted("layout", writer=writer, coredump_filter=0x32))


def test_guard_pages_that_gcore_leaves_out():
    assert "PROT_NONE" in cause(planted("protected", writer="gcore"))


def test_what_qemu_leaves_out():
    assert "left out of the dump" in cause(planted("protected", "aarch64"))
    assert "qemu left the main thread's control block out" in cause(planted("bins", "aarch64", env={"QEMU_PAGESIZE": "65536"}))


def test_unknown_layout(tmp_path):
    """As if a release had put four more words in front of the bins."""
    arena = int(ask(planted("bins"), "list arenas")["ranges"][0]["start"], 16)
    core = Core(planted("bins"))
    next_field = next(at for at in range(2000, 2200, 8) if core.read(arena + at) == arena)
    core.write(arena + next_field, arena - 32)
    assert "unknown layout" in cause(core.save(tmp_path / "core"))


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_musl(flags):
    need_program("musl-gcc")
    assert "musl" in cause(core_of([build("planted/plain.c", *flags, compiler="musl-gcc")]))


@pytest.mark.parametrize("flags", [("-fsanitize=address",), ("-fsanitize=address", "-static-libasan"), ("-fsanitize=leak",)])
def test_sanitizers(flags):
    need(KERNEL_WRITES_CORES, "a core_pattern that names a file")  # gcore would write terabytes of shadow
    options = {name: "disable_coredump=0" for name in ("ASAN_OPTIONS", "LSAN_OPTIONS")}
    assert "sanitizer" in cause(core_of([build("planted/plain.c", *flags)], env=options)).lower()


def test_absent_memory_is_named_beside_leaks():
    need(KERNEL_WRITES_CORES, "a core_pattern that names a file")  # gcore leaves no trace of it
    (note,) = assert_exact(planted("undumped_mapping"))
    assert re.search(r"^1.0 MB of writable memory is absent .* 0x\w+-0x\w+$", note)
    assert ask(planted("undumped_mapping"), "count used")["notes"] == []


@pytest.mark.parametrize("writer", ["kernel", "gcore"])
def test_an_absent_shared_file_is_named_beside_leaks(writer):
    (note,) = assert_exact(planted("undumped_file", writer=writer))
    assert note.endswith("/table)")


def test_a_plain_core_has_no_note():
    assert assert_exact(planted("threads")) == []
