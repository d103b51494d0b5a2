"""Names, paths and fields from DWARF."""
import json
import os
import random
import re
import shutil
import subprocess

import pytest
from support.heapcore import addresses, ask, need, need_program, run, text
from support.programs import build, cached, core_of, SOURCES
from support.python import with_unknown_layout
from support.typed import counts_by_type, first, planted, truth

full = pytest.mark.full


def described(core, *options):
    return {int(block["address"], 16): block for block in ask(core, "describe used", *options)["allocations"]}


def one_of(core, name):
    return next(address for address, block in described(core).items() if block["type"] == name)


def fields(core, address):
    return {field["name"]: field["value"] for field in ask(core, f"describe {address:#x}")["fields"]}


def path(core, address):
    return [step["name"] for step in ask(core, f"explain {address:#x}")["path"]]


@pytest.fixture(name="c_core")
def fixture_c_core():
    return core_of([planted("-O2", "-g")])


@pytest.fixture(name="cxx_core")
def fixture_cxx_core():
    return core_of([build("typed/containers.cpp", "-O2", "-g")])


@pytest.fixture(name="rust_core")
def fixture_rust_core():
    need_program("rustc")
    return core_of([build("typed/collections.rs", "-O", "-g")])


@pytest.mark.parametrize("compiler, flags, writer", [
    ("gcc", "-O2 -g", "kernel"),
    ("gcc", "-O0 -gdwarf-4", "gcore"),
    ("gcc", "-O2 -g -m32", "kernel"),
    ("clang", "-O2 -gdwarf-5", "kernel"),
    ("aarch64-linux-gnu-gcc", "-O2 -g", "qemu"),
    pytest.param("clang", "-O2 -gdwarf-4", "kernel", marks=full),
    pytest.param("gcc", "-O2 -g -static", "kernel", marks=full),
    pytest.param("gcc", "-O2 -g -no-pie -flto -rdynamic", "kernel", marks=full),
    pytest.param("gcc", "-O2 -gdwarf-4 -fdebug-types-section", "kernel", marks=full),
    pytest.param("gcc", "-O2 -g -fno-asynchronous-unwind-tables", "kernel", marks=full),
])
def test_every_planted_block_has_its_name_or_none(compiler, flags, writer):
    need_program(compiler)
    core = core_of([planted(*flags.split(), compiler=compiler)], writer)
    blocks = described(core, *(["--sysroot", "/usr/aarch64-linux-gnu"] if writer == "qemu" else []))
    faults = []
    for address, role, name in truth(core):
        block = blocks[address]
        given = block["type"] if block["type_source"] in ("dwarf", "guess") else "-"
        if given != name and not (role == "may" and given == "-"):
            faults.append((name, given))
    assert len(blocks) > 1500 and not faults


def test_lost_blocks_are_guesses_that_list_their_rivals(c_core):
    groups = {group["type"]: group for group in ask(c_core, "summarize leaked")["groups"]}
    assert groups["struct session"]["type_source"] == "guess"
    assert 70 <= groups["struct session"]["count"] <= 75  # a stale word may anchor one
    assert "fit struct reader or struct writer" in text(c_core, f"describe {first(c_core, 'struct reader or struct writer'):#x}")


def test_top_marks_a_guess_and_takes_no_object_for_text():
    core = core_of([build("typed/opaque.c", "-O1", "-g")])
    rows = text(core, "top").splitlines()
    assert "struct alias (a guess)" in next(row for row in rows if "g_alias" in row)
    assert "struct alias" not in next(row for row in rows if "g_lookalike" in row)


def crowd(kind, count):
    return core_of([build("typed/crowds.c", "-g", "-fno-builtin"), kind, count])


def test_structs_that_look_alike_are_weighed_as_one():
    summary = ask(crowd("alike", 40000), "summarize leaked")
    assert [group["type"] for group in summary["groups"]] == ["one of 1001 types"]  # and struct inner, which fits any small block
    assert summary["count"] > 39990 and not summary["notes"]


