"""Names without DWARF, from the addresses that blocks hold, and names that must not be given."""
import random
import shutil
import subprocess
from collections import Counter

import pytest
from support.heapcore import ask, need_program, run, text
from support.programs import build, cached, core_of

pytestmark = pytest.mark.sanitized_in_full
full = pytest.mark.full


def blocks_of(core, *options):
    return ask(core, "describe used", *options)["allocations"]


def names(core, *options):
    return Counter(block["type"] for block in blocks_of(core, *options))


def about(blocks, size):
    """The names and sources of the blocks that a request of this size gives."""
    return Counter((block["type"], block["type_source"]) for block in blocks if 0 <= block["size"] - size < 16)


def tags_core(*flags, compiler=None):
    return core_of([build("stripped/tags.cpp", "-std=c++20", "-O1", *flags, compiler=compiler)])


@pytest.fixture(name="stripped", scope="module")
def fixture_stripped():
    return blocks_of(tags_core("-s"))


@pytest.fixture(name="with_symbols", scope="module")
def fixture_with_symbols():
    return blocks_of(tags_core())


def test_a_class_behind_an_allocators_header(stripped):
    assert about(stripped, 24 + 912) == {("Statement at +24", "vtable"): 300}


def test_a_slab_is_not_named_after_its_first_object(stripped):
    assert about(stripped, 50 * 48) == {("holds Item", "guess"): 10}
    assert about(stripped, 8192 - 24) == {(None, None): 10}


def test_a_constant_string_names_a_pool_and_its_further_blocks(stripped):
    expected = {('block with "query plans"', "guess"): 30, ('block with "sessions"', "guess"): 20}
    assert about(stripped, 1024) == expected
    assert about(stripped, 3000) == expected


def test_tables_and_functions_name_blocks(with_symbols):
    assert about(with_symbols, 15 * 8) == {("block with &socket_operations", "guess"): 120}
    assert about(with_symbols, 23 * 8) == {("block with on_timeout()", "guess"): 120}


def test_a_member_with_many_strings_is_data(with_symbols):
    assert about(with_symbols, 31 * 8) == {("g_kept[]", "owner"): 120}


def test_text_that_the_process_can_write_is_never_a_name(with_symbols):
    assert about(with_symbols, 39 * 8) == {("g_kept[]", "owner"): 120}


@pytest.mark.parametrize("compiler, flags", [
    (None, ""), (None, "-g"), pytest.param("clang++", "", marks=full),
    pytest.param(None, "-m32 -idirafter /usr/include/x86_64-linux-gnu", marks=full)])
def test_coroutines_are_named_after_their_functions(compiler, flags):
    found = names(tags_core(*flags.split(), compiler=compiler))
    assert (found["coroutine fetch_page"], found["coroutine send_mail"]) == (100, 3)


def test_a_buffer_behind_a_header_is_no_empty_string(stripped):
    buffer, = (block for block in stripped if block["size"] > 1 << 20)
    assert buffer["type_source"] in (None, "owner") and "fill" not in buffer


def test_a_member_that_once_lacks_its_terminator_is_no_string(stripped):
    assert about(stripped, 40000) == {("text", "contents"): 20}
    assert about(stripped, 101)[("%LongString", "pattern")] == 1


def test_utf16_is_told_from_rising_numbers(stripped):
    assert about(stripped, 600) == {("UTF-16 text", "contents"): 20}
    assert about(stripped, 700) == {(None, None): 20}
    assert 'u"Grüße from a wide string"' in text(tags_core("-s"), "summarize used")


def test_tags_do_not_depend_on_the_threads():
    assert blocks_of(tags_core(), "--threads", "1") == blocks_of(tags_core(), "--threads", "4")


def test_top_shows_tags():
    assert "300 x Statement at +24" in text(tags_core("-s"), "top")


def test_trait_objects_by_symbols_alone():
    need_program("rustc")
    found = names(core_of([build("stripped/traits.rs", "-O")]))
    assert (found["traits::Upload"], found["traits::Resize at +16"]) == (200, 200)


def libraries_core(**env):
    libraries = "-l:libgobject-2.0.so.0", "-l:libglib-2.0.so.0", "-l:libssl.so.3", "-l:libcrypto.so.3"
    return core_of([build("stripped/libraries.c", "-s", *libraries)], env=env)


def test_gobjects_by_their_class():
    found = names(libraries_core(G_SLICE="always-malloc"))
    assert (found["AppDocument"], found["AppPage"], found["GObject"]) == (40, 40, 40)


def test_gobjects_in_slices_or_blocks():
    found = names(libraries_core())
    assert found["holds AppPage"] or found["AppPage"] == 40


def test_openssl_objects():
    found = names(libraries_core(G_SLICE="always-malloc"))
    assert (found["SSL"], found["SSL_CTX"], found["X509"]) == (30, 3, 30)
    assert any(name.startswith("points into libcrypto.so") for name in found if name)


@pytest.mark.parametrize("flags", ["-g", pytest.param("-g -m32", marks=full), pytest.param("-g -mtls-dialect=gnu2", marks=full)])
def test_variables_that_the_loader_binds_to_the_program(flags):
    library = build("stripped/linked_library.cpp", *flags.split(), "-shared", "-fPIC")
    core = core_of([build("stripped/linked_program.cpp", *flags.split(), library)])
    blocks = blocks_of(core)
    found = Counter(block["type"] for block in blocks)
    assert (found["std::vector<Job*>"], found["Job"]) == (1, 100)
    for name, variable in ("Own", "t_own"), ("Note", "t_note"), ("Trace", "t_trace"):
        address, = (block["address"] for block in blocks if block["type"] == name)
        assert f"root:    {variable} " in text(core, f"explain {address}")


@pytest.mark.parametrize("seed", range(3))
def test_damaged_registries_and_tables_cost_only_names(seed, tmp_path):
    data = bytearray(libraries_core(G_SLICE="always-malloc").read_bytes())
    words = memoryview(data)[:len(data) // 8 * 8].cast("Q")
    pointers = [index for index in range(4096, len(words)) if 0x55 <= words[index] >> 40 < 0x80]
    chance = random.Random(seed)
    for index in chance.sample(pointers, len(pointers) // 50):
        words[index] = chance.choice([words[chance.choice(pointers)], 0, 2**64 - 1])
    (tmp_path / "core").write_bytes(data)
    assert "allocations use" in run("-c", "summarize used", tmp_path / "core", status=(0, 1, 2, 3)).stdout


def test_no_struct_is_guessed_from_another_program_in_a_dwz_file():
    need_program("dwz")
    builds = [build("stripped/siblings.c", "-g", *flags) for flags in (["-DHAS_STRUCT"], ["-DHAS_STRUCT", "-O1"], ["-O1"])]

    def share(folder):
        copies = [shutil.copy(program, folder / f"program-{number}") for number, program in enumerate(builds)]
        subprocess.run(["dwz", "-m", folder / "shared.debug", *copies], check=True)

    folder = cached("siblings", builds, share)
    assert names(core_of([folder / "program-1"]))["struct parcel"] == 20
    assert names(core_of([folder / "program-2"]))["struct parcel"] == 0
