"""Every anchored block has one owner, without types and in spite of other pointers to it."""
import re

import pytest
from support.heapcore import ask, text
from support.programs import build, core_of

pytestmark = pytest.mark.sanitized_in_full
MANY, BODY = 10000, 808


def core(case, symbols="-rdynamic"):
    return core_of([build("shapes/holders.c", "-O1", "-fno-builtin", "-s", symbols), case])


def spine(owner):
    """An owner and each largest child below it."""
    return [owner, *(spine(owner["children"][0]) if owner["children"] else [])]


def every_row(owner):
    return [owner, *(row for child in owner["children"] for row in every_row(child))]


def largest(case, **options):
    return ask(core(case, **options), "top")["owners"][0]


def test_head_and_tail_of_an_unnamed_global_are_one_owner():
    owner = largest("head_and_tail", symbols="-s")
    assert re.match(r"holders\+0x\w+ \(global\)", owner["name"])
    assert owner["count"] == 2 * MANY and not owner["probable"]


@pytest.mark.parametrize("case, rival", [("cursor", "g_cursor"), ("leftover", "g_settings")])
def test_a_pointer_into_the_middle_makes_the_owner_probable_and_is_named(case, rival):
    owner = largest(case)
    assert owner["name"].startswith("g_queue") and owner["count"] == 2 * MANY
    assert owner["probable"] and owner["retained"] == 0 and owner["also_reached_from"] == [rival]
    assert re.search(rf"g_queue \(global\), probably .*also reached from {rival}", text(core(case), "top"))
    assert ask(core(case), "top /strict")["owners"][0]["shared"]


@pytest.mark.parametrize("case, structure", [("cursor", "list"), ("table", "hash table"), ("tree", "tree")])
def test_a_structure_is_one_row_with_its_entries(case, structure):
    [row] = [row for row in spine(largest(case)) if row["entries"]]
    assert row["entries"] == MANY and f"{structure} of 10,000 x " in row["name"]


def test_untyped_text_has_a_sample():
    bodies = spine(largest("table"))[-1]
    assert (bodies["count"], bodies["bytes"]) == (MANY, MANY * BODY) and bodies["sample"].strip('"').startswith("mmmmmmmm")


@pytest.mark.parametrize("case, others", [("three_clients", 2), ("thousand_clients", 999)])
def test_an_outlier_has_its_own_row(case, others):
    rows = [row for row in every_row(largest(case)) if row["own_bytes"] == 104 * row["instances"]]
    assert [(row["instances"], row["count"]) for row in rows] == [(1, 1 + 2 * MANY), (others, 5 * others)]


@pytest.mark.parametrize("case", ["leftover", "table", "thousand_clients"])
def test_children_add_up_to_their_parent(case):
    owners = ask(core(case), "top")["owners"]
    assert sum(owner["bytes"] for owner in owners) == ask(core(case), "count anchored")["bytes"]
    for row in every_row(owners[0]):
        assert row["bytes"] == row["own_bytes"] + sum(child["bytes"] for child in row["children"])


def test_explain_takes_the_owners_path_and_folds_the_list():
    body = spine(largest("leftover"))[-1]["example"]
    answer = text(core("leftover"), f"explain {body}")
    assert "g_queue" in answer and "g_settings" not in answer and answer.count("\n") < 12


@pytest.mark.threads
def test_owners_do_not_depend_on_the_threads():
    assert len({text(core("thousand_clients"), "top", "--json", "--threads", threads) for threads in (1, 2, 5)}) == 1
