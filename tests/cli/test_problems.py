"""overview and the report rank the same problems, and the largest comes first."""
import json

import pytest
from support.heapcore import ask, run, text
from support.programs import build, core_of, crash_core
from support.reports import cut_core, data_of, report, series, server_series, trouble_core
from support.shared_cores import corrupt_core, server_cores

pytestmark = pytest.mark.sanitized_in_full


def kinds(problems):
    return [problem["kind"] for problem in problems]


@pytest.mark.parametrize("trouble, order, headline, titles, command", [
    ("holes", ["fragmentation", "owner", "leak"], "9.1 MB is free but still resident, between blocks of g_kept[*] (global)",
     ["Free", "Owner", "Leaked"], "memory"),
    ("lost-holes", ["leak", "fragmentation"], "6.0 MB is lost, 6.0 MB of it in 6,000 x 1,000-byte block", ["Leaked", "Free"], "leaks"),
    ("hoard", ["owner", "leak"], "g_kept (global) holds the most: 4.0 MB in 4,000 allocations", ["Owner", "Leaked"], "top"),
    ("tagged", ["doubtful", "leak"], "5.0 kB may be lost in 1 x 5,000-byte block", ["Doubtful", "Leaked"], "leaks"),
    ("threads", ["threads"], "3 finished threads were never joined", ["Threads"], "list stacks"),
    ("mapping", ["mappings", "leak"], "40.0 MB is resident in mappings outside malloc", ["Mapped", "Leaked"], "list writable"),
])
def test_24_lost_bytes_do_not_take_the_headline(trouble, order, headline, titles, command, tmp_path):
    core = trouble_core(trouble)
    problems = ask(core, "overview")["problems"]
    assert kinds(problems)[:len(order)] == order and problems[0]["headline"].startswith(headline)
    assert [{field: problem[field] for field in problems[0]} for problem in data_of(report(tmp_path, core))["problems"]] == problems
    lines = text(core, "overview").splitlines()
    assert [line.split()[0] for line in lines[5:] if line[0] != " "][:len(titles)] == titles
    assert lines[-1].startswith(f"Next: {command}")
    assert ask(core, problems[0]["next"])["command"] == command.split()[0]


def test_a_small_leak_leads_where_nothing_else_is_wrong():
    assert ask(trouble_core("none"), "overview")["problems"][0]["headline"] == "24 B is lost in 1 x 24-byte block"


@pytest.mark.parametrize("library, size", [
    (None, 1000), ("libjemalloc.so.2", 1024),
    *(pytest.param(name, 1024, marks=pytest.mark.unsanitized) for name in ("libtcmalloc_minimal.so.4", "libmimalloc.so.2"))])
def test_small_holes_are_fragmentation(library, size):
    core = trouble_core("lost-holes", library and {"LD_PRELOAD": library})
    memory = ask(core, "memory")
    assert memory["in_holes"] == pytest.approx(6000 * size, rel=0.05) and memory["trimmable"] < 1_000_000
    assert memory["in_holes"] <= memory["free_resident"] <= memory["parts"]["free"]
    [advice] = memory["advice"]
    assert "holes on pages that are in use" in advice and memory["allocators"][0]["advice"] == [advice]
    assert ask(core, advice.split("see: ")[1])["count"] == pytest.approx(6000, abs=5)
    assert kinds(ask(core, "overview /brief")["problems"]) == ["fragmentation"]


def test_a_full_heap_has_no_holes():
    memory = ask(trouble_core("hoard"), "memory")
    assert memory["in_holes"] < 10_000 and not memory["advice"] and not memory["details"]["unreadable"]


def test_what_a_cut_core_lacks_is_not_headers(tmp_path):
    core = cut_core(tmp_path)
    memory = ask(core, "memory", status=3)
    assert memory["details"]["unreadable"] > 5_000_000 and memory["parts"]["overhead"] - memory["details"]["unreadable"] < 100_000
    assert sum(memory["parts"].values()) == memory["total"]
    assert all("unreadable" in text(core, command, status=3) for command in ("memory", "overview"))
    first = ask(core, "overview", status=3)["problems"][0]
    assert first["headline"].startswith("Cannot tell: the core is cut short") and first["advice"].startswith("Raise the limit")


