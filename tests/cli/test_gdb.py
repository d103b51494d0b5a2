"""The `heapcore` command in gdb."""
import subprocess

import pytest
from support.heapcore import BINARY, ask, need_program, text
from support.programs import ENV, ROOT, build, core_of

pytestmark = pytest.mark.unsanitized


def program():
    return build("report/hostile.c", "-O0", "-g", "-fno-builtin")


def gdb(folder, files, *commands):
    """What each command prints."""
    need_program("gdb")
    steps = [part for command in commands for part in ("-ex", "echo @@@", "-ex", command)]
    done = subprocess.run(["gdb", "-nx", "-batch", "-x", ROOT / "tools/gdb/heapcore.py", *steps, *files],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          env={**ENV, "HEAPCORE": str(BINARY), "TMPDIR": str(folder)}, timeout=120)
    assert "Traceback" not in done.stdout and "Python Exception" not in done.stdout, done.stdout
    return done.stdout.split("@@@")[1:]


def test_expressions_on_a_core(tmp_path):
    core = core_of([program()])
    second = next(block["address"] for block in ask(core, "explain anchored /size 38")["allocations"]
                  if len(block["path"]) == 3)
    _, *explained, counted, register, unknown, failed, after = gdb(
        tmp_path, [program(), core], "set $held = ring->next", "heapcore explain ring->next", "heapcore explain $held",
        "heapcore explain *ring -> next", f"heapcore explain {second[2:]}",
        "heapcore count retained (ring->next - 0) /minsize 8", "heapcore describe $sp", "heapcore explain nothing",
        "heapcore count nothing", "heapcore explain leaked /limit 1")
    assert set(explained) == {text(core, f"explain {second}")}
    assert counted == text(core, f"count retained {second}")
    assert "stack" in register and 'No symbol "nothing"' in unknown and failed.startswith("heapcore: ")
    assert after == text(core, "explain leaked /limit 1")


def test_a_live_process_is_copied_again_after_it_runs(tmp_path):
    before, _, _, first, _, second, helped = gdb(
        tmp_path, [program()], "heapcore leaks", "break wait_here", "run", "heapcore count retained held", "continue",
        "heapcore count retained held", "heapcore help")
    assert "no core and no process" in before
    assert "2 allocations use" in first and "3 allocations use" in second and "explain" in helped
    assert not list(tmp_path.iterdir())