@pytest.mark.parametrize("kind, count, note", [
    ("held", 530000, "anchored blocks have no type, which is too many to guess at"),
    ("misfits", 530000, "of the same size fitted no struct"),
    pytest.param("distinct", 20000, "too many structs have the same size", marks=full),
    pytest.param("inner", 4200000, "Too many objects lie inside other blocks", marks=full),
])
def test_a_limit_on_naming_earns_a_note(kind, count, note):
    assert [note in own for own in ask(crowd(kind, count), "summarize used")["notes"]] == [True]
    assert not ask(crowd(kind, 2000), "summarize used")["notes"]


@pytest.mark.parametrize("order", ["-ftoplevel-reorder", "-fno-toplevel-reorder"])
def test_a_disputed_block_passes_on_no_type(order):
    core = core_of([build("typed/dispute.c", "-O1", "-g", order)])
    blocks = described(core)
    disputed, branch, leaf, known = (blocks[int(line, 16)] for line in (core.parent / "output").read_text().split())
    assert "dwarf" not in [block["type_source"] for block in (disputed, branch, leaf)]
    assert (known["type"], known["type_source"]) == ("struct known", "dwarf")


@pytest.mark.threads
def test_types_do_not_depend_on_the_thread_count():
    core = core_of([build("workloads/server.cpp", "-O2", "-g"), 8000])
    summary = text(core, "summarize used", "--threads", 1)
    assert "std::vector<long>" in summary and summary == text(core, "summarize used", "--threads", 5)


def test_paths_read_like_source(c_core):
    users = [address for address, _, name in truth(c_core) if name == "struct user"]
    assert path(c_core, users[44])[-1] == "g_sessions.buckets[12]->next->user"
    assert path(c_core, users[64])[0] == "last_user (global)"
    assert re.fullmatch(r"t_histogram \(thread-local, thread \d+\)", path(c_core, first(c_core, "Histogram"))[0])
    assert path(c_core, first(c_core, "struct point"))[0].startswith("origin (in frame main")
    assert path(c_core, first(c_core, "unsigned short[]"))[-1] == "g_vault->pins"


def test_a_block_behind_a_void_pointer_is_named_after_that_member(c_core):
    groups = {group["type"]: group["type_source"] for group in ask(c_core, "summarize used")["groups"]}
    assert groups["struct task.argument"] == "owner"


def test_fields_of_a_c_struct(c_core):
    user = first(c_core, "struct user")
    assert fields(c_core, first(c_core, "struct session")) == {
        "next": "null", "user": hex(user), "started": "1700000000", "state": "ACTIVE", "is_secure": "1",
        "retries": "-3", "load": "0.5", "token": '"token"'}
    assert fields(c_core, user)["email"].endswith(' "someone@example.com"')


@pytest.mark.parametrize("compiler, flags", [
    (None, "-O2 -g"), ("clang++", "-O2 -g -std=c++17"), pytest.param(None, "-O0 -gdwarf-4 -fdebug-types-section", marks=full)])
def test_types_pass_through_cxx_containers(compiler, flags):
    need_program(compiler or "g++")
    counts = counts_by_type(core_of([build("typed/containers.cpp", *flags.split(), compiler=compiler)]))
    items = {int(name[len("zoo::Item<"):-1]): count for name, count in counts.items() if name.startswith("zoo::Item<")}
    assert items == {1: 10, **dict.fromkeys(range(2, 9), 100), **dict.fromkeys((9, 11, 12, 13, 14, 21, 22), 1), 20: 5, 23: 10}
    assert counts["std::map<int, std::unique_ptr<zoo::Item<5>>> node"] == 100
    for name in ("zoo::Keeper", "zoo::Cage", "zoo::Shared", "zoo::Shared[]", "std::string", "std::vector<zoo::Cat<long>>"):
        assert counts[name] == 1


