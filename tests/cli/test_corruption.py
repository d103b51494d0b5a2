"""One bug gives one finding, with the right kind and culprit."""
import json
import re

import pytest

from support.heapcore import addresses, ask, run, text
from support.planted import build_for
from support.programs import build, core_of, crash_core

BACKGROUND = "length=200 plant "
# The arguments are those of tests/corefiles/damage/bugs.c.
BUGS = [
    ("overflow", "length=8 overflow"),
    ("overflow", "size=24 other=24 length=300 overflow"),
    ("overflow", "byte=0 length=40 overflow"),
    ("overflow", "byte=256 other=2000 length=2 overflow"),
    ("overflow", "state=cached length=24 overflow"),
    ("overflow", "state=sorted other=2000 length=40 overflow"),
    ("overflow", "state=top length=8 overflow"),
    ("overflow", "state=mapped size=200000 other=300000 length=24 overflow"),
    ("off-by-one", "other=264 byte=0 length=1 overflow"),
    ("off-by-one", "other=248 byte=0 length=1 overflow"),
    ("off-by-one", "other=200 length=1 overflow"),
    ("off-by-one", "other=1030 byte=0xf1 length=1 overflow"),
    ("off-by-one", "state=cached other=24 length=1 overflow"),
    ("off-by-one", "state=freed other=2000 length=1 overflow"),
    ("off-by-one", "state=top byte=0 length=1 overflow"),
    ("underflow", "offset=1 length=1 underflow"),
    ("underflow", "size=120 offset=16 length=136 underflow"),
    ("write after free", "state=cached length=16 write"),
    ("write after free", "state=cached offset=8 length=4 write"),
    ("write after free", "state=freed size=40 byte=0xff length=8 write"),
    ("write after free", "state=freed size=2000 length=2000 write"),
    ("write after free", "state=sorted size=200 byte=0 length=8 write"),
    ("write after free", "state=sorted size=2000 offset=8 length=8 write"),
    ("write after free", "state=sorted size=2000 offset=-4 length=4 write"),
    ("write after free", "state=cached relink"),
    ("write after free", "state=freed size=2000 relink"),
    ("double free", "state=cached other=1 length=8 twice"),
    ("double free", "state=freed size=40 other=1 length=8 twice"),
]
SETTINGS = {
    "main": ([], ""),
    "thread": pytest.param([], "thread ", marks=pytest.mark.unsanitized),
    "i386": pytest.param(["-m32"], "", marks=pytest.mark.full),
}


def commit(bug, *flags):
    """The core, and the culprits in the order of their addresses."""
    core = crash_core([build("damage/bugs.c", "-g", *flags), *bug.split()])
    return core, sorted(int(line, 16) for line in re.findall(r"culprit (\w+)", (core.parent / "output").read_text()))


def findings(core, *options):
    return [(each["kind"], each["culprit"] and int(each["culprit"], 16))
            for each in ask(core, "corruption", *options)["findings"]]


