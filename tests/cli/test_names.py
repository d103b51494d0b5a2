"""Names that take no debug information: patterns, classes, the runtime's blocks, owners, contents."""
import collections

import pytest

from support.heapcore import addresses, ask, need_program, text
from support.names import objects_core, planted
from support.programs import build, core_of, phase_cores

pytestmark = pytest.mark.sanitized_in_full
PATTERNS = ["%LongString", "%COWStringBody", "%VectorBody", "%ListNode", "%MapOrSetNode", "%UnorderedMapOrSetNode",
            "%UnorderedMapOrSetBuckets", "%DequeMap", "%DequeBlock"]
# Debian's 32-bit libstdc++ comes without the link to the kernel's headers.
HEADERS = "-idirafter/usr/include/x86_64-linux-gnu"


def groups(core, members="used", *options):
    """Maps each type to its source and count."""
    counts = collections.Counter()
    for group in ask(core, f"summarize {members}", *options)["groups"]:
        counts[group["type"], group["type_source"]] += group["count"]
    return {name: (source, count) for (name, source), count in counts.items()}


def type_of(core, address):
    return ask(core, f"describe {address:x}")["type"]


def assert_patterns_as_planted(core):
    expected = collections.defaultdict(set)
    for line in (core.parent / "output").read_text().splitlines():
        pattern, address = line.split()
        expected[pattern].add(int(address, 16))
    assert len(expected) == len(PATTERNS) - 1  # all but one kind of string
    for pattern in PATTERNS:
        assert addresses(core, f"used {pattern}") == expected[pattern], pattern


@pytest.mark.parametrize("flags", [
    "",
    "-m32 -static",
    pytest.param("-D_GLIBCXX_USE_CXX11_ABI=0", marks=pytest.mark.unsanitized),
    pytest.param("-m32", marks=pytest.mark.full),
    pytest.param("-static", marks=pytest.mark.full),
    pytest.param("-O2", marks=pytest.mark.full),
    pytest.param("-m32 -D_GLIBCXX_USE_CXX11_ABI=0", marks=pytest.mark.full),
])
def test_every_container_block_has_its_pattern(flags):
    assert_patterns_as_planted(core_of([build("names/containers.cpp", "-s", HEADERS, *flags.split()), "all"]))


@pytest.mark.full
def test_patterns_on_aarch64():
    need_program("aarch64-linux-gnu-g++")
    program = build("names/containers.cpp", "-s", compiler="aarch64-linux-gnu-g++")
    assert_patterns_as_planted(core_of([program, "all"], writer="qemu"))


@pytest.mark.threads
def test_names_do_not_depend_on_the_thread_count():
    core = core_of([build("names/containers.cpp", "-s"), "all"])
    assert text(core, "describe used", "--threads", 1) == text(core, "describe used", "--threads", 5)


def test_a_c_program_has_no_patterns():
    core = core_of([build("names/lookalikes.c")])
    assert not [name for name in groups(core) if name and name.startswith("%")]


@pytest.mark.unsanitized
def test_the_stripped_server():
    core = phase_cores([build("workloads/server.cpp", "-O1", "-s")], 3)[-1]
    found = groups(core)
    for name, count in {"shop::Connection": 1300, "shop::Page": 45000, "shop::Listing": 15000}.items():
        assert found[name] == ("vtable", count)
        assert ask(core, f"count used {name}")["count"] == count
    assert found["%UnorderedMapOrSetNode"] == ("pattern", 60000)
    assert found["%ListNode"] == ("pattern", 100)
    assert '.shop.example"' in text(core, "describe used shop::Connection /limit 1")
    assert found["%MapOrSetNode"] == ("pattern", 2 * 1300 + 64)


def test_classes_by_vtable():
    found = groups(objects_core())
    assert found["zoo::Duck"] == ("vtable", 7)  # five of them inside make_shared blocks
    assert found["zoo::Whale"] == ("vtable", 3)
    assert found["zoo::Cage<std::string, unsigned long>"] == ("vtable", 1)
    assert "zoo::Ghost" not in found  # destroyed, though a weak pointer keeps its block


@pytest.mark.full
@pytest.mark.parametrize("flags", ["-s -static", "-s -no-pie -fno-pie", "-s -m32", "-fno-rtti", "-s -Wl,-z,norelro"])
def test_classes_in_other_builds(flags):
    assert groups(core_of([build("names/objects.cpp", HEADERS, *flags.split())]))["zoo::Duck"] == ("vtable", 7)


def test_without_binaries_classes_are_grouped_by_place():
    found = groups(objects_core(), "used", "--no-binaries")
    places = [name for name, (source, count) in found.items() if source == "vtable" and count == 40]
    assert len(places) == 1 and places[0].startswith("objects+0x")
    assert addresses(objects_core(), f"used {places[0]}", "--no-binaries") == addresses(objects_core(), "used zoo::Keeper")


def test_the_runtimes_blocks():
    found = groups(objects_core())
    assert found["stdio buffer"] == ("pattern", 2)
    assert found["exception pool"] == found["DTV"] == found["FILE"] == ("pattern", 1)
    assert [count for name, (_, count) in found.items() if name and "tcache" in name] == [1]


def test_names_by_owner():
    found = groups(objects_core())
    assert found["zoo::Keeper+0x8"] == ("owner", 40)
    assert found["g_buffers[]"] == ("owner", 30)
    assert found["g_table[]"] == ("owner", 100)
    assert found["g_single"] == ("owner", 1)


@pytest.mark.parametrize("name", ["text", "zeros", "pointers"])
def test_names_by_contents(name):
    assert type_of(objects_core(), planted()[name]) == name


def test_a_word_in_idle_capacity_is_weak_and_gives_no_name():
    assert planted()["popped"] in addresses(objects_core(), "doubtfulanchored")
    assert type_of(objects_core(), planted()["popped"]) is None


def test_a_stale_header_claims_nothing():
    assert type_of(objects_core(), planted()["reuser"]) == "Red"
    assert groups(objects_core())["Heir"] == ("vtable", 2)


def test_spare_capacity():
    group, = ask(objects_core(), f"summarize allocation {planted()['popped_from']:x}")["groups"]
    assert (group["type"], group["spare"], group["rounding"], group["headers"]) == ("%VectorBody", 32, 8, 8)
