"""jemalloc, tcmalloc and mimalloc, as Debian ships them; other layouts come from stored cores."""
import json
import re
import shutil
import socket

import pytest

from support.elf import Core
from support.heapcore import addresses, ask, need_program, run
from support.planted import assert_exact, planted, planter, read_manifest
from support.programs import SOURCES, await_ready, build, core_of, running
from support.recorder import LIBRARY as RECORDER

LIBRARIES = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2"}
STORED = sorted(path.name.removesuffix(".manifest") for path in (SOURCES / "stored/allocators").glob("*.manifest"))
each_allocator = pytest.mark.parametrize("name", LIBRARIES)


def preload(name, **more):
    return {"LD_PRELOAD": LIBRARIES[name], **more}


def program():
    return build("planted/slabs.c", "-O1", "-g", "-fno-builtin", "-Wl,-z,now", "-ldl")


def state(name, mode, **env):
    return core_of([program(), mode], env=preload(name, **env))


@each_allocator
@pytest.mark.parametrize("scenario,writer", [
    pytest.param("threads", "kernel", marks=pytest.mark.threads), ("mapped", "kernel"), ("gaps", "kernel"), ("forked", "kernel"),
    *(pytest.param(scenario, writer, marks=pytest.mark.full) for scenario, writer in [
        ("bins", "kernel"), ("stale", "kernel"), ("heaps", "kernel"), ("forked_by_thread", "kernel"),
        ("allocated_stacks", "kernel"), ("threads", "gcore"), ("mapped", "gcore")])])
def test_exact(name, scenario, writer):
    core = planted(scenario, writer=writer, env=preload(name))
    assert_exact(core)
    assert ask(core, f"count used /allocator {name}")["count"] == ask(core, "count used")["count"]


@pytest.mark.parametrize("flags", [("-s", "-l:libjemalloc_pic.a", "-lm"),
                                   pytest.param(("-static", "-s", "-ljemalloc", "-lm"), marks=pytest.mark.full)])
def test_jemalloc_linked_in_and_stripped(flags):
    assert_exact(core_of([planter("host", *flags, "-Wl,--allow-multiple-definition"), "threads", 1]))


@pytest.mark.parametrize("options", ["tcache:false", "narenas:1", "prof:true,lg_prof_sample:12", "retain:false",
                                     "lg_tcache_max:20", "metadata_thp:auto", "san_guard_large:1"])
@pytest.mark.unsanitized
def test_options_of_jemalloc(options):
    assert_exact(planted("threads", env=preload("jemalloc", MALLOC_CONF=options)))


@pytest.mark.parametrize("build_name", STORED)
def test_stored_core(build_name):
    stored = SOURCES / "stored/allocators" / build_name
    assert_exact(f"{stored}.core.zst", read_manifest(stored.with_name(f"{build_name}.manifest").read_text()))


def test_jemalloc_4_is_declined_by_name():
    assert "served by jemalloc" in run("-c", "count leaked", SOURCES / "stored/allocators/jemalloc-4.5.0.core.zst", status=3).stderr


@pytest.mark.parametrize("caches", ["threads", "processors"])
def test_googles_tcmalloc(caches):
    core = core_of([build("planted/google_tcmalloc.c", "-O1"), caches])
    assert ask(core, "count used /allocator tcmalloc")["bytes"] == 506 * 16 + 58 * 128
    assert addresses(core, "threadcached /allocator tcmalloc") == {(4 << 42) + 8192 + 5 * 128}


def test_googles_tcmalloc_is_declined_where_its_counts_disagree():
    core = core_of([build("planted/google_tcmalloc.c", "-O1"), "torn"])
    assert "own counts disagree" in run("-c", "count used", core, status=3).stderr


def test_an_explicit_cache_is_jemallocs_own():
    core = state("jemalloc", "explicit")
    assert ask(core, "count leaked")["count"] == 0
    assert ask(core, "count used /size 0n224")["count"] == 1 < ask(core, "count threadcached /size 0n224")["count"]


