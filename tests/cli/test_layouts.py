"""Other releases of glibc, and other shapes of ELF file."""
import random

import pytest

from support.elf import LOAD, Core, Segment
from support.heapcore import ask
from support.planted import assert_exact, build_for, manifest_of, planted, read_manifest
from support.programs import SOURCES, core_of

STORED = sorted(path.stem for path in (SOURCES / "stored").glob("*2.*.manifest"))


def test_each_layout_has_a_stored_core():
    assert {"2.12", "2.17", "2.28", "2.31", "2.34", "2.41", "2.43", "2.44", "i386-2.43", "aarch64-2.17"} <= set(STORED)


@pytest.mark.parametrize("release", STORED)
def test_stored_core(release):
    core = SOURCES / f"stored/{release}.core.xz"
    assert_exact(core, read_manifest((SOURCES / f"stored/{release}.manifest").read_text()))
    assert bool(ask(core, "count threadcached")["count"]) == (release[-4:] >= "2.26")


@pytest.mark.parametrize("flags", [(), ("-DHAS_ATTACHED_THREADS",)])
def test_i386_with_8_byte_alignment(flags):
    core = core_of([build_for("i386", "planted/old_i386.c", "-nostdlib", "-static", "-fno-stack-protector",
                              "-fno-strict-aliasing", "-fno-pie", *flags)])
    manifest = read_manifest((core.parent / "output").read_text())
    assert {address % 16 for address in manifest} == {0, 8}
    assert_exact(core, manifest)
    assert ask(core, "count arenas")["count"] == 2


def test_segments_in_any_order(tmp_path):
    core = Core(planted("layout"))
    random.Random(1).shuffle(core.segments)
    assert_exact(core.save(tmp_path / "core"), manifest_of(planted("layout")))


def test_more_segments_than_the_elf_header_can_count(tmp_path):
    core = Core(planted("layout"))
    core.segments[:0] = [Segment(LOAD, 0, 0, (1 << 32) + i * 8192, 0, 0, 4096, 4096) for i in range(70000)]
    assert_exact(core.save(tmp_path / "core"), manifest_of(planted("layout")))


def test_counts_need_no_binaries():
    assert_exact(planted("threads"), None, "--no-binaries")


@pytest.mark.parametrize("coredump_filter", [0x01, 0x3f])
def test_other_filters_that_keep_the_heap(coredump_filter):
    assert_exact(planted("threads", coredump_filter=coredump_filter))
