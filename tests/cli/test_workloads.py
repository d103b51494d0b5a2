"""Each workload's question gets its right answer from one command, on one screen."""
import json
import signal
import subprocess

import pytest
from support import workloads
from support.heapcore import ask, run, text
from support.programs import KERNEL_WRITES_CORES, await_ready, build, cached, gcore, running

pytestmark = pytest.mark.unsanitized
SCREEN = 24


def diff(cores):
    return json.loads(run("--json", "--diff", *cores).stdout)["rows"]


def row(rows, trend, counts):
    found = [row for row in rows if row["trend"] == trend and row["counts"] == counts]
    assert found, rows[:8]
    return found[0]


def assert_server_answers(core, *options):
    leaks = ask(core, "leaks", *options)
    [cause] = leaks["causes"]
    assert cause["kind"] == "cycle" and cause["type"] == "shop::Connection"
    assert "shop::RetryTimer" in cause["cycle"]
    doubtful = sum(group["instances"] for group in leaks["doubtful"]["causes"] if group["kind"] == "cycle")
    assert 1190 <= cause["instances"] + doubtful <= 1200
    cache = ask(core, "top", *options)["owners"][0]
    assert cache["count"] == pytest.approx(240_001, rel=0.01)
    return cache


def test_server_has_one_cycle_and_one_cache():
    core = workloads.server()[-1]
    cache = assert_server_answers(core)
    assert cache["name"].startswith("shop::g_cache")
    kinds = {child["type"]: child["instances"] for child in reversed(cache["children"])}
    assert kinds["shop::Page"] == pytest.approx(45_000, abs=50)
    assert kinds["shop::Listing"] == pytest.approx(15_000, abs=50)
    assert "shop::Connection.timer -> shop::RetryTimer.target -> shop::Connection" in text(core, "leaks")
    lost = ask(core, f"explain {ask(core, 'leaks')['causes'][0]['example']}")
    assert " of this type are in use, " in lost["look_alikes"] and "under shop::g_keepalive" in lost["look_alikes"]


@pytest.mark.full
def test_server_stripped_has_plainer_names():
    assert assert_server_answers(workloads.server(debug="-s")[-1])["name"].startswith("server+0x")


@pytest.mark.full
@pytest.mark.parametrize("attempt", range(20))
def test_server_on_fresh_runs(attempt, tmp_path):
    with running([build("workloads/server.cpp", "-O2", "-g")], tmp_path) as process:
        process.stdin.write("\n\n")
        process.stdin.flush()
        pid = [await_ready(process)[0] for _ in range(3)][-1]
        gcore(pid, tmp_path / "core")
    assert assert_server_answers(tmp_path / "core")["name"].startswith("shop::g_cache")
    (tmp_path / "core").unlink()


@pytest.mark.parametrize("command", ["overview", "leaks", "top", "memory"])
def test_a_report_fits_one_screen_and_says_what_to_type_next(command):
    lines = text(workloads.server()[-1], command).splitlines()
    assert len(lines) <= SCREEN and lines[-1].startswith("Next: ")


def test_proxy_growth_names_in_flight():
    cores = workloads.rust("proxy_growth")
    owner = ask(cores[-1], "top")["owners"][0]
    assert "proxy.in_flight" in owner["name"] and owner["count"] == 270_001
    rows = diff(cores)
    assert rows[0]["counts"] == [30_000, 60_000, 90_000]
    assert rows[0]["trend"] == "growing"
    assert all("in_flight" in row["name"] for row in rows if row["trend"] != "steady")
    assert ask(cores[-1], "count leaked")["count"] == 0


def test_proxy_growth_fixed_does_not_grow():
    assert {row["trend"] for row in diff(workloads.rust("proxy_growth", "--fixed"))} == {"steady"}


@pytest.mark.parametrize("arguments", [(), ("--same-size",)])
def test_growth_kinds_are_told_apart(arguments):
    cores = workloads.rust("growth_kinds", *arguments)
    rows = diff(cores)
    assert "LLLL" in row(rows, "leaking", [5000, 10_000, 15_000])["name"]
    assert "TTTT" in row(rows, "leaking", [50, 100, 150])["name"]
    assert "history" in row(rows, "growing", [5000, 10_000, 15_000])["name"]
    assert "cache" in row(rows, "steady", [500, 500, 500])["name"]
    assert [cause["instances"] for cause in ask(cores[-1], "leaks")["causes"]] == [15_000, 150]


