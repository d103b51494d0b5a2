"""Cores of programs that were not written for these tests, and of the workloads."""
import re
import subprocess

import pytest

from support.heapcore import ask, need, need_program
from support.programs import SOURCES, build, core_of, phase_cores

WAIT = "print('ready', flush=True); input()"
THREADED = f"""
import concurrent.futures, json, sqlite3, zlib
def work(n):
    sqlite3.connect(':memory:').execute('select ?', (n,)).fetchall()
    return len(zlib.compress(json.dumps(list(range(n))).encode()))
pool = concurrent.futures.ThreadPoolExecutor(6)
list(pool.map(work, range(0, 6000, 200)))
{WAIT}
"""
GO = 'package main\nimport "C"\nimport ("fmt"; "time")\nfunc main() { C.CString("x"); fmt.Println("ready"); time.Sleep(time.Hour) }'


def assert_outside_heap(core, runtime):
    assert any(re.match(rf"{runtime} keeps a heap of its own: [\d.]+ [kMG]B", note) for note in ask(core, "count leaked")["notes"])


@pytest.mark.parametrize("writer", ["kernel", "gcore"])
def test_bash(writer):
    core = core_of(["bash", "-c", "declare -A a; for i in {1..500}; do a[k$i]=$i; done; echo ready; read"], writer)
    assert ask(core, "count used")["count"] > 1500
    assert ask(core, "count leaked")["count"] == 0


@pytest.mark.parametrize("script", [WAIT, THREADED], ids=["plain", "threaded"])
def test_python(script):
    core = core_of(["/usr/bin/python3", "-c", script])
    assert ask(core, "count leaked")["count"] == 0
    assert ask(core, "count arenas")["count"] > 1 + (script == THREADED)
    assert ask(core, "count used /allocator python")["count"] > 5000


def gdb_core():
    return core_of(["gdb", "-nx", "-q", "-ex", "info line main", "-ex", r"echo ready\n", build("planted/plain.c", "-g")])


@pytest.mark.unsanitized
def test_gdb():
    assert ask(gdb_core(), "count leaked")["count"] * 100 < ask(gdb_core(), "count used")["count"]


@pytest.mark.unsanitized
@pytest.mark.full
def test_the_obstacks_of_gdb_get_no_type_of_libpython():
    """gdb is stripped, but the libpython that it loads has DWARF. An obstack's chunks take 4,064 bytes."""
    chunks = ask(gdb_core(), "summarize used /minsize 0xfe0 /maxsize 0xff8")["groups"]
    assert sum(group["count"] for group in chunks) > 20
    assert [group["type"] for group in chunks if re.search(r"Py|struct _", group["type"] or "")] == []
    need(any(group["type_source"] == "dwarf" and "arena_map" in group["type"]
             for group in ask(gdb_core(), "summarize used")["groups"]), "the debug file of libpython")


@pytest.mark.unsanitized
def test_ruby_loses_blocks_through_fiddle():
    core = phase_cores(["ruby", SOURCES / "workloads/fiddle_leak.rb"], 2)[1]
    assert 49990 <= ask(core, "summarize leaked")["groups"][0]["count"] <= 50010
    assert ask(core, "count used /allocator ruby")["count"] > 10_000


@pytest.mark.full
@pytest.mark.parametrize("name,phases,lost", [("growth_kinds.rs", 3, 15150), ("proxy_growth.rs", 3, 0), ("csv_rows.rs", 1, 0),
                                              ("connections.rs", 1, 0), ("fragmented.c", 2, 0)])
def test_workloads(name, phases, lost):
    core = phase_cores([build(f"workloads/{name}", "-O", "-g")], phases)[-1]
    assert ask(core, "count leaked")["count"] == lost


@pytest.mark.full
def test_a_jvm(tmp_path):
    need_program("java")
    (tmp_path / "Wait.java").write_text(
        'class Wait { public static void main(String[] a) throws Exception { System.out.println("ready"); System.in.read(); } }')
    assert_outside_heap(core_of(["java", "-Xmx32m", tmp_path / "Wait.java"]), "the JVM")


@pytest.mark.full
def test_go_with_c(tmp_path):
    need_program("go")
    (tmp_path / "main.go").write_text(GO)
    subprocess.run(["go", "build", "main.go"], cwd=tmp_path, check=True)
    assert_outside_heap(core_of([tmp_path / "main"], env={"GOTRACEBACK": "crash"}), "Go")