def test_a_crash_leads(tmp_path):
    source = tmp_path / "null.c"
    source.write_text("#include <stdlib.h>\nint *volatile p;\nint main(void) { p = malloc(9000); p = 0; return p[2]; }\n")
    core = crash_core([build(source)])
    overview = ask(core, "overview")
    assert kinds(overview["problems"])[0] == "crash" and overview["crash"]["kind"] in overview["problems"][0]["headline"]
    assert text(core, "overview /brief").splitlines()[1] == f"Crash    {overview['crash']['sentence']}"
    assert kinds(ask(corrupt_core(), "overview", status=3)["problems"])[:2] == ["crash", "corruption"]


def test_growth_is_ranked_with_its_rate(tmp_path):
    growth, leak = data_of(report(tmp_path, *server_series(tmp_path)))["problems"]
    assert (growth["kind"], leak["kind"]) == ("growth", "leak") and growth["sure"]
    assert growth["headline"] == f"shop::g_cache (global) grows by {2 * growth['bytes'] / 1e6:.1f} MB an hour"
    assert "in 30 min" in growth["detail"] and "std::string at shop::g_cache[*].second.html" in growth["detail"]
    assert "cycles of shop::Connection; the leak grows by" in leak["headline"]


@pytest.mark.parametrize("blocks, order", [(100, ["fragmentation", "growth"]), (1000, ["growth", "fragmentation"])])
def test_a_second_of_growth_counts_thirty_times_against_9_mb_of_holes(blocks, order, tmp_path):
    *earlier, core = series(tmp_path, 2 * [trouble_core("holes")], [1 / 60])
    snapshot = json.loads(earlier[0].read_text())
    row = max(snapshot["rows"], key=lambda row: row["bytes"])
    row.update(count=row["count"] - blocks, bytes=row["bytes"] - 1000 * blocks)
    earlier[0].write_text(json.dumps(snapshot))
    assert kinds(data_of(report(tmp_path, *earlier, core))["problems"])[:2] == order


def test_without_times_growth_has_no_rate(tmp_path):
    first = data_of(report(tmp_path, trouble_core("none"), trouble_core("hoard")))["problems"][0]
    assert first["headline"] == "g_kept (global) grew by 4.0 MB" and "Two snapshots cannot tell" in first["detail"]


def test_an_old_leak_does_not_grow(tmp_path):
    data = data_of(report(tmp_path, *series(tmp_path, 2 * server_cores()[:1], [10])))
    assert kinds(data["problems"]) == ["leak", "owner"] and not data["growth"]["is_growing"]
    assert "Nothing more was lost" in data["problems"][0]["detail"]


def test_growth_from_a_doubtful_start_is_unsure(tmp_path):
    run("--save", tmp_path / "cut.json", cut_core(tmp_path), status=3)
    problems = data_of(report(tmp_path, tmp_path / "cut.json", trouble_core("hoard"), status=3))["problems"]
    assert "unknown" in kinds(problems) and not any(problem["sure"] for problem in problems if problem["kind"] == "growth")


def test_a_layer_that_hides_leaks_goes_before_the_owner():
    core = core_of([build("planted/layered.c", "-DUSE_GLIB", "-l:libglib-2.0.so.0")])
    hides_leaks = not ask(core, "count leaked")["count"]  # GLib's slices do, before 2.76
    assert kinds(ask(core, "overview")["problems"])[0] == ("unknown" if hides_leaks else "leak")


def test_a_large_array_without_symbols_is_one_owner():
    owner = ask(trouble_core("hoard"), "overview", "--no-binaries")["problems"][0]
    assert owner["subject"].startswith("troubles+0x") and owner["bytes"] == 4_000_000
