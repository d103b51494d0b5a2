"""Properties that hold after any history of calls to malloc."""
import pytest

from support.heapcore import ask
from support.programs import build, crash_core

TUNABLES = ["", "glibc.malloc.tcache_count=0", "glibc.malloc.mxfast=0", "glibc.malloc.arena_max=2"]
SEEDS = [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 12)) for seed in range(120)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_history(seed):
    word, threads = 4 if seed % 3 == 2 else 8, seed // 3 % 4
    program = build("damage/history.c", *["-m32"] * (word == 4))
    core = crash_core([program, seed, 500 + 997 * (seed % 7), threads], {"GLIBC_TUNABLES": TUNABLES[seed % 4]})
    planted = {int(address, 16): int(size, 16)
               for address, size in map(str.split, (core.parent / "output").read_text().splitlines())}
    chunks = {int(each["address"], 16): each for each in ask(core, "list allocations")["allocations"]}
    used = {address: each["size"] for address, each in chunks.items() if each["used"]}

    assert planted.items() <= used.items()
    assert len(used) - len(planted) <= 1 + 2 * threads  # glibc's: a cache and a TLS vector a thread
    assert ask(core, "corruption", "--no-binaries")["findings"] == []

    # Each chunk has one word of header, and each heap a few at its ends, or the arena's state.
    heaps = [(int(each["start"], 16), int(each["end"], 16))
             for each in ask(core, "list writable")["ranges"] if each["kind"] == "arena"]
    overhead = 0
    for start, end in heaps:
        inside = sorted(address for address in chunks if start <= address < end)
        lead, tail = inside[0] - start, end - inside[-1] - chunks[inside[-1]]["size"]
        assert lead < 2400 and 0 <= tail <= 48
        overhead += lead + word * (len(inside) - 1) + tail
    arenas = ask(core, "memory")["arenas"]
    assert sum(arena["used"] + arena["free"] for arena in arenas) + overhead == sum(arena["size"] for arena in arenas)
    for arena in arenas:
        homes = [(start, end) for start, end in heaps if start <= int(arena["address"], 16) < end]
        assert arena["main"] != bool(homes)
        if homes and arena["size"] == homes[0][1] - homes[0][0]:
            own = [each for address, each in chunks.items() if homes[0][0] <= address < homes[0][1]]
            assert arena["used"] == sum(each["size"] for each in own if each["used"])
            assert arena["free"] == sum(each["size"] for each in own if not each["used"])