def test_lost_cxx_structs_are_told_by_their_containers(cxx_core):
    counts = counts_by_type(cxx_core, members="leaked")
    assert counts["zoo::Ticket"] >= 18 and counts["std::string object or zoo::Label"] >= 18


def test_cxx_paths_and_fields_hide_the_librarys_insides(cxx_core):
    for item, way in [(5, "map[...].second"), (2, "deque[...]"), (3, "list[...]"), (9, "optional"), (12, "array[1]"),
                      (22, "cage->lock")]:
        assert path(cxx_core, one_of(cxx_core, f"zoo::Item<{item}>"))[-1] == f"zoo::g_keeper->{way}"
    shown = fields(cxx_core, one_of(cxx_core, "zoo::Keeper"))
    assert shown["vector"].startswith("length 10, capacity 16 at ")
    assert shown["motto"].startswith(r'"Do not feed the \"animals\""')
    assert not any("_M_" in name for name in shown)


@pytest.mark.parametrize("rustc", ["rustc", "/usr/bin/rustc"])
def test_types_pass_through_rust_collections(rustc):
    need_program(rustc)
    source = SOURCES / "typed/collections.rs"
    folder = cached("collections", (shutil.which(rustc), source.read_bytes()), lambda folder: subprocess.run(
        [rustc, "--edition", "2021", "-Copt-level=1", "-g", source, "-o", folder / "collections"], check=True))
    counts = {name.replace("collections::", ""): count for name, count in counts_by_type(core_of([folder / "collections"])).items()}
    assert {name[2:]: count for name, count in counts.items() if name.startswith("In")} == {
        "Vec": 10, "Deque": 11, "SharedSlice": 3, **dict.fromkeys("Map Set Tree Heap List Slice".split(), 100),
        **dict.fromkeys("Rc Arc Option Enum Trait SharedTrait Static ThreadLocal".split(), 1)}
    for name in ("Keeper", "Parrot", "Arc<Raven>", "Arc<str>", "Vec<Event>", "HashMap<u32, Box<InMap>>",
                 "VecDeque<Box<InDeque>>", "Rc<RefCell<Box<InRc>>>"):
        assert counts[name] == 1
    assert counts["Rc<Ring>"] == 20


def test_rust_paths_fields_and_capacity(rust_core):
    assert path(rust_core, one_of(rust_core, "collections::InEnum"))[-1].endswith("[2].Data.item")
    assert path(rust_core, one_of(rust_core, "collections::InThreadLocal"))[-1] == "collections::SCRATCH[0]"
    shown = fields(rust_core, one_of(rust_core, "collections::Keeper"))
    assert shown["nothing"] == "None" and shown["name"].startswith('"Ada"')
    vec = one_of(rust_core, "Vec<Box<collections::InVec>>")
    assert ask(rust_core, f"describe {vec:#x}")["fill"] == {"used": 80, "capacity": 128, "elements": 10}


def test_a_pointer_beyond_the_length_of_a_vec_is_weak(rust_core):
    registry = one_of(rust_core, "Vec<Box<collections::InStatic>>")
    forgotten = addresses(rust_core, f"outgoing {registry:#x}") - {one_of(rust_core, "collections::InStatic")}
    assert len(forgotten) == 1 and forgotten <= addresses(rust_core, "doubtfulanchored")


def test_top_names_the_variant_that_each_object_holds():
    need_program("rustc")
    rows = text(core_of([build("typed/variants.rs", "-O", "-g")]), "top")
    assert ".protocol.Old.0  75 x variants::Old" in rows
    assert ".protocol.New.0  25 x variants::New" in rows


