"""The sites command, on programs whose answers are known."""
import lzma
import random
import struct

import pytest

from support.heapcore import ask, need_program, run, text
from support.programs import SOURCES, build, cached, core_of, gcore, running, await_ready
from support.recorder import functions, line_of, preload, program, recorded_core

STORED = SOURCES / "recorder/format-1.core.xz"
# By the size of a block: live, leaked, allocated, verdict.
HABITS = {
    20: (200, 0, 200, "bounded"),
    30: (2000, 2000, 2000, "growing"),
    50: (2000, 0, 2000, "growing"),
    60: (100, 0, 2000, "bounded"),
    80: (100, 0, 2000, "bounded"),
    90: (40, 40, 2000, "mostly temporary, but growing"),
    110: (1, 0, 2000, "mostly temporary"),
    130: (1, 1, 1, "all leaked"),
    150: (1, 1, 1, "all leaked"),
    16384: (1, 0, 11, "growing"),
}


def story(site):
    assert site["allocated"]["count"] - site["freed"]["count"] == site["count"]
    return site["count"], site["leaked"]["count"], site["allocated"]["count"], site["verdict"]


def habits_in(answer):
    return {site["requested"] // site["count"]: story(site) for site in answer["sites"]
            if site["requested"] // site["count"] in HABITS}


@pytest.fixture(scope="module")
def habits():
    return recorded_core(program("habits.c"))


def test_verdicts_and_counts(habits):
    answer = ask(habits, "sites")
    assert habits_in(answer) == HABITS
    sizes = [site["bytes"] for site in answer["sites"]]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(sizes) + answer["unrecorded"]["bytes"] == answer["bytes"] == ask(habits, "count used")["bytes"]
    frame = answer["sites"][0]["frames"][0]
    assert (frame["function"], frame["line"]) == ("keep_forever", line_of("recorder/habits.c", "calloc(1, 50)"))
    assert frame["file"].endswith("habits.c")


def test_leaks_are_the_same_without_the_recorder(habits):
    plain = core_of([program("habits.c")])
    assert [ask(core, "count leaked")["count"] for core in (plain, habits)] == [2042, 2042]
    assert ask(plain, "count used")["bytes"] == ask(habits, "count used")["bytes"]


def test_any_set(habits):
    sites = ask(habits, "sites leaked /minsize 0n90")["sites"]
    assert [(site["name"], site["count"]) for site in sites] == [("lose_rarely", 40), ("allocate", 1), ("allocate", 1)]
    assert ask(habits, "sites free")["sites"] == []
    assert len(ask(habits, "sites /limit 2")["sites"]) == 2


def test_depth_joins_sites(habits):
    [site] = [site for site in ask(habits, "sites /depth 1")["sites"] if site["name"] == "allocate"]
    assert (site["count"], site["requested"], functions(site)) == (2, 280, ["allocate"])


def test_ages(habits):
    sites = {site["name"]: site["age_us"] for site in ask(habits, "sites")["sites"]}
    assert sites["build_table"]["newest"] >= sites["lose"]["oldest"] + 200000  # the program slept between them
    assert sites["lose"]["oldest"] > sites["lose"]["mean"] > sites["lose"]["newest"]
    between = sites["lose"]["oldest"] + 100000
    assert ask(habits, f"count used /minage {between}us")["count"] == 202
    assert ask(habits, f"count leaked /maxage {between / 1e6}s")["count"] == 2040


def test_function_switch(habits):
    assert ask(habits, "count used /function evict_")["count"] == 200
    assert ask(habits, "count used /function lose_through_helper")["count"] == 2
    assert ask(habits, "count used /function nowhere")["count"] == 0


def test_text(habits):
    lines = text(habits, "sites").splitlines()
    assert len(lines) <= 30 and lines[-1].startswith("see: explain ")
    assert f"2,000 x lose at habits.c:{line_of('recorder/habits.c', 'calloc(1, 30)')}" in lines[5]
    assert "growing; 2,000 leaked (80.0 kB); 2,000 allocated, 0 freed; 60.0 kB requested; aged " in lines[8]


@pytest.mark.parametrize("command, message", [
    ("sites stacks", "only a set of allocations"), ("sites /depth", "needs a number"),
    ("sites /depth 0", "needs a number"), ("sites leaky", "unknown set"), ("sites /minage soon", "soon")])
def test_bad_arguments(habits, command, message):
    assert message in run("-c", command, habits, status=2).stderr


def test_without_the_recorder_it_says_how():
    assert "--record --run" in run("--sites", core_of([program("habits.c")]), status=2).stderr


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_format_still_opens(version):
    answer = ask(STORED.with_name(f"format-{version}.core.xz"), "sites", "--no-binaries")
    assert habits_in(answer) == HABITS and not [note for note in answer["notes"] if "recorder" in note]


def stored_bytes():
    """The plain core, where the header is, and where the recorder's mapping is."""
    data = bytearray(lzma.decompress(STORED.read_bytes()))
    header = next(at for at in range(0, len(data), 64)
                  if data[at:at + 16] == b"heapcore-record\0" and any(data[at + 16:at + 24]))
    start, size = struct.unpack_from("<QQ", data, header + 48)
    return data, header, data.index(struct.pack("<QQ", 0xfeed5eedc0dec0de ^ start, size))


def test_a_later_format_costs_only_the_stacks(tmp_path):
    data, header, _ = stored_bytes()
    data[header + 24] = 99
    (tmp_path / "core").write_bytes(data)
    answer = ask(tmp_path / "core", "count leaked", "--no-binaries")
    assert answer["count"] == 2042 and "format version 99" in " ".join(answer["notes"])
    assert "later format" in run("--sites", tmp_path / "core", status=2).stderr


def test_lost_tables_mean_cannot_tell(tmp_path):
    data, _, chunk = stored_bytes()
    data[chunk] ^= 1
    (tmp_path / "core").write_bytes(data)
    answer = ask(tmp_path / "core", "sites", "--no-binaries", status=3)
    assert not answer["reliable"] and answer["sites"] == []


def test_damaged_tables_never_crash(tmp_path):
    data, header, chunk = stored_bytes()
    in_header = [at for at in range(header + 32, header + 8400, 8) if any(data[at:at + 8])]
    in_chunk = [at for at in range(chunk + 16, chunk + (2 << 20), 8) if any(data[at:at + 8])]
    links = [at for at in in_header + in_chunk if data[at + 5] == 0x7f]
    generator = random.Random(1)
    for _ in range(40):
        damaged = bytearray(data)
        for at in generator.sample(in_header, 3) + generator.sample(links, 2) + generator.sample(in_chunk, 30):
            other = generator.choice(links)
            damaged[at:at + 8] = generator.choice([generator.randbytes(8), b"\xff" * 8, bytes(8), data[other:other + 8]])
        (tmp_path / "core").write_bytes(damaged)
        done = run("--no-binaries", "-c", "sites", "-c", "sites /depth 1", "-c", "count leaked", tmp_path / "core",
                   status=(0, 2, 3))
        assert "2042 allocations" in done.stdout.replace(",", "")


def workload_sites(command, phases):
    """The sites at a workload's last phase."""
    def make(folder):
        with running(command, folder, preload()) as process:
            process.stdin.write("\n" * (phases - 1))
            process.stdin.flush()
            gcore([await_ready(process)[0] for _ in range(phases)][-1], folder / "core")

    return ask(cached("recorded-workload", (command, preload()), make) / "core", "sites /limit 30")["sites"]


def rust(name):
    need_program("rustc")
    return build(f"workloads/{name}.rs", "-O", "-g")


def test_growth_kinds():
    sites = workload_sites([rust("growth_kinds"), "--same-size"], 3)
    assert {site["name"]: story(site) for site in sites if site["requested"] == 1000 * site["count"] > 0} == {
        "growth_kinds::linear_leak": (15000, 15000, 15000, "growing"),
        "growth_kinds::reachable_growth": (15000, 0, 15000, "growing"),
        "growth_kinds::bounded_cache": (500, 0, 15000, "bounded"),
        "growth_kinds::rare_leak": (150, 150, 150000, "mostly temporary, but growing")}


@pytest.mark.unsanitized
def test_connections():
    site = workload_sites([rust("connections"), 50], 1)[0]
    assert (site["count"], site["requested"]) == (50, 50 * 262144)
    assert (site["name"], site["frames"][0]["line"]) == (
        "connections::connect", line_of("workloads/connections.rs", "seen_ids: vec!"))


@pytest.mark.unsanitized
def test_cxx_frames_are_folded_and_demangled():
    sites = workload_sites([build("workloads/server.cpp", "-O2", "-g"), 2000], 1)
    assert (sites[0]["name"], sites[0]["count"], sites[0]["verdict"]) == ("shop::Page::Page", 1500, "growing")
    assert sites[0]["frames"][0]["inlined"] and "shop::cache_response" in functions(sites[0])
    assert not [site["name"] for site in sites if site["name"].startswith(("std::", "operator new"))]
