"""Cores of the programs in tests/corefiles/planted, and their right answers."""
import bisect
import json
import os
import platform
from pathlib import Path

from .heapcore import need, need_program, run
from .programs import SOURCES, build, core_of

FLAGS = ("-O1", "-fno-builtin", "-fno-optimize-sibling-calls", "-Wl,-z,now", "-ldl")
TARGETS = {"host": (), "static": ("-static", "-s"), "i386": ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")}


def release_flags(releases, name):
    """Links against the oldest of the unpacked glibc releases, so that the program runs on the named one."""
    oldest = min(Path(releases).glob("2.*"))
    libc = next(path.parent for folder in ("lib64", "lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu")
                for path in (Path(releases) / name / folder).glob("libc.so.6"))
    return (f"--sysroot={oldest}", f"-B{oldest}/usr/lib64", f"-L{oldest}/usr/lib64", f"-L{oldest}/lib64",
            f"-Wl,--dynamic-linker={libc}/ld-linux-x86-64.so.2,-rpath={libc},--disable-new-dtags")


# A folder of unpacked releases, each named by its number, adds them to the long tests.
RELEASES = {path.name: release_flags(path.parent, path.name)
            for path in sorted(Path(os.environ.get("HEAPCORE_TEST_GLIBCS", os.devnull)).glob("2.*"))}


def build_for(target, source, *more):
    if target == "aarch64":
        need_program("aarch64-linux-gnu-gcc")
        need_program("qemu-aarch64")
        return build(source, *more, *FLAGS, compiler="aarch64-linux-gnu-gcc")
    need(target != "i386" or platform.machine() == "x86_64", "an x86 processor")
    return build(source, *more, *FLAGS, *{**TARGETS, **RELEASES}[target])


def planter(target="host", *flags):
    scenarios = [SOURCES / "planted" / name for name in ("heaps.c", "stacks.c", "odd.c")]
    return build_for(target, "planted/plant.c", *scenarios, *flags)


def planted(scenario, target="host", writer="kernel", seed=1, **options):
    return core_of([planter(target), scenario, seed], "qemu" if target == "aarch64" else writer, **options)


def read_manifest(text):
    """Maps each block's address to its state and size."""
    rows = [line.split() for line in text.splitlines()]
    return {int(address, 16) ^ (mask := 16 ** len(size) - 1): (state, int(size, 16) ^ mask)
            for state, address, size in rows}


def manifest_of(core):
    return read_manifest((Path(core).parent / "manifest").read_text())


def in_state(manifest, states):
    return {address for address, (state, _) in manifest.items() if state in states}


def assert_exact(core, manifest=None, *options):
    """Holds the answers against the manifest. Returns the notes."""
    manifest = manifest_of(core) if manifest is None else manifest
    done = run("--json", *options, "-c", "list used", "-c", "enumerate leaked", "-c", "enumerate unreferenced", core)
    assert not done.stderr
    listed, *sets = map(json.loads, done.stdout.splitlines())
    used = {int(row["address"], 16): row["size"] for row in listed["allocations"]}
    leaked, unreferenced = ({int(address, 16) for address in answer["addresses"]} for answer in sets)
    starts = sorted(used)

    def inside_used(address):
        index = bisect.bisect_right(starts, address)
        return index and address < starts[index - 1] + used[starts[index - 1]]

    # mimalloc aligns by returning a pointer into a larger block, and keeps no note of that.
    if any(row["allocator"] == "mimalloc" for row in listed["allocations"]):
        ends = {start + size: start for start, size in used.items()}
        manifest = {(start := a if state == "F" else ends.get(a + size, a)): (state, a + size - start)
                    for a, (state, size) in manifest.items()}
    lost, open_question = in_state(manifest, "LU"), in_state(manifest, "E")
    faults = {
        "missed or of the wrong size": {a for a in in_state(manifest, "ALUE") if used.get(a) != manifest[a][1]},
        "freed but called used": set(filter(inside_used, in_state(manifest, "F"))),
        "false leaks": leaked - lost - open_question,
        "missed leaks": lost - leaked,
        "wrongly (un)referenced": (unreferenced ^ in_state(manifest, "U")) & leaked & lost,
    }
    # Below 4 GiB, a constant or some text can look like a pointer.
    if min(lost, default=0) < 1 << 32 and len(faults["missed leaks"]) <= max(6, len(lost) // 50):
        del faults["missed leaks"]
    wrong = [f"{len(found)} {kind}, as {min(found):x}" for kind, found in faults.items() if found]
    assert not wrong, f"{core}: {wrong}"
    return sets[-1]["notes"]