@pytest.mark.unsanitized
@pytest.mark.parametrize("source, size, name", [
    ("server.cpp", 2000, "std::vector<long>"),
    pytest.param("csv_rows.rs", 12427, "Vec<String>", marks=full),
    pytest.param("connections.rs", 20, "VecDeque<[u64; 18]>", marks=full),
    ("proxy_growth.rs", 3000, "HashMap<u64, Box<proxy_growth::Exchange>>"),
])
def test_workloads_are_nine_tenths_typed(source, size, name):
    flags = ["-O2", "-g"] if source.endswith(".cpp") else ["-O", "-g"]
    summary = ask(core_of([build(f"workloads/{source}", *flags), size]), "summarize used")
    typed = [group for group in summary["groups"] if group["type_source"] in ("dwarf", "vtable", "pattern")]
    assert sum(group["bytes"] for group in typed) >= 0.9 * summary["bytes"]
    assert name in [group["type"] for group in typed]


@pytest.mark.unsanitized
def test_top_follows_members_through_a_rust_hash_map():
    core = core_of([build("workloads/proxy_growth.rs", "-O", "-g"), 3000])
    assert re.search(r"proxy\.in_flight .*\n.*\[\*\]\.1 .*Exchange.*\n.*\.head", text(core, "top"))


def test_objects_of_an_unknown_python_are_told_by_their_descriptors(tmp_path):
    need_program("python3-dbg")
    script = "kept = [bytes(3000) for _ in range(500)], [[0] * 200 for _ in range(400)]; print(id(type)); print('ready', flush=True); input()"
    counts = counts_by_type(with_unknown_layout(core_of(["python3-dbg", "-S", "-c", script]), tmp_path))
    assert counts["PyBytesObject at +32"] >= 500 and counts["PyObject *[]"] >= 400


@pytest.mark.parametrize("source, flags, compiler, advice", [
    ("typed/library.c", ["-DPROGRAM", "-g1"], None, "with -g "),
    ("typed/library.c", ["-DPROGRAM", "-gline-tables-only"], "clang", "with -g "),
    ("workloads/connections.rs", ["-O", "-Cdebuginfo=1"], None, "debug = 2"),
])
def test_line_tables_alone_earn_a_note(source, flags, compiler, advice):
    need_program(compiler or "rustc")
    argument = 2 if source.endswith(".rs") else build("typed/library.c", "-shared", "-fPIC")
    notes = ask(core_of([build(source, *flags, compiler=compiler), argument]), "summarize used")["notes"]
    assert any("line tables but no types" in note and advice in note for note in notes)


def damage_debug_sections(program, copy, seed):
    """Overwrites a few bytes of each section of debug information."""
    chance = random.Random(seed)
    image = bytearray(program.read_bytes())
    listing = subprocess.run(["readelf", "-SW", program], check=True, capture_output=True, text=True).stdout
    for offset, size in re.findall(r"\.debug_(?:info|abbrev|loc\w*|str) +\w+ +\w+ (\w+) (\w+)", listing):
        for _ in range(chance.choice([0, 1, 1 + int(size, 16) // 500])):
            image[int(offset, 16) + chance.randrange(int(size, 16))] = chance.randrange(256)
    copy.write_bytes(image)


@pytest.mark.parametrize("source, flags", [("planted.c", None), ("containers.cpp", "-O2"), ("collections.rs", "-O")])
@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, int(os.environ.get("SEEDS", 40))), marks=full)])
def test_damaged_debug_information_costs_only_names(source, flags, seeds, tmp_path):
    need(shutil.which("readelf") and shutil.which("rustc"), "readelf and rustc")
    program = build(f"typed/{source}", flags, "-g") if flags else planted("-O2", "-g")
    core = core_of([program])
    expected = ask(core, "count leaked")["count"]
    largest = max(ask(core, "list used")["allocations"], key=lambda block: block["size"] * (block["size"] < 600))
    for seed in seeds:
        damage_debug_sections(program, tmp_path / "damaged", seed)
        done = run("--json", "--exe", tmp_path / "damaged", "-c", "summarize leaked", "-c", "explain used /limit 300",
                   "-c", f"describe {largest['address']}", core)
        assert json.loads(done.stdout.splitlines()[0])["count"] == expected, seed