@pytest.mark.parametrize("debug", ["-g", "-Cdebuginfo=1"])
def test_connections_cost_and_field(debug):
    [core] = workloads.rust("connections", debug=debug)
    clients = ask(core, "top")["owners"][0]["children"][0]
    largest = clients["children"][0]
    assert clients["instances"] == pytest.approx(500, abs=2)
    # Before 1.67, Rust rounds a VecDeque of 100 up to 128 elements.
    is_old = int(subprocess.check_output(["rustc", "--version"], text=True).split(".")[1]) < 67
    total = clients["bytes"] - is_old * 500 * 28 * 144
    assert total / clients["instances"] == pytest.approx(302_000, rel=0.02)
    assert largest["bytes"] / total == pytest.approx(0.87, abs=0.01)
    assert ("seen_ids" in largest["name"]) == (debug == "-g")
    assert ask(core, "count leaked")["count"] == 0


def test_csv_rows_shows_text_spare_capacity_and_overhead():
    [core] = workloads.rust("csv_rows")
    memory = ask(core, "memory")
    assert memory["usage"]["text"] == pytest.approx(891_592, rel=0.01)
    assert memory["usage"]["spare_capacity"] == pytest.approx((12_427 + 16_384 - 12_427) * 24, rel=0.05)
    assert memory["parts"]["used"] + memory["parts"]["overhead"] == pytest.approx(5_964_608, rel=0.01)
    assert sum(memory["usage"].values()) == memory["parts"]["used"]
    assert all(word in text(core, "memory") for word in ("text", "spare capacity", "rounding", "headers"))
    assert ask(core, "count leaked")["count"] == 0


def fragmented():
    """Cores before and after malloc_trim, and what the kernel says that it gave back."""
    program = build("workloads/fragmented.c", "-O2", "-g")

    def resident(pid):
        return int(open(f"/proc/{pid}/status").read().split("RssAnon:")[1].split()[0]) * 1024

    def make(folder):
        with running([program], folder) as process:
            pid, _ = await_ready(process)
            before = resident(pid)
            gcore(pid, folder / "before")
            process.stdin.write("\n")
            process.stdin.flush()
            await_ready(process)
            (folder / "returned").write_text(str(before - resident(pid)))
            if not KERNEL_WRITES_CORES:
                return gcore(pid, folder / "after")
            process.send_signal(signal.SIGABRT)
            process.wait()
            next(folder.glob("core*")).rename(folder / "after")

    return cached("fragmented", program.stat().st_mtime, make)


def test_fragmented_trimmable_is_what_malloc_trim_returns():
    folder = fragmented()
    before, after = ask(folder / "before", "memory"), ask(folder / "after", "memory")
    assert before["trimmable"] == pytest.approx(int((folder / "returned").read_text()), rel=0.1)
    assert "malloc_trim" in before["advice"][0]
    pinned = [arena for arena in before["arenas"] if not arena["main"]]
    assert [(arena["used_count"] // 10, len(arena["threads"])) for arena in pinned] == [(25, 1)] * 4
    assert after["trimmable"] < 100_000 and not after["advice"]
    assert after["parts"]["free"] > 99_000_000 > 10 * after["resident"]
    for memory in before, after:
        assert sum(memory["parts"].values()) == memory["total"]
    assert ask(folder / "before", "count leaked")["count"] == 0


def test_fiddle_leak_leads_the_summary():
    group = ask(workloads.ruby("fiddle_leak")[-1], "summarize leaked")["groups"][0]
    assert group["size"] == 1032 and 49_990 <= group["count"] <= 50_000


@pytest.mark.parametrize("methods", [500, pytest.param(5000, marks=pytest.mark.full)])
def test_iseq_growth_is_the_code_of_one_module(methods):
    rows = diff(workloads.ruby("iseq_growth", methods))[:3]
    assert all(row["trend"] == "growing" and "Templates.methods" in row["name"] for row in rows)
    # A line table has an index of its own.
    assert {row["name"].split("iseq ")[-1]: row["counts"][-1] for row in rows} == {
        "bytecode": 2 * methods, "line table": 4 * methods, "call data": 2 * methods}
