"""No file makes heapcore crash or hang, and no text in one reaches a terminal unescaped."""
import json
import os
import random
import re
import shutil
import struct
import subprocess

import pytest

from support.heapcore import BINARY, SANITIZERS, run
from support.programs import ENV, ROOT, build, crash_core

COMMANDS = ["count leaked", "corruption", "summarize used", "explain used /limit 20", "list free", "leaks", "top",
            "memory", "overview"]
SCRIPT = "".join(command + "\n" for command in COMMANDS)


def good_core():
    return crash_core([build("damage/history.c"), 1, 300, 1], {"MALLOC_TOP_PAD_": "0"})


def damaged(data, dice):
    """Cuts the file, or overwrites words that hold something: headers, notes, sizes and links."""
    if dice.random() < 0.2:
        return data[:int(len(data) ** dice.random())]
    data = bytearray(data)
    places = [4096, len(data)]
    for _ in range(dice.choice([1, 10, 300])):
        at, other = (next(at for at in iter(lambda: dice.randrange(dice.choice(places) // 8) * 8, None)
                          if any(data[at:at + 8])) for _ in range(2))
        data[at:at + 8] = dice.choice([bytes(8), b"\xff" * 8, data[other:other + 8], dice.randbytes(8),
                                       struct.pack("<Q", dice.randrange(4096))])
    return data


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 20)) for seed in range(400)])
def test_a_damaged_copy_gets_an_answer_or_a_refusal(seed, tmp_path):
    data = good_core().read_bytes()
    copy = damaged(data, random.Random(seed))
    (tmp_path / "core").write_bytes(copy)
    done = run("--json", "--no-binaries", tmp_path / "core", input=SCRIPT, status=(0, 2, 3))
    (tmp_path / "core").unlink()
    assert all(json.loads(line)["schema"] == 1 for line in done.stdout.splitlines())
    assert bool(done.returncode) == bool(done.stderr)
    assert done.returncode or len(copy) == len(data)


@pytest.mark.parametrize("find", sorted((ROOT / "tests/fuzz/finds").iterdir()), ids=lambda path: path.stem)
def test_what_the_fuzzer_found(find):
    done = run("--json", find, input=SCRIPT + "count anchored\ncount anchorpoints\n", status=3)
    *_, anchored, points = map(json.loads, done.stdout.splitlines())
    assert points["count"] <= anchored["count"]


def test_a_file_that_shrinks_while_it_is_open(tmp_path):
    core = shutil.copy(good_core(), tmp_path)
    with subprocess.Popen([BINARY, "--json", core], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, env={**ENV, **SANITIZERS}) as process:
        process.stdin.write("count used\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["reliable"]
        os.truncate(core, 4096)
        answers, errors = process.communicate(SCRIPT, timeout=120)
    assert process.returncode == 2 and "shrank" in errors
    assert [("error" in json.loads(line)) for line in answers.splitlines()] == [True] * len(COMMANDS)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_text_from_a_core_stays_text(options, tmp_path):
    program = shutil.copy(build("damage/hostile_text.c", "-g"), tmp_path / "a program \x1b[2J\n\"")
    core = crash_core([program])
    script = SCRIPT + "describe used\nlist modules\nlist readonly\ncheck\n"
    done = run(*options, core, input=script.encode(), status=1)
    for stream in done.stdout, done.stderr:
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", stream.decode("utf-8"))
    if options:
        crash = [json.loads(line) for line in done.stdout.splitlines()][1]["crash"]
        assert "plain text \x1b[2J" in crash["message"] and crash["meaning"] is None
    else:
        assert rb"plain text \x1b[2J" in done.stdout


@pytest.mark.parametrize("kind", ["fifo", "folder", "endless"])
def test_a_path_in_a_core_that_is_no_regular_file(kind, tmp_path):
    program = shutil.copy(build("damage/bugs.c", "-g"), tmp_path / "program")
    core = crash_core([program, "length=20", "plant"])
    program.unlink()
    {"fifo": os.mkfifo, "folder": os.mkdir, "endless": lambda path: os.symlink("/dev/zero", path)}[kind](program)
    assert "Used allocation" in run(core, input=SCRIPT).stdout
