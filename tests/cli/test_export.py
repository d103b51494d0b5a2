"""Folded stacks, and drawings that Graphviz reads."""
import json
import re
import subprocess

import pytest
from support.heapcore import ask, need_program, run
from support.shared_cores import hostile_core, server_cores


def folded(core, path, tree=""):
    ask(core, f"export folded {path} {tree}")
    return [(stack.split(";"), int(size)) for stack, size in (line.rsplit(" ", 1) for line in path.read_text().splitlines())]


def drawn(core, path, members, *options):
    """As Graphviz lays it out."""
    need_program("dot")
    notes = ask(core, f"export dot {path} {members}", *options)["notes"]
    done = subprocess.run(["dot", "-Tjson", path], capture_output=True, text=True, check=True)
    assert not done.stderr
    return json.loads(done.stdout), notes


def lines_of(part):
    return [step["text"] for step in part.get("_ldraw_", []) if step["op"] == "T"]


@pytest.mark.parametrize("tree, frame", [("", "shop::g_cache"), ("sites", "cache_response")])
def test_folded_stacks_add_up(tmp_path, tree, frame):
    core = server_cores()[0]
    stacks = folded(core, tmp_path / "out", tree)
    assert sum(size for _, size in stacks) == ask(core, "count used")["bytes"]
    assert frame in ";".join(max(stacks, key=lambda stack: stack[1])[0])


def test_folded_names_keep_the_format(tmp_path):
    stacks = folded(hostile_core(), tmp_path / "out")
    assert sum(size for frames, size in stacks if frames[0] == "(leaked)") == ask(hostile_core(), "count leaked")["bytes"]
    assert any('"a,b' in frames[0] and "\\x1b" in frames[0] for frames, _ in stacks)
    assert not any(re.search(r" [\d.]+$", frames[-1]) for frames, _ in stacks)
    assert "SECRET" not in str(stacks)


def test_a_cycle_is_drawn_with_its_fields(tmp_path):
    core = server_cores()[0]
    members = f"allocation {ask(core, 'leaks')['causes'][0]['example']} /extend ~> /skipTaintedReferences true"
    graph, notes = drawn(core, tmp_path / "out", members)
    titles = [lines_of(node)[0] for node in graph["objects"]]
    assert len(titles) == ask(core, f"count {members}")["count"] and not any("drawn" in note for note in notes)
    edges = {(titles[edge["tail"]], edge["label"], titles[edge["head"]]) for edge in graph["edges"]}
    assert {("shop::Connection", ".timer", "shop::RetryTimer"), ("shop::RetryTimer", ".target", "shop::Connection")} <= edges


def test_names_reach_the_drawing_as_text(tmp_path):
    graph, _ = drawn(hostile_core(), tmp_path / "out", "anchored")
    lines = [line for node in graph["objects"] for line in lines_of(node)]
    assert any(line.startswith('<!--<script>"a;b\\N&lt;\\x1b') for line in lines)
    assert "SECRET" not in str(lines)
    assert "SECRET" in str(drawn(hostile_core(), tmp_path / "out", "anchored", "--with-contents")[0])


def test_a_large_set_is_cut_and_says_so(tmp_path):
    graph, notes = drawn(server_cores()[0], tmp_path / "out", "used")
    assert sum(node["name"].startswith("a") for node in graph["objects"]) == 500
    assert "first 500 of" in graph["label"] and "first 500 of" in notes[-1]


@pytest.mark.parametrize("arguments, message", [
    ("", "format"), ("svg out", "format"), ("dot out", "set"), ("dot out stacks", "only allocations"),
    ("dot out nonsense", "nonsense"), ("folded out sites", "no call stacks"), ("pprof out sites", "no call stacks"),
    ("folded out types", "owners"),
    ("folded elf", "ELF"), ("folded missing/out", "cannot write")])
def test_refusals_leave_no_file(tmp_path, arguments, message):
    (tmp_path / "elf").write_bytes(hostile_core().read_bytes()[:4096])
    assert message in run("-c", f"export {arguments}", hostile_core(), status=2, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["elf"]
