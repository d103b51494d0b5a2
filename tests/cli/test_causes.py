"""leaks, top, retained and overview on a heap whose owners and causes are known."""
import resource

import pytest
from support.heapcore import addresses, ask, run, text
from support.programs import build, core_of

pytestmark = pytest.mark.sanitized_in_full


def planted(*arguments, debug="-g"):
    return core_of([build("shapes/owners.c", "-O1", "-fno-builtin", debug), *arguments])


def printed(core, label):
    lines = [line.split() for line in (core.parent / "output").read_text().splitlines()]
    return [int(value, 16) ^ (2**64 - 1) for name, value in lines if name == label]


@pytest.fixture(params=["-g", "-s"])
def core(request):
    return planted(debug=request.param)


def test_causes_add_up_and_alike_ones_merge(core):
    leaks = ask(core, "leaks")
    rings, texts = leaks["causes"][:2]
    assert (rings["kind"], rings["instances"], rings["count"]) == ("cycle", 7, 42)
    assert (texts["kind"], texts["instances"], texts["size"]) == ("root", 20, None)
    assert "lost text number" in texts["sample"]
    assert sum(cause["bytes"] for cause in leaks["causes"]) == leaks["bytes"]
    assert leaks["bytes"] + ask(core, "count doubtfulleaked")["bytes"] == ask(core, "count leaked")["bytes"]


def test_explain_gives_each_leaked_block_its_cause(core):
    causes, blocks = ask(core, "leaks")["causes"], ask(core, "explain leaked")["allocations"]
    for cause in causes:
        members = [block for block in blocks if block["cause"] == cause]
        assert (len(members), len({block["lost_with"] for block in members})) == (cause["count"], cause["instances"])
    assert "  cause:   7 x cycle  " in text(core, f"explain {causes[0]['example']}")


def test_each_doubt_has_its_reason(core):
    reasons = {cause["size"]: cause["doubt"] for cause in ask(core, "leaks")["doubtful"]["causes"]}
    assert "tag" in reasons[312] and "unaligned" in reasons[328] and "stale" in reasons[344]
    assert len(addresses(core, "doubtfulleaked")) == 2
    assert addresses(core, "doubtfulleaked") <= addresses(core, "leaked")
    assert addresses(core, "doubtfulanchored /size 0n344") == addresses(core, "anchored /size 0n344")


def test_a_chain_folds_into_its_owner(core):
    owner = ask(core, "top")["owners"][0]
    assert (owner["count"], owner["bytes"]) == (2000, 1000 * (40 + 200))
    [payloads] = owner["children"]
    assert (payloads["instances"], payloads["children"]) == (1000, [])


def test_memory_with_two_holders_has_a_probable_owner():
    sure, probable = ask(planted(), "top")["owners"][:2]
    assert not sure["probable"] and sure["retained"] == sure["bytes"]
    assert probable["probable"] and probable["retained"] < probable["bytes"] and probable["count"] >= 50
    holders = " ".join([probable["name"], *probable["also_reached_from"]])
    assert "g_left" in holders and "g_right" in holders


def test_strictly_memory_with_two_holders_is_shared():
    owners = ask(planted(), "top /strict")["owners"]
    assert owners[0]["name"].startswith("g_list (global)")
    assert owners[1]["shared"] and owners[1]["count"] >= 50
    assert "g_left" in owners[1]["children"][0]["name"] and "g_right" in owners[1]["children"][0]["name"]


def test_owners_add_up_to_what_is_anchored(core):
    anchored, owners = ask(core, "count anchored"), ask(core, "top")["owners"]
    assert sum(owner["bytes"] for owner in owners) == anchored["bytes"]
    assert sum(owner["count"] for owner in owners) == anchored["count"]


def test_top_goes_deeper_by_name_or_place():
    core = planted()
    assert ask(core, "top g_list payload")["owners"] == ask(core, "top 1 1")["owners"]
    assert ask(core, "top payload")["count"] == 1000
    assert "nothing_like_it" in run("-c", "top nothing_like_it", core, status=2).stderr


def test_retained_is_what_would_be_freed(core):
    [middle] = printed(core, "middle")
    assert ask(core, f"count retained {middle:x}")["count"] == 2 * 998
    assert ask(core, f"count retained {printed(core, 'ring')[0]:x}")["count"] == 6


def test_overview_names_the_process_the_leak_and_the_owner():
    screen = text(planted(), "overview")
    assert all(part in screen for part in ("owners (pid", "whole", "7 x cycle", "g_list (global) holds the most"))
    assert "Leaked   not looked for yet" in text(planted(), "overview /brief")


@pytest.mark.threads
def test_answers_do_not_depend_on_the_threads():
    core = planted(40_000)
    commands = [part for command in ("list leaked", "count used", "summarize used", "leaks", "top", "memory",
                                     "count doubtful", "explain used /limit 20") for part in ("-c", command)]
    answers = {run("--threads", threads, *commands, core).stdout for threads in (1, 2, 7)}
    assert len(answers) == 1 and "80,000" in answers.pop()


@pytest.mark.unsanitized
def test_running_out_of_memory_is_one_line():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 20, 3 << 20))

    done = run("--no-binaries", "--top", planted(40_000), status=2, preexec_fn=limit)
    assert done.stderr.count("\n") == 1 and "out of memory" in done.stderr


def test_text_is_found_behind_an_int_and_in_other_instances_than_the_example():
    causes = ask(core_of([build("typed/lost_text.c", "-fno-builtin")]), "leaks")["causes"]
    assert sorted(cause["sample"].rstrip('0123456789"') for cause in causes) == ['"the text of handle number ', '"user-']
