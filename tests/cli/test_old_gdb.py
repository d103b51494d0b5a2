"""Cores of gdb before release 9, which has no first pages and lists few of the mapped files."""
import struct

import pytest

from support.elf import LOAD, Core
from support.heapcore import ask
from support.planted import assert_exact, manifest_of, planted, read_manifest
from support.programs import SOURCES, build, core_of

pytestmark = pytest.mark.sanitized_in_full
NOTE, WRITABLE = 4, 2
NT_PRSTATUS, NT_FILE = 1, 0x46494C45
FS_BASE_AT = 112 + 21 * 8
HABITS = {"lists dumped files": {}, "lists no files": {"lists_files": False},
          "gives no thread pointer": {"gives_pointers": False},
          "gives neither": {"lists_files": False, "gives_pointers": False}}


def read_notes(data):
    at = 0
    while at < len(data):
        owner_size, size, kind = struct.unpack_from("<III", data, at)
        start = at + 12 + (owner_size + 3 & ~3)
        yield data[at + 12:start], owner_size, kind, data[start:start + size]
        at = start + (size + 3 & ~3)


def read_files(contents):
    (count,) = struct.unpack_from("<Q", contents)
    rows = struct.iter_unpack("<QQQ", contents[16:16 + 24 * count])
    return list(zip(rows, bytes(contents[16 + 24 * count:]).split(b"\0")))


def as_old_gdb(path, folder, lists_files=True, gives_pointers=True):
    """Keeps of each file only what is writable, and the RELRO right before that."""
    core = Core(path)
    (segment,) = (s for s in core.segments if s.type == NOTE)
    notes = list(read_notes(core.data[segment.offset:segment.offset + segment.file_size]))
    listing = next(contents for _, _, kind, contents in notes if kind == NT_FILE)
    writable = {s.address for s in core.segments if s.flags & WRITABLE}
    kept = [(row, name) for row, name in read_files(listing) if row[0] in writable or row[1] in writable]
    dropped = {row[0] for row, _ in read_files(listing)} - {row[0] for row, _ in kept}
    core.segments = [s for s in core.segments if s.type != LOAD or s.address not in dropped]
    for each in core.segments:
        each.alignment = 1
    segment.offset = len(core.data)
    for owner, owner_size, kind, contents in notes:
        if kind == NT_FILE:
            if not lists_files:
                continue
            contents = (struct.pack("<Q", len(kept)) + contents[8:16] + b"".join(struct.pack("<QQQ", *row) for row, _ in kept)
                        + b"".join(name + b"\0" for _, name in kept))
        if kind == NT_PRSTATUS and not gives_pointers:
            struct.pack_into("<Q", contents, FS_BASE_AT, 0)
        core.data += struct.pack("<III", owner_size, len(contents), kind) + owner + contents + bytes(-len(contents) % 4)
    segment.file_size = len(core.data) - segment.offset
    return core.save(folder / "core")


def modules(core):
    return [(row["start"], row["end"]) for row in ask(core, "list modules")["ranges"]]


def types(core, sources=("dwarf", "vtable", "pattern")):
    return {(group["type"], group["count"]) for group in ask(core, "summarize used")["groups"]
            if group["type_source"] in sources}


@pytest.mark.parametrize("release", ["2.17", "i386-2.31"])
def test_real_cores_of_gdb_8(release):
    core = SOURCES / f"stored/old-gdb-{release}.core.xz"
    assert_exact(core, read_manifest((SOURCES / f"stored/old-gdb-{release}.manifest").read_text()))
    names = [row["name"].split("/")[-1].split(".")[0] for row in ask(core, "list modules")["ranges"]]
    assert {"plant", "libc", "libpthread"} <= set(names) and len(names) == 5


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
@pytest.mark.parametrize("scenario, target", [("layout", "host"), ("layout", "static"), ("bins", "host"),
                                              ("second_libc", "host")])
def test_exact_with_all_modules(scenario, target, habit, tmp_path):
    whole = planted(scenario, target)
    old = as_old_gdb(whole, tmp_path, **habit)
    assert_exact(old, manifest_of(whole))
    assert modules(old) == modules(whole)


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
@pytest.mark.parametrize("source, flags", [("typed/containers.cpp", ("-O2", "-g")), ("names/objects.cpp", ()),
                                           ("names/containers.cpp", ("-static-libstdc++", "-no-pie"))])
def test_names_are_those_of_a_whole_core(source, flags, habit, tmp_path):
    whole = core_of([build(source, *flags), "all"])
    assert types(as_old_gdb(whole, tmp_path, **habit)) == types(whole) != set()


def test_containers_are_found_without_the_link_map(tmp_path):
    whole = core_of([build("names/containers.cpp"), "all"])
    (loader,) = (row for row in ask(whole, "list modules")["ranges"] if "/ld-" in row["name"])
    core = Core(as_old_gdb(whole, tmp_path))
    core.segments = [s for s in core.segments if not int(loader["start"], 16) <= s.address < int(loader["end"], 16)]
    core.save(tmp_path / "core")
    assert any("libstdc++" in row["name"] for row in ask(tmp_path / "core", "list modules")["ranges"])
    assert {name for name, _ in types(tmp_path / "core", ["pattern"])} >= {"%VectorBody", "%MapOrSetNode", "%LongString"}
