"""Fills FOLDER/{core,commands,containers,code,allocators,scripts} with first inputs, made from real cores."""
import base64
import gzip
import lzma
import random
import resource
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from support.programs import SOURCES, build, core_of, crash_core  # noqa: E402

SMALL_HEAP = {"MALLOC_TOP_PAD_": "0", "MALLOC_MMAP_THRESHOLD_": "5000"}
SLAB_CORES = ["jemalloc-5.2.1-bullseye", "jemalloc-5.3.1", "tcmalloc-2.18.1", "mimalloc-2.0.9-secure", "mimalloc-3.6.0-sid"]
INTERPRETERS = [["/usr/bin/python3", "-S", SOURCES / "python/growing.py", "garbage"],
                ["ruby", "--disable-gems", "-e", "KEPT = {a: [1.5, \"text\" * 50]}; puts :ready; STDOUT.flush; STDIN.read"]]
SCRIPTS = """\
count used /minsize 0n100 /maxsize 4K
list leaked /limit 3
enumerate free /size 18
summarize used /sortby bytes
show allocation {address}
describe incoming {address}
explain {address}
list outgoing {address} /minoutgoing %VectorBody=1
describe used %LongString /extend %LongString@0<-=>Label
list chain {address} 8
count retained {address}
dump {address} 40 /showAscii true
list arenas
describe pointers {address}
help 'count' # "a comment"
leaks /limit 2
top
memory
overview
corruption
check
"""


def write_all(folder, inputs):
    folder.mkdir(parents=True, exist_ok=True)
    for index, data in enumerate(inputs):
        (folder / f"seed-{index}").write_bytes(data)


def packed(data):
    def by(*command):
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    zipped = gzip.compress(data, mtime=0)
    report = b"ProblemType: Crash\nCoreDump: base64\n %s\n %s\nSignal: 6\n" % (
        base64.b64encode(zipped[:10]), base64.b64encode(zipped[10:]))
    return [zipped, zipped + zipped, lzma.compress(data), by("zstd"), by("lz4"), by("lz4", "-l"), report]


def main(folder, heapcore):
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    history = "length=120 fill=258 plant".split()
    cores = [crash_core([build("damage/bugs.c", *flags), *history, *more], SMALL_HEAP) for flags, more in [
        ([], ["length=0", "state=cached", "twice"]), ([], ["thread", *history]), (["-m32"], [])]]
    cores.append(core_of([build("damage/shapes.cpp")], env=SMALL_HEAP))
    write_all(folder / "core", [core.read_bytes() for core in cores])
    write_all(folder / "containers", packed(cores[0].read_bytes()[:2048]))
    write_all(folder / "code", [
        build("origins/makers.c", "-O2", "-s", "-shared", "-fPIC", "-Wl,-z,noseparate-code,-z,max-page-size=4096", *flags,
              compiler=compiler).read_bytes()
        for compiler, flags in [("gcc", []), ("gcc", ["-m32"]), ("aarch64-linux-gnu-gcc", [])]])
    write_all(folder / "allocators", [bytes([index, index]) + bytes(range(index, index + 80)) for index in range(len(SLAB_CORES))])
    for name in SLAB_CORES:
        subprocess.run(["zstd", "-qdf", "--sparse", SOURCES / f"stored/allocators/{name}.core.zst", "-o", folder / f"{name}.slabs"], check=True)
    recorder = Path(heapcore).with_name("libheapcore-record.so")
    recording = {"LD_PRELOAD": str(recorder), "BUILT": str(recorder.stat().st_mtime), "HEAPCORE_RECORD_DEPTH": "3"}
    interpreted = [*map(core_of, INTERPRETERS), core_of(INTERPRETERS[0], env=recording)]
    write_all(folder / "scripts.cores", [core.read_bytes() for core in interpreted])
    write_all(folder / "scripts", [bytes([index // 12, index]) + random.Random(index).randbytes(32)
                                   for index in range(12 * len(interpreted))])
    (folder / "commands.core").write_bytes(cores[-1].read_bytes())
    address = subprocess.check_output([heapcore, "-c", "enumerate used", cores[-1]], text=True).split()[20]
    scripts = SCRIPTS.format(address=address)
    write_all(folder / "commands", [line.encode() for line in scripts.splitlines()])
    manual = subprocess.check_output([heapcore, "-c", "help", "-c", "help count", "-c", "help sets",
                                      "-c", "help switches"], text=True)
    words = {word.strip(".,;:") for word in (manual + scripts).split() if word.isascii()}
    (folder / "commands.dict").write_text("".join(
        f'" {word} "\n' for word in sorted(words) if word and not set(word) & set('"\\')))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
