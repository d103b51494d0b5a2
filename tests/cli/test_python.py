"""CPython's objects. HEAPCORE_INTERPRETERS may name a folder of further releases, each with a bin/python3."""
import json
import os
import re
import zlib
from pathlib import Path

import pytest

from support.heapcore import addresses, ask, run, text
from support.programs import SOURCES, core_of, phase_cores
from support.python import patched, with_unknown_layout

PYTHON = "/usr/bin/python3"
HOLDERS = SOURCES / "python/holders.py"
OTHERS = sorted(Path(os.environ.get("HEAPCORE_INTERPRETERS", "/nonexistent")).glob("*/bin/python3"))
WAIT = "print('ready', flush=True); input()"
QUICK = "--no-binaries"  # where Debian's debug information for Python is installed, reading it takes most of the time


class Holders:
    def __init__(self, python, allocator=None):
        self.core = core_of([python, HOLDERS, zlib.crc32(HOLDERS.read_bytes())], env={"PYTHONMALLOC": allocator} if allocator else None)
        self.marks = json.loads((self.core.parent / "output").read_text())

    def ask(self, *commands):
        return [json.loads(line) for line in run("--json", self.core, input="\n".join(commands)).stdout.splitlines()]


@pytest.fixture(scope="module", params=[
    pytest.param((PYTHON,), id="pymalloc"),
    pytest.param((PYTHON, "malloc"), id="malloc", marks=pytest.mark.unsanitized),
    pytest.param((PYTHON, "debug"), id="debug-hooks", marks=pytest.mark.unsanitized),
    *(pytest.param((path,), id=path.parents[1].name, marks=pytest.mark.full) for path in OTHERS)])
def holders(request):
    return Holders(*request.param)


def counts(summary):
    return {group["type"]: group["count"] for group in summary["groups"]}


def test_lost_references_are_leaks_and_cycles_are_garbage(holders):
    used, leaked, garbage, anchored = holders.ask(*(f"summarize {name}" for name in ("used", "leaked", "garbage", "anchored")))
    assert [counts(used)[f"__main__.{name}"] for name in ("Session", "Request", "Cycle")] == [2000, 200, 200]
    assert {group["type_source"] for group in used["groups"] if group["type"] in ("dict", "dict keys", "__main__.Session")} == {"runtime"}
    assert used["count"] == anchored["count"] + leaked["count"]
    # A stale word on a stack may hold the last few of each.
    for name, planted in ("Request", 200), ("LostCycle", 100), ("Popped", 40):
        assert planted - 3 <= counts(leaked)[f"__main__.{name}"] <= planted
        assert f"__main__.{name}" not in counts(garbage)
    assert min(counts(garbage)["__main__.Cycle"], counts(garbage)["bytearray buffer"]) >= 194
    planted = "__main__.", "bytearray", "attribute values", "dict"
    others = sum(group["bytes"] for group in leaked["groups"] if not (group["type"] or "").startswith(planted))
    assert others < 1000  # 3.8 loses a copy of its module _warnings


def test_paths_read_as_python_does(holders):
    marks = {path: address for path, address in holders.marks.items() if path != "session"}
    answers = holders.ask(*(f"explain {address:x}" for address in marks.values()))
    assert [answer["path"][-1]["name"] for answer in answers] == list(marks)
    assert re.fullmatch(r"backlog \(in frame worker, thread \d+\)", answers[list(marks).index("backlog[0]")]["path"][0]["name"])


def test_top_and_describe_and_stacks(holders):
    top, session, overview = holders.ask("top", f"describe {holders.marks['session']:x}", "overview /brief")
    table = top["owners"][0]
    assert (table["name"], table["entries"], table["probable"]) == ("__main__.SESSIONS (global)  dict, 2,000 entries", 2000, False)
    sessions = table["children"][0]
    assert (sessions["path"], sessions["type"], sessions["instances"]) == ("__main__.SESSIONS[*]", "__main__.Session", 2000)
    assert sessions["children"][0]["children"][0]["path"] == "__main__.SESSIONS[*].history[*]"
    assert any(row["path"] == "__main__.render" and row["bytes"] > 400_000 for row in top["owners"])

    values = {attribute["name"]: attribute["value"] for attribute in session["attributes"]}
    assert re.fullmatch(r"<list of 3 at 0x[0-9a-f]+>", values.pop("history"))
    assert values == {"user": "'user-7'", "age": "-7000", "ratio": "0.5", "admin": "True", "email": "None", "city": "'Zürich €'"}

    lines = {line.partition("# ")[2]: number for number, line in enumerate(HOLDERS.read_text().splitlines(), 1)}
    main, worker = ([(frame["function"], frame["line"]) for frame in stack["frames"] if frame["file"] == str(HOLDERS)]
                    for stack in overview["script_stacks"])
    assert (main, worker) == ([("<module>", lines["the main thread waits here"])], [("worker", lines["the worker waits here"])])
    assert overview["script_stacks"][0]["thread"] == overview["process"]["pid"]


