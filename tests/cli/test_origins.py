"""Origins: the allocating function, inferred from the code of stripped binaries."""
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.heapcore import ask, need_program, run, text
from support.programs import SOURCES, build, core_of

ARM = "aarch64-linux-gnu-gcc"
TWINS = {"make_twin", "make_other_twin"}


def core_with(flags, compiler="gcc"):
    need_program(compiler)
    shared = [flag for flag in flags.split() if "pie" not in flag]
    library = build("origins/pool.c", *shared, "-shared", "-fPIC", compiler=compiler)
    program = build("origins/makers.c", *flags.split(), "-rdynamic", library, compiler=compiler)
    return core_of([program], writer="qemu" if compiler == ARM else "kernel")


def planted(core):
    return [line.split() for line in (core.parent / "output").read_text().splitlines()]


def origins(core, *options, **how):
    commands = "".join(f"describe {address}\n" for _, address in planted(core))
    done = run("--json", *options, core, input=commands, **how)
    return [json.loads(line)["origin"] for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def stripped():
    return core_with("-O2 -s")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2 -s"),
    ("gcc", "-O2 -s -m32"),
    (ARM, "-O2 -s"),
    ("gcc", "-O0 -s -fno-pie -no-pie"),
    *(pytest.param(*case, marks=pytest.mark.full) for case in [
        ("clang", "-O2 -s"),
        ("gcc", "-Os -s -fno-plt -fcf-protection -Wl,-z,now,-z,pack-relative-relocs"),
        ("gcc", "-O2 -s -m32 -fno-pie -no-pie"),
        ("gcc", "-O0 -s -m32"),
        (ARM, "-O0 -s"),
    ]),
])
def test_each_way_of_making_a_block(compiler, flags):
    core = core_with(flags, compiler)
    found = origins(core, *(["--sysroot", "/usr/aarch64-linux-gnu"] if compiler == ARM else []))
    makers = [maker for maker, _ in planted(core)]
    named = [{call["function"] for call in [origin, *origin["rivals"]]} if origin else {"-"} for origin in found]
    assert named == [TWINS if maker in TWINS else {maker} for maker in makers]
    sure = {maker for maker, origin in zip(makers, found) if origin and origin["sure"]}
    assert {"make_swinging", "make_sliding"} <= sure and not TWINS & sure


def test_file_and_line():
    core = core_with("-O2 -g")
    lines = (SOURCES / "origins/makers.c").read_text().splitlines()
    origin = origins(core)[0]
    assert origin["file"].endswith("makers.c") and "the swinging door" in lines[origin["line"] - 1]
    assert f"probably from make_swinging (makers.c:{origin['line']})" in text(core, f"explain {planted(core)[0][1]}")


def test_the_offset_follows_the_call(stripped):
    origin = origins(stripped)[0]
    program = next(module for module in ask(stripped, "list modules")["ranges"] if module["name"].endswith("makers"))
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", program["name"]], text=True).splitlines()
    after = next(number for number, line in enumerate(listing) if line.strip().startswith(origin["offset"][2:] + ":"))
    assert origin["module"] == "makers" and "<malloc@plt>" in listing[after - 1]


def test_groups_and_listings(stripped):
    group = next(group for group in ask(stripped, "summarize used")["groups"] if group["size"] == 6504)
    assert group["origin"]["function"] == "make_from_table"
    assert "probably from make_from_table (makers)" in text(stripped, "summarize used")
    assert "probably from make_from_table (makers)" in text(stripped, "describe used /size 0n6504")


def test_none_without_binaries(stripped):
    assert not any(origins(stripped, "--no-binaries"))


@pytest.mark.unsanitized
def test_a_library_of_the_distribution():
    core = core_of(["/usr/bin/python3", "-c", "import signal, zlib; z = zlib.compressobj(); print('ready', flush=True); signal.pause()"])
    blocks = ask(core, "describe used /minsize 0n5900 /maxsize 0n6000", status=(0, 3))["allocations"]
    assert [block["origin"]["function"] for block in blocks if block["origin"]] == ["deflateInit2_"]


@pytest.mark.full
def test_a_constructor_that_hundreds_of_functions_call():
    """Each caller adds a variant that is unlikely by itself. gdb's Python has shut down, so its strings are plain blocks."""
    command = ["--json", "-c", "describe used /size 0n72 /limit 900", "--run", "--", "gdb", "-nx", "-batch"]
    blocks = json.loads(run(*command, env={"PYTHONMALLOC": "malloc"}, status=(0, 3)).stdout)["allocations"]
    assert sum(block["origin"] is not None and block["origin"]["function"] == "PyUnicode_New" for block in blocks) >= 10


@pytest.mark.unsanitized
def test_the_gate_names_the_origin_of_a_leak():
    verdict = json.loads(run("--check", "--json", "--run", "--", "/usr/bin/perl", "-e", "1", status=1).stdout)
    assert any("probably from Perl_" in reason["message"] for reason in verdict["reasons"])


def cached_files(folder):
    return {path: path.stat().st_ino for path in (folder / "heapcore").iterdir()}


def test_the_cache_is_used_and_mended(stripped, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    expected = origins(stripped, env=env)
    files = cached_files(tmp_path)
    assert len(files) >= 3
    assert origins(stripped, env=env) == expected and cached_files(tmp_path) == files
    whole = {path: path.stat().st_size for path in files}
    for damage in lambda data: data[:len(data) // 2], lambda data: data[:70] + bytes(len(data) - 70), \
            lambda data: data[:8] + b"\xff" * 8 + data[16:]:
        for path in files:
            path.write_bytes(damage(path.read_bytes()))
        assert origins(stripped, env=env) == expected
        assert {path: path.stat().st_size for path in cached_files(tmp_path)} == whole


@pytest.mark.unsanitized
def test_writers_at_once(stripped, tmp_path):
    env = {"HOME": str(tmp_path), "XDG_CACHE_HOME": ""}
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: origins(stripped, env=env), range(3)))
    assert answers == [origins(stripped)] * 3
    assert {path.suffix for path in cached_files(tmp_path / ".cache")} == {".code"}


@pytest.mark.unsanitized
def test_a_cache_that_cannot_be_written_and_one_that_is_old(stripped, tmp_path):
    (tmp_path / "heapcore").write_text("a file in the folder's place")
    assert origins(stripped, env={"XDG_CACHE_HOME": str(tmp_path)}) == origins(stripped, env={"XDG_CACHE_HOME": ""})
    (tmp_path / "heapcore").unlink()
    (tmp_path / "heapcore").mkdir()
    old, foreign = tmp_path / "heapcore/0123.code", tmp_path / "heapcore/notes"
    for path in old, foreign:
        path.touch()
        os.utime(path, (0, 0))
    origins(stripped, env={"XDG_CACHE_HOME": str(tmp_path)})
    assert foreign.exists() and not old.exists()