@pytest.mark.parametrize("flags, where", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("kind, bug", BUGS)
def test_one_bug_gives_one_finding(kind, bug, flags, where):
    if "-m32" in flags:
        bug = bug.replace("state=cached offset=8", "state=cached offset=4")  # the key is the second word
    core, [culprit] = commit(where + BACKGROUND + bug, *flags)
    assert findings(core, "--no-binaries") == [(kind, culprit)]


@pytest.mark.parametrize("call", ["readv", "recv", "poll"])
@pytest.mark.parametrize("target", ["host", "i386", "aarch64"])
def test_a_thread_that_waits_is_not_inside_malloc(target, call):
    core = core_of([build_for(target, "damage/waits.c", "-w"), call], "qemu" if target == "aarch64" else "kernel")
    assert [kind for kind, _ in findings(core, "--no-binaries")] == ["overflow"]


def test_a_healthy_heap_has_hints_but_no_finding():
    core, _ = commit(BACKGROUND + "state=cached length=0 write")
    answer = ask(core, "corruption /limit 1000")
    assert answer["findings"] == [] and answer["crash"] is None and answer["lost_bytes"] == 0
    assert answer["hint_count"] == len(answer["hints"])
    assert {int(hint["target"], 16) for hint in answer["hints"]} <= addresses(core, "free")
    assert sum(hint["name"].startswith("blocks+") for hint in answer["hints"]) >= 3
    assert text(core, "corruption").startswith("No corruption found")


def test_the_first_block_cannot_be_overflowed_into():
    core, [culprit] = commit("offset=8 length=8 underflow")
    assert findings(core) == [("underflow", culprit)]


def test_free_of_a_pointer_into_a_block():
    core, [culprit] = commit(BACKGROUND + "size=200 offset=32 other=49 inside")
    assert findings(core) == [("invalid free", culprit)]


@pytest.mark.threads
def test_several_bugs_are_told_apart_with_any_thread_count():
    core, culprits = commit(BACKGROUND + "length=8 overflow length=12 overflow thread " + BACKGROUND +
                            "other=200 length=1 overflow state=cached length=16 write")
    assert sorted(culprit for _, culprit in findings(core)) == culprits
    assert text(core, "corruption", "--threads", 1) == text(core, "corruption", "--threads", 4)


def test_a_top_that_malloc_went_on_cutting():
    core, [culprit] = commit("state=top byte=0x51 length=1 overflow size=104 length=3 row")
    assert findings(core) == [("overflow", culprit)]


def test_a_link_that_malloc_followed_names_the_block_or_nobody():
    core, [culprit] = commit("state=cached size=1000 length=8 write length=1 row")
    assert findings(core) in ([("write after free", culprit)], [("write after free", None)])


@pytest.mark.parametrize("bug, message", [
    ("state=cached other=1 length=0 twice", "double free detected in tcache"),
    ("state=freed size=2000 other=0 length=0 twice", "(!prev)"),
])
def test_an_abort_of_malloc_is_a_finding(bug, message):
    core, [culprit] = commit(BACKGROUND + bug)
    crash = ask(core, "corruption")["crash"]
    assert findings(core) == [("double free", culprit)]
    assert message in crash["message"] and "free() got" in crash["meaning"]
    assert "twice" in [frame["function"] for frame in crash["frames"]]
    assert findings(core, "--no-binaries") == [("double free", None)]
    run("--check", core, status=1)


def test_the_report_shows_the_culprit_its_holder_and_the_abort():
    core, [culprit] = commit(BACKGROUND + "other=2000 length=8 overflow release")
    report = text(core, "corruption")
    assert f"Culprit: {culprit:x}\nUsed allocation at {culprit:x}" in report
    assert "root:    blocks[" in report and "AAAAAAAA" in report and "1 finding\n" in report
    assert "glibc aborted: " in report and "release (bugs.c:" in report


def test_the_gate_fails_and_other_answers_say_how_far_to_trust_them():
    core, _ = commit(BACKGROUND + "length=8 overflow")
    assert "corruption" in [reason["kind"] for reason in ask(core, "check", status=1)["reasons"]]
    done = run("--json", "-c", "count leaked", core, status=3)
    assert not json.loads(done.stdout)["reliable"] and "see: corruption" in done.stderr


@pytest.mark.parametrize("lose", [0, 1])
def test_only_the_chunk_behind_a_broken_header_is_lost(lose):
    def used(length, status):
        core, _ = commit(f"lose={lose} length=2500 row length={length} overflow length=2500 row")
        return ask(core, "count used", status=status)["count"]

    assert used(0, 0) - 1 == used(8, 3) > 5000


def test_no_leak_comes_of_lost_bytes_or_a_list_through_them():
    core, _ = commit(BACKGROUND + "state=freed other=40 length=8 overflow")
    assert addresses(core, "leaked", status=3) == set()


def test_a_wrong_argument():
    assert "/limit" in run("-c", "corruption leaked", commit("")[0], status=2).stderr
