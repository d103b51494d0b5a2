"""The data of the HTML report. test_page.py draws it."""
import pytest
from support import workloads
from support.heapcore import ask, run
from support.programs import build, core_of
from support.reports import cycles_core, data_of, report, server_series, stale_core, trouble_core
from support.shared_cores import corrupt_core, hostile_core, server_cores


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    return report(folder, *server_series(folder))


def test_figures_agree_with_the_commands(server):
    data, core = data_of(server), server_cores()[-1]
    used, leaked = ask(core, "count used"), ask(core, "count leaked")
    for tree in data["owners"], data["sites"]:
        assert (tree[0]["count"], tree[0]["bytes"], tree[0]["leaked"]) == (used["count"], used["bytes"], leaked["bytes"])
        assert sum(node["own"] for node in tree) == used["bytes"]
        assert all(node["parent"] < index for index, node in enumerate(tree) if index)
    assert sum(row["bytes"] for row in data["types"]) == used["bytes"]
    assert data["leaks"]["bytes"] == data["growth"]["moments"][-1]["leaked"] == leaked["bytes"] > 0
    recorded = used["bytes"] - ask(core, "sites")["unrecorded"]["bytes"]
    assert sum(sum(series["bytes"]) for series in data["timeline"]["series"]) == recorded


def test_the_map_shows_fragmentation(tmp_path):
    data = data_of(report(tmp_path, core_of([build("workloads/fragmented.c", "-O2", "-g"), 3000])))
    arenas = [arena for arena in data["arenas"] if not arena["main"]]
    assert len(arenas) == 4
    for arena in arenas:
        assert len(arena["stretches"]) == -(-arena["size"] // data["stretch_size"])
        pinned = [used for used, _, _ in arena["stretches"] if used]
        assert 30 <= len(pinned) <= 62 and max(pinned) < 100
        assert sum(resident for _, _, resident in arena["stretches"]) > 90 * len(arena["stretches"])


def test_data_stays_out_unless_asked_for(tmp_path):
    core = hostile_core()
    for arguments, status, secrets in (([core, core], 0, ["SECRET-DATA", "ZZZZ", '"fill":90']),
                                       ([corrupt_core()], 3, ["SECRET-ABORT", "5151515151"])):
        plain = report(tmp_path, *arguments, status=status).read_text()
        full = report(tmp_path, "--with-contents", *arguments, status=status).read_text()
        assert [secret for secret in [*secrets, "SECRET"] if secret in plain] == []
        assert [secret for secret in secrets if secret not in full] == []
        assert data_of(tmp_path / "report.html")["process"]["arguments"]
        assert '"arguments":null' in plain


@pytest.mark.threads
def test_same_page_for_any_thread_count(tmp_path):
    pages = {report(tmp_path, "--threads", threads, server_cores()[0]).read_text() for threads in (1, 4)}
    assert len(pages) == 1


def test_nothing_is_overwritten_by_mistake(tmp_path):
    core, snapshot, page = hostile_core(), tmp_path / "before.json", tmp_path / "kept.html"
    run("--save", snapshot, core)
    saved = snapshot.read_bytes()
    page.write_text("kept")
    for command in f"report '{core}'", f"report {snapshot}", f"report {page} {page}", f"report {page} missing", "report":
        assert run("-c", command, core, status=2).stderr
    assert "No space left" in run("--report", "/dev/full", core, status=2).stderr
    assert (snapshot.read_bytes(), page.read_text()) == (saved, "kept")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["before.json", "kept.html"]
    assert ask(core, f"report {page} {snapshot}")["file"] == str(page)


def test_growth_adds_up_by_owner(server):
    growth = data_of(server)["growth"]
    cache, leaked = sorted(growth["groups"], key=lambda group: -group["growth"])[:2]
    assert (cache["name"], cache["trend"], leaked["name"], leaked["trend"]) == ("shop::g_cache (global)", "growing", "(leaked)", "leaking")
    assert (growth["milliseconds"], cache["bytes_per_hour"]) == (1_800_000, 2 * cache["growth"])
    assert (cache["rows"][0]["path"], cache["rows"][0]["name"]) == ("shop::g_cache[*].second.html", "std::string")
    assert cache["rows"][-1]["name"].endswith(" more)")
    for group in filter(lambda group: group["rows"], growth["groups"]):
        assert [sum(sizes) for sizes in zip(*(row["bytes"] for row in group["rows"]))] == group["bytes"]


def test_one_block_has_one_name(tmp_path):
    core = trouble_core("lost-holes")
    data = data_of(report(tmp_path, core, core))
    [leaked] = [group for group in data["growth"]["groups"] if group["leaked"]]
    names = {data["problems"][0]["subject"], data["leaks"]["causes"][0]["name"], leaked["rows"][0]["name"],
             next(row["name"] for row in data["types"] if row["state"] == "leaked"),
             next(node["name"] for node in data["owners"] if node["leaked"] and node["example"]).split(" x ")[1]}
    assert names == {"1,000-byte block"}
    data = data_of(report(tmp_path, "--no-binaries", trouble_core("holes")))
    assert next(row["name"] for row in data["types"] if row["state"] == "reachable") == "1,000-byte block"
    assert any(node["name"].endswith("3,000 x 1,000-byte block") for node in data["owners"])


def test_a_doubtful_block_is_listed_once(tmp_path):
    data = data_of(report(tmp_path, trouble_core("tagged")))
    assert [cause["name"] for cause in data["doubtful"]["causes"]] == ["5,000-byte block"]
    assert [cause["name"] for cause in data["leaks"]["causes"]] == ["24-byte block"]
    assert [row["state"] for row in data["types"] if row["size"] == 5000] == ["doubtful"]


def test_cycles_have_their_own_blocks_and_no_others(tmp_path):
    causes = data_of(report(tmp_path, cycles_core()))["leaks"]["causes"]
    rings = {cause["name"].split("::")[-1]: [step["block"] for step in cause["steps"]] for cause in causes}
    assert {name: len(ring) for name, ring in rings.items()} == {"CustomerSession": 5, "Session": 3, "Timer": 1, "Link": 7}
    assert len(set(rings["CustomerSession"])) == 5 and rings["Link"] == 6 * ["Link"] + [None]
    cycles = {cause["name"]: cause["cycle"] for cause in ask(cycles_core(), "leaks")["causes"]}
    assert cycles["Timer"] == "Timer.keep_alive -> Timer" and cycles["Link"] == 6 * "Link.next -> " + "... -> Link"


def test_a_crash_agrees_with_its_command(tmp_path):
    data, crash = data_of(report(tmp_path, stale_core(), status=(0, 3))), ask(stale_core(), "crash", status=(0, 3))["crash"]
    block = data["crash"]["block"]
    assert (data["problems"][0]["detail"], data["problems"][0]["next"]) == (crash["sentence"], "crash")
    assert (block["address"], block["type"], block["freed"]) == (crash["block"], crash["allocation"]["type"], True)
    assert block["holders"] == [holder["name"] for holder in crash["allocation"]["holders"]]
    assert len(data["crash"]["frames"]) == len(crash["frames"]) and "contents" not in block


def test_origins_stand_in_for_sites(tmp_path):
    data = data_of(report(tmp_path, trouble_core("lost-holes")))
    places = data["problems"][0], data["leaks"]["causes"][0], next(row for row in data["types"] if row["state"] == "leaked")
    assert all(place["origin"].startswith("probably from make_holes (troubles.c:") and not place["site"] for place in places)


@pytest.mark.unsanitized
def test_a_runtime_has_its_objects_and_its_heap(tmp_path):
    data = data_of(report(tmp_path, *workloads.ruby("iseq_growth", 500)))
    assert data["problems"][0]["subject"] == "Templates (module)"
    assert data["problems"][0]["headline"].endswith("mostly in Templates.methods")
    assert "owner" not in [problem["kind"] for problem in data["problems"]]
    assert ("iseq", "runtime") in [(row["name"], row["source"]) for row in data["types"]]
    assert [row["name"] for row in data["memory"]["allocators"]] == ["glibc", "ruby"]
    assert {arena["allocator"] for arena in data["arenas"]} == {"glibc", "ruby"}
