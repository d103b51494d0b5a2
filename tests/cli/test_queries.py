"""The query language, on a graph whose every edge is known: see corefiles/names/objects.cpp."""
import json

import pexpect
import pytest

from support.heapcore import BINARY, addresses, ask, run, text
from support.names import objects_core, planted
from support.programs import ENV

pytestmark = pytest.mark.sanitized_in_full


def fill(query):
    return query.format(**{name: f"{address:x}" for name, address in planted().items()})


def members(query):
    """The planted names of a set's members, in its order."""
    names = {address: name for name, address in planted().items()}
    return [names.get(int(address, 16), address) for address in ask(objects_core(), f"enumerate {fill(query)}")["addresses"]]


def count(query):
    return ask(objects_core(), f"count {fill(query)}")["count"]


@pytest.mark.parametrize("query, expected", [
    ("allocation {green}", "green"),
    ("incoming {blue}", "lost"),
    ("incoming {far_green}", "green"),
    ("exactincoming {far_green}", ""),
    ("exactincoming {green}", "orange"),
    ("outgoing {orange}", "green plain"),
    ("freeoutgoing {reuser}", "freed"),
    ("outgoing {popped_from}", "popped"),
    ("outgoing {popped_from} /skipTaintedReferences true", ""),
    ("retained {orange}", "orange green far_green plain red note"),
    ("chain {link1} 8", "link1 link2 link3"),
    ("chain {link1} 800", "link1"),
    ("reversechain {link3} 8 0", "link3 link2 link1"),
    ("reversechain {link3} 8 8", "link3"),
    ("threadonlyanchorpoints /minsize 0n700 /maxsize 0n720", "on_stack"),
    ("threadonlyanchored /minsize 0n700 /maxsize 0n730", "on_stack behind_stack"),
    ("stackanchored /size 2c8", "on_stack behind_stack"),
    ("stackanchorpoints /size 2c8", "on_stack"),
    ("staticanchorpoints Colour", "blue reuser"),
    ("staticanchored /minsize 0n700 /maxsize 0n730", "in_tls"),
    ("anchorpoints Orange", ""),
    ("registeranchored Colour", ""),
    ("used Green", "green far_green"),
    ("used Colour /exactType true", ""),
    ("leaked Colour", "lost lost_child"),
    ("outgoing {orange} -", "plain"),
    ("outgoing {orange} ?", "plain"),
    ("used 1 /maxsize 18", "link3 link2 link1"),
    ("used Missing /allowMissingSignatures true", ""),
    ("leaked /minincoming 1", "lost_child"),
    ("leaked /minincoming=1", "lost_child"),
    ("leaked Lost /maxincoming 0", "lost"),
    ("used Green /minincoming Green=1", "far_green"),
    ("used Colour /minoutgoing 2", "orange lost"),
    ("used Green /maxoutgoing Red=0", "green"),
    ("used Colour /minfreeoutgoing 1", "reuser"),
    ("used Red /geometricSample 2", "red listed1 reuser"),
    ("outgoing {orange} /extend -->- /sortby bytes", "note green plain"),
    ("used Orange /extend ->", "orange green far_green red plain note"),
    ("used Orange /extend -> /limit 2", "orange green"),
    ("used Orange /extend Orange->", "orange green plain"),
    ("used Orange /extend Orange<-", "orange blue"),
    ("used Orange /extend <-", "orange blue lost"),
    ("used Orange /extend ->Green", "orange green far_green"),
    ("used Orange /extend Orange->Green", "orange green"),
    ("used Orange /extend Orange->- /extend -->text", "orange plain note"),
    ("used Orange /extend Orange@10-> /extend Orange@8->", "orange plain green"),
    ("used Orange /extend ->Green@0", "orange green"),
    ("allocation {far_green} /extend @8<-", "far_green green"),
    ("allocation {note} /extend <-@8", "note plain"),
    ("used Blue /extend Blue->=>One /extend One->", "blue orange green plain"),
    ("allocation {blue} /extend ->=>Out1 /extend Out1->=>Out2", "blue orange green plain"),
    ("unreferenced Lost /extend ~>", "lost lost_child"),
])
def test_members(query, expected):
    assert members(query) == expected.split()