@pytest.mark.parametrize("name,functions", [("jemalloc", ("mallocx", "dallocx")), ("tcmalloc", ("tc_malloc", "tc_free")),
                                            ("mimalloc", ("mi_malloc", "mi_free"))])
def test_opened_later_beside_glibc(name, functions):
    core = core_of([program(), "both", LIBRARIES[name], *functions], env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"})
    for allocator in (name, "glibc"):
        assert ask(core, f"count leaked /allocator {allocator}")["count"] == 10
    assert {each["name"] for each in ask(core, "memory")["allocators"]} == {name, "glibc"}


@each_allocator
def test_every_report_works(name):
    core = planted("threads", env=preload(name))
    commands = ["corruption", "memory", "count free", "overview", "leaks", "top", "summarize used", "describe free /limit 3",
                "list arenas", "list writable", f"diff {core}", "check"]
    corruption, memory, free, *others, check = map(json.loads, run("--json", core, input="\n".join(commands), status=1).stdout.splitlines())
    assert corruption["findings"] == [] and name in corruption["unchecked"][0]
    assert sum(memory["parts"].values()) == memory["total"] and memory["parts"]["free"] == free["bytes"]
    assert all(answer["reliable"] for answer in others) and check["verdict"] == "failed"


@pytest.mark.parametrize("name,mode,kind", [
    *((name, "twice", "double free") for name in LIBRARIES),
    *((name, "written", "write after free") for name in ("tcmalloc", "mimalloc"))])
def test_corruption(name, mode, kind):
    core = state(name, mode)
    culprit = int((core.parent / "output").read_text().split()[1], 16) ^ (2 ** 64 - 1)
    (finding,) = ask(core, "corruption")["findings"]
    assert (finding["kind"], int(finding["culprit"], 16)) == (kind, culprit)


def test_counts_that_disagree_are_no_verdict(tmp_path):
    """A bit of a slab's bitmap is turned, and its record's count is left."""
    path = planted("bins", env=preload("jemalloc"))
    core, block = Core(path), min(address for address in addresses(path, "free /size 0n48"))
    slabs = [(block & ~0xfff) - 4096 * pages for pages in range(3)]
    record = next(match.start() - 8 for slab in slabs for match in re.finditer(re.escape(slab.to_bytes(8, "little")), core.data)
                  if match.start() % 128 == 8 and int.from_bytes(core.data[match.end():match.end() + 8], "little") >> 12 == 3)
    core.data[record + 64] ^= 1
    assert ask(core.save(tmp_path / "core"), "count leaked", status=3)["reliable"] is False


def resident(pid):
    return 1024 * int(re.search(r"^Anonymous: +(\d+)", open(f"/proc/{pid}/smaps_rollup").read(), re.MULTILINE)[1])


@each_allocator
@pytest.mark.unsanitized
def test_the_estimate_is_what_a_purge_gives_back(name, tmp_path):
    slow = {"MALLOC_CONF": "dirty_decay_ms:-1", "TCMALLOC_RELEASE_RATE": "0", "MIMALLOC_DECOMMIT_DELAY": "1000000",
            "MIMALLOC_SEGMENT_DECOMMIT_DELAY": "1000000", "MIMALLOC_PURGE_DELAY": "1000000"}
    with running([program(), "purge"], tmp_path, preload(name, **slow)) as process:
        await_ready(process)
        run("--pid", process.pid, "--save-core", tmp_path / "core", "--count", "used")
        before = resident(process.pid)
        print(file=process.stdin, flush=True)
        await_ready(process)
        given_back = before - resident(process.pid)
    if name == "mimalloc":  # Debian's has no call that purges
        with running([program(), "purge"], tmp_path, preload(name, MIMALLOC_DECOMMIT_DELAY="0")) as process:
            await_ready(process)
            given_back = before - resident(process.pid)
    memory = ask(tmp_path / "core", "memory")
    assert given_back > 30e6 and memory["trimmable"] == pytest.approx(given_back, rel=0.1)
    assert "would give back" in memory["allocators"][0]["advice"][0]


@each_allocator
def test_slabs_that_a_few_blocks_pin(name):
    memory = ask(state(name, "sparse"), "memory")
    worst = memory["size_classes"][0]
    assert worst["size"] == 128 and worst["pinned"] == pytest.approx(12.8e6, rel=0.05)
    assert any("128 bytes" in sentence for sentence in memory["advice"])


@pytest.mark.parametrize("name,env", [
    ("jemalloc", preload("jemalloc", MALLOC_CONF="prof:true,lg_prof_sample:14")),
    ("tcmalloc", {"LD_PRELOAD": "libtcmalloc.so.4", "TCMALLOC_SAMPLE_PARAMETER": "16384"})])
def test_sites_from_the_allocators_profiler(name, env):
    core = core_of([program(), "sampled"], env=env)
    answer = ask(core, "sites /depth 1")
    much, little = answer["sites"][:2]
    assert (answer["profiler"], much["name"], little["name"], much["age_us"]) == (name, "keep_much", "keep_little", None)
    assert 2 < much["requested"] / little["requested"] < 4.5
    assert ask(core, "count leaked")["count"] == 0


@each_allocator
def test_the_recorder(name):
    core = core_of([program(), "sampled"], env={"LD_PRELOAD": f"{RECORDER} {LIBRARIES[name]}"})
    sites = ask(core, "sites /depth 1")["sites"]
    assert [(site["name"], site["requested"]) for site in sites[:2]] == [("keep_much", 12000000), ("keep_little", 4000000)]


@each_allocator
def test_the_gate_at_exit(name):
    for command, status in ((["true"], 0), ([build("planted/plain.c", "-Dpause=getpid")], 1)):
        run("--check", "--run", "--", "env", f"LD_PRELOAD={LIBRARIES[name]}", *command, status=status)


@each_allocator
@pytest.mark.unsanitized
def test_a_program_at_a_fixed_address_that_takes_the_address_of_malloc(name):
    script = "import json, time; kept = [json.dumps([i] * i) for i in range(500)]; print('ready', flush=True); time.sleep(99)"
    assert ask(core_of(["/usr/bin/python3", "-c", script], env=preload(name)), "count leaked")["count"] == 0


def test_redis(tmp_path):
    """Its server is this program under another name. It listens on a socket in its own folder only."""
    need_program("redis-check-rdb")
    script = (f"(exec -a redis-server {shutil.which('redis-check-rdb')} --port 0 --unixsocket socket --logfile log --save '') & "
              "until [ -S socket ]; do kill -0 $! || exit; sleep 0.02; done; echo ready $!; read; kill $!; wait")
    with running(["bash", "-c", script], tmp_path) as shell, socket.socket(socket.AF_UNIX) as client:
        pid, _ = await_ready(shell)
        try:
            client.connect(str(tmp_path / "socket"))
            client.sendall(b"eval \"for i = 1, 30000 do redis.call('set', i, string.rep('v', 1000)) end\" 0\r\ninfo memory\r\n")
            told = next(int(line[12:]) for line in client.makefile() if line.startswith("used_memory:"))
            run("--pid", pid, "--save-core", tmp_path / "core", "--count", "used")
        finally:
            shell.communicate("\n")
    assert ask(tmp_path / "core", "count used")["bytes"] == pytest.approx(told, rel=0.02)


@pytest.mark.parametrize("name", ["tcmalloc", "mimalloc"])
def test_a_link_left_in_a_fresh_block_is_weak_and_a_real_list_is_not(name):
    core = core_of([build("verdicts/unwritten.c", "-O1", "-fno-builtin", "-w", "-Wl,-z,now")], env=preload(name))
    assert addresses(core, "doubtful") == {int((core.parent / "output").read_text(), 16)}