@pytest.mark.threads
def test_the_core_alone_gives_the_counts_and_the_classes():
    core = Holders(PYTHON).core
    one, many = (ask(core, "top", QUICK, "--threads", threads)["owners"] for threads in (1, 4))
    assert one == many and one[0]["type"] == "dict"
    assert addresses(core, "garbage", QUICK) <= addresses(core, "anchored", QUICK)
    assert addresses(core, "leaked", QUICK) == addresses(core, "leaked")
    assert "forgotten Py_DECREF" in text(core, "leaks", QUICK)
    assert ask(core, "count used Session", QUICK)["count"] == 2000
    assert "unknown type 'ession'" in run("-c", "count used ession", core, status=2).stderr


def test_a_healthy_interpreter_loses_nothing():
    modules = "import asyncio, decimal, json, re, sqlite3, ssl, xml.etree.ElementTree; ssl.create_default_context(); "
    answer = ask(core_of([PYTHON, "-c", modules + WAIT]), "count leaked", QUICK)
    assert answer["count"] == 0 and not any("heap of its own" in note for note in answer["notes"])
    run(QUICK, "--check", "--run", "--", PYTHON, "-c", "pass")


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode,trend,name", [("held", "growing", "__main__.SESSIONS[*], global  __main__.Session"),
                                             ("lost", "leaking", "__main__.Session"), ("garbage", None, None)])
def test_growth(tmp_path, mode, trend, name):
    before, after = phase_cores([PYTHON, SOURCES / "python/growing.py", mode], 2)
    snapshot, report = tmp_path / "before.json", tmp_path / "report.html"
    run(QUICK, "--save", snapshot, before)
    rows = ask(after, f"diff {snapshot}", QUICK)["rows"]
    assert [(row["trend"], row["name"]) for row in rows if row["name"].endswith("Session") and row["trend"] != "steady"] == (
        [(trend, name)] if trend else [])
    run(QUICK, "--check", "--baseline", snapshot, "--max-growth", "100K", after, status=1 if trend else 0)
    run(QUICK, "--report", report, after)
    assert "secret" not in snapshot.read_text() and "secret" not in report.read_text()


@pytest.mark.unsanitized
def test_what_an_older_snapshot_could_not_see_is_not_new(tmp_path):
    core, snapshot = phase_cores([PYTHON, SOURCES / "python/growing.py", "lost"], 2)[0], tmp_path / "old.json"
    run(QUICK, "--save", snapshot, core)
    # The first release saw only malloc's blocks, and took every word of Python's pools for a root.
    old = json.loads(snapshot.read_text())
    del old["runtimes"], old["outside"]
    old["rows"] = [{"state": "anchored", **{key: row[key] for key in ("size", "count", "bytes")}}
                   for row in old["rows"] if not row.get("in_runtime")]
    next(row for row in old["rows"] if row["count"] == 1 and row["size"] < 100)["state"] = "leaked"  # and could err that way too
    snapshot.write_text(json.dumps(old))
    verdict = json.loads(run(QUICK, "--json", "--check", "--baseline", snapshot, "--max-growth", "0", core).stdout)
    assert any("does not have the objects of CPython" in note for note in verdict["notes"])


@pytest.mark.unsanitized
def test_memory_says_what_pins_the_arenas():
    script = f"class Survivor: __slots__ = 'a', 'b'\nkept = [Survivor() for _ in range(400000)][::500]\n{WAIT}"
    memory = ask(core_of([PYTHON, "-c", script]), "memory", QUICK)
    pools = next(row for row in memory["allocators"] if row["name"] == "python")
    assert pools["free"] > 18_000_000 > 8 * pools["used"]
    assert "most widely __main__.Survivor" in " ".join(pools["advice"])


def test_an_unknown_layout_is_declined(tmp_path):
    core = core_of([PYTHON, "-c", f"print(id(type)); {WAIT}"])
    answer = ask(with_unknown_layout(core, tmp_path), "count leaked", QUICK)
    assert answer["count"] == 0 and any("objects are not read" in note for note in answer["notes"])
    assert ask(tmp_path / "core", "count used /allocator python", QUICK)["count"] == 0


def test_a_broken_pool_makes_no_false_leak(tmp_path):
    holders = Holders(PYTHON)
    free_list = holders.marks["session"] // 16384 * 16384 + 8
    broken = patched(holders.core, tmp_path, {free_list: 0x1234})
    assert any("1 of CPython's pools" in note for note in ask(broken, "count used", QUICK)["notes"])
    assert addresses(broken, "leaked", QUICK) <= addresses(holders.core, "leaked", QUICK)


@pytest.mark.full
def test_compiled_extensions_lose_nothing_and_own_their_buffers():
    core = core_of([PYTHON, "-c", f"import numpy, numpy.random; FRAMES = [numpy.random.rand(20000) for _ in range(100)]; {WAIT}"])
    assert ask(core, "count leaked", QUICK)["count"] == 0
    frames = ask(core, "top")["owners"][0]
    assert (frames["path"], frames["children"][0]["type"]) == ("__main__.FRAMES", "numpy.ndarray")
    assert 16_000_000 < frames["children"][0]["bytes"] < 16_100_000