@pytest.mark.parametrize("query, expected", [
    ("used zoo::Animal", 12),
    ("used zoo::Swimmer", 7),
    ("used zoo::Bird", 8),
    ("used zoo::Bird /exactType true", 1),
    ("used zoo::Cage<std::string, unsigned long>", 1),
    ("used 'zoo::Cage<std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >, unsigned long>'", 1),
    ("used std::_Sp_counted_ptr_inplace<zoo::Duck>", 5),
    ("used stdio buffer", 2),
    ("used zoo::Keeper /extend zoo::Keeper->zoo::Keeper+0x8", 80),
    ("used %MapOrSetNode /minincoming 1", 3),
    ("used %MapOrSetNode /minincoming 1 /skipUnfavoredReferences true", 2),
    ("used %ListNode /minincoming 1", 2),
    ("used %ListNode /minincoming 1 /skipUnfavoredReferences true", 1),
])
def test_counts(query, expected):
    assert count(query) == expected


@pytest.mark.parametrize("command, message", [
    ("count used Orang", "unknown type 'Orang'; did you mean 'Orange'?"),
    ("count used Duck", "did you mean 'zoo::Duck'?"),
    ("count used Face", "unknown type 'Face'"),
    ("count used %LongStrin", "did you mean '%LongString'?"),
    ("count used /minincoming Gren=1", "did you mean 'Green'?"),
    ("count used /extend ->Gren", "did you mean 'Green'?"),
    ("count used /extend Green", "has no ->"),
    ("count used /extend ->@zz", "is no offset"),
    ("count used /extend", "needs a value"),
    ("count used /size 18 Red", "is no switch"),
    ("count used /showAscii yes", "true|false"),
    ("count used /geometricSample 1", "2 or more"),
    ("count used /function main", "needs call stacks"),
    ("count stacks Red", "have no type"),
    ("count stacks /extend ->", "is for allocations"),
    ("count chain {link1}", "lacks an argument"),
    ("count incoming 1", "no allocation holds 0x1"),
])
def test_errors(command, message):
    done = run("-c", fill(command), objects_core(), status=2)
    assert message in done.stderr and not done.stdout


def test_derived_keeps_what_was_put_aside():
    script = ["count derived", "count used Colour /setOperation assign", "count used Red /setOperation subtract",
              "count derived", "count used Red /setOperation add", "count derived Red",
              "count used Blue /setOperation assign", "count derived"]
    counts = [json.loads(line)["count"] for line in run("--json", objects_core(), input="\n".join(script)).stdout.splitlines()]
    assert counts == [0, 10, 4, 6, 4, 4, 1, 1]


def test_comments_tell_of_every_reference():
    query = "enumerate used Orange /extend Orange->Green /extend Green<- /commentExtensions true"
    assert text(objects_core(), query) == fill(
        "{orange}\n# From {orange} by 'Orange->Green' to {green}\n{green}\n"
        "# From {green} by 'Green<-' to {orange}, which was reached before\n")
    assert [step["repeat"] for step in ask(objects_core(), query)["extensions"]] == [False, True]


def test_pointers():
    assert planted()["green"] + 8 not in addresses(objects_core(), fill("pointers {far_green}"))  # it points inside
    assert planted()["orange"] + 8 in addresses(objects_core(), fill("pointers {green}"))


def test_ranges_by_permission_cover_the_segments_once():
    ranges = [(int(each["start"], 16), int(each["end"], 16), name) for name in ("writable", "readonly", "rxonly", "inaccessible")
              for each in ask(objects_core(), f"list {name}")["ranges"]]
    ranges.sort()
    assert all(left[1] <= right[0] for left, right in zip(ranges, ranges[1:]))
    assert [name for start, end, name in ranges if start <= planted()["blue"] < end] == ["writable"]
    summary = ask(objects_core(), "summarize writable")
    assert sum(kind["bytes"] for kind in summary["kinds"]) == summary["bytes"]
    assert {"arena", "stack", "module"} <= {kind["kind"] for kind in summary["kinds"]}


