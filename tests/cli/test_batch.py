"""The ways to give commands without a terminal, and what bad input gets."""
import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from support.heapcore import BINARY, SANITIZERS, run, text
from support.planted import in_state, manifest_of, planted, planter
from support.programs import ENV


@pytest.fixture
def core():
    return planted("bins")


def refusal(*arguments, **options):
    done = run(*arguments, status=2, **options)
    assert not done.stdout and done.stderr.startswith("heapcore: ") and done.stderr.count("\n") == 1
    return done.stderr


def test_the_fixed_layouts(core):
    manifest = manifest_of(core)
    lost = sorted(in_state(manifest, "LU"))
    size = sum(manifest[address][1] for address in lost)
    total = f"{len(lost)} allocations use {size:#x} ({size:,}) bytes.\n"
    assert text(core, "count leaked") == total
    assert text(core, "enumerate leaked") == "".join(f"{address:x}\n" for address in lost)
    assert text(core, "list leaked /limit 1").startswith(f"Used allocation at {lost[0]:x} of size {manifest[lost[0]][1]:x}\n")
    assert text(core, "summarize leaked").endswith(total)


def test_every_form_gives_the_same_answers(core, tmp_path):
    expected = text(core, "count used") + text(core, "count leaked")
    (script := tmp_path / "script").write_text("count used\n\n# a comment\ncount leaked")
    assert run("-c", "count used", "-c", "count leaked", core).stdout == expected
    assert run(core, "--count", "used", "--count", "leaked").stdout == expected
    assert run("-f", script, core).stdout == expected
    assert run(core, input=script.read_text()).stdout == expected
    assert run("-c", "count used", "-c", "count leaked", core, input="count free\n").stdout == expected


def test_the_newest_core_here_is_guessed_for_set_verbs_only(core, tmp_path):
    for age, (name, source) in enumerate([("core.c", __file__), ("core.2", core), ("core", planted("untouched"))]):
        shutil.copy(source, tmp_path / name)
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    done = run("--count", "leaked", cwd=tmp_path)
    assert done.stdout == text(core, "count leaked") and "core.2" in done.stderr
    assert "no core is named" in refusal("--check", cwd=tmp_path)


def test_the_gate(core):
    run("--check", core, status=1)
    run("--check", planted("untouched"))


def test_a_failed_command_outranks_the_rest(core):
    done = run("--json", "-c", "cuont used", "-c", "check", core, status=2)
    failed, checked = map(json.loads, done.stdout.splitlines())
    assert "count" in failed["error"] and checked["verdict"] == "failed"


def test_a_closed_pipe_ends_it_quietly(core):
    with subprocess.Popen([BINARY, "--show", "used", core], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          env={**ENV, **SANITIZERS}) as process:
        assert process.stdout.readline().startswith(b"Used allocation")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_disk_is_an_error(core):
    assert "cannot write" in run("--list", "used", "--output", "/dev/full", core, status=2).stderr


def test_nothing_is_written_beside_the_core(core, tmp_path):
    shutil.copy(core, tmp_path / "core")
    run("--summarize", "leaked", "--leaks", "--top", "core", cwd=tmp_path)
    assert os.listdir(tmp_path) == ["core"]


def test_files_that_are_no_core(tmp_path):
    (tmp_path / "empty").touch()
    for path, cause in [(tmp_path / "missing", "No such file"), (tmp_path, "is a directory"), (tmp_path / "empty", "is empty"),
                        (planter(), "an executable or library"), (__file__, "not an ELF core")]:
        assert re.search(f"{path}: .*{cause}.*; ", refusal("--count", "used", path))
        assert cause in refusal(path)
    assert "is empty" in refusal("--count", "used", "-")


@pytest.mark.parametrize("size,cause", [(3, "ELF header"), (40, "ELF header"), (200, "table of segments")])
def test_a_core_cut_before_any_memory(size, cause, core, tmp_path):
    (tmp_path / "core").write_bytes(core.read_bytes()[:size])
    assert f"cut short inside its {cause}" in refusal(tmp_path / "core")


@pytest.mark.parametrize("word,order,machine,name", [
    (8, "<", 243, "64-bit core from RISC-V"), (4, "<", 40, "32-bit core from ARM"), (4, "<", 62, "32-bit core from x86-64"),
    (8, ">", 22, "big-endian 64-bit core from s390"), (8, ">", 183, "big-endian 64-bit core from aarch64"),
    (8, "<", 999, "machine type 999")])
def test_other_machines_are_refused_by_name(word, order, machine, name, tmp_path):
    identity = b"\x7fELF" + bytes([word // 4, 1 if order == "<" else 2, 1])
    (tmp_path / "core").write_bytes((identity.ljust(16, b"\0") + struct.pack(f"{order}HH", 4, machine)).ljust(4096, b"\0"))
    assert name in refusal(tmp_path / "core")


@pytest.mark.parametrize("command,named", [
    ("cuont used", "'count'"), ("count laeked", "'leaked'"), ("count", "name a set"), ("explain xyz!", "xyz!"),
    ("list allocation 10", "10"), ("count used /size", "/size"), ("count used /szie 10", "/size"),
    ("list incoming 123456789abcdef01", "123456789abcdef01")])
def test_bad_commands(command, named, core):
    assert named in refusal("-c", command, core)


@pytest.mark.parametrize("arguments,named", [(["--sumarize", "used"], "--summarize"), (["--summ", "used"], "--summ"),
                                             (["--threads", "many"], "many"), (["-f", "no-such-script"], "no-such-script")])
def test_bad_options(arguments, named, core):
    assert named in refusal(*arguments, core)