def test_summaries():
    assert ask(objects_core(), "summarize used /sortby count")["groups"][0]["type"] == "g_table[]"
    busiest = ask(objects_core(), "summarize signatures")["signatures"][0]
    assert (busiest["name"], busiest["count"]) == ("zoo::Keeper", 40)
    assert count(f"used {busiest['address']}") == 40


def test_show_switches():
    shown = text(objects_core(), fill("show allocation {note} /showAscii true /showUpTo 10"))
    assert "a note that only\n" in shown


@pytest.mark.parametrize("script", [
    "count used Green /extend ->Red\n",
    "\ufeffcount used Green /extend ->Red\r\n",
    "# first\r\n\r\n \t count  used\u00a0Green   /extend ->Red  # second",
    "count used Green \\\n /extend ->Red\n",
    "count used Green\\  \r\n# why\r\n /extend \\ # what\r\n ->Red\r\n",
    "# a comment does not go on \\\ncount used Green /extend ->Red \\",
])
def test_scripts_as_people_save_them(tmp_path, script):
    (tmp_path / "a script").write_bytes(script.encode())
    expected = "3 allocations use 0x48 (72) bytes.\n"
    assert run("-f", tmp_path / "a script", objects_core()).stdout == expected
    assert text(objects_core(), f"source '{tmp_path}/a script'") == expected


def test_sourced_commands_answer_one_by_one(tmp_path):
    (tmp_path / "inner").write_text("count used Red\ncount used Rde\ncount used Blue\n")
    done = run("--json", "-c", "source inner", objects_core(), cwd=tmp_path, status=2)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer.get("count") for answer in answers] == [None, 4, None, 1]
    assert "inner:2: unknown type 'Rde'" in done.stderr


def test_a_script_cannot_source_itself(tmp_path):
    (tmp_path / "one").write_text("count used Blue\nsource two\n")
    (tmp_path / "two").write_text("source ./one\n")
    done = run("-f", "one", objects_core(), cwd=tmp_path, status=2)
    assert done.stdout.count("allocations") == 1 and "cannot source itself" in done.stderr


def test_redirect(tmp_path):
    script = "redirect on\ncount used Red /size 18\ncount used Rde\nredirect off\ncount used Blue\n" \
             "count used Green /redirectSuffix ../green\n"
    done = run(objects_core(), input=script, cwd=tmp_path, status=2)
    assert {path.name: path.read_text()[:13] for path in tmp_path.iterdir()} == {
        "core.count_used_Red::size:18": "4 allocations", "core..._green": "2 allocations"}
    assert done.stdout.splitlines()[:2] == ["Wrote results to core.count_used_Red::size:18", "1 allocations use 0x18 (24) bytes."]


def test_redirect_spares_a_core(tmp_path):
    (tmp_path / "core.1").write_bytes(objects_core().read_bytes()[:4096])
    assert "will not be overwritten" in run("-c", "count used /redirectSuffix 1", objects_core(), cwd=tmp_path, status=2).stderr


def test_the_prompt_completes_types_and_hints_at_decimal():
    prompt = pexpect.spawn(str(BINARY), ["--quiet", str(objects_core())], env={**ENV, "TERM": "dumb"}, encoding="utf-8", timeout=60)
    for typed, answer in [("count used zoo::Kee\t", "40 allocations"), ("count used %ListN\t", "2 allocations"),
                          ("count used stdio b\t/exactT\tt\t", "2 allocations"), ("count used /size 408", "write 0n before")]:
        prompt.expect_exact("heapcore> ")
        prompt.sendline(typed)
        prompt.expect_exact(answer)
    prompt.close()


def test_each_allocation_names_its_allocator():
    core = objects_core()
    used = ask(core, "count used")
    assert ask(core, "list used /limit 1")["allocations"][0]["allocator"] == "glibc"
    assert ask(core, "count used /allocator glibc")["count"] == used["count"]
    assert ask(core, "count used /allocator jemalloc")["count"] == 0
    assert [(each["name"], each["used"]) for each in ask(core, "memory")["allocators"]] == [("glibc", used["bytes"])]
