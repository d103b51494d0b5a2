"""Programs that die of one bug each, and what AddressSanitizer says of the same bug."""
import re
import subprocess

from .heapcore import ask
from .programs import ENV, SOURCES, build, cached, crash_core

STYLES = {"O0": ("-O0", "-g"), "O2": ("-O2", "-g"), "O0-stripped": ("-O0", "-s"), "O2-stripped": ("-O2", "-s")}
# Which of heapcore's kinds agree with each of AddressSanitizer's.
KINDS = {"heap-use-after-free": {"use after free", "write after free", "double free", "wild pointer"},
         "double-free": {"double free"}, "bad-free": {"invalid free"},
         "heap-buffer-overflow": {"overflow", "off-by-one", "underflow", "invalid free"}}


def cases_of(source):
    return re.findall(r"CASE\((\w+)\)", (SOURCES / source).read_text())


def blocks_in(output):
    return [(tag, int(address, 16)) for tag, address in re.findall(r"^block (\S+) (0x\w+)$", output, re.MULTILINE)]


def truth(source, case, *libraries):
    """AddressSanitizer's kind of error, and the tag of the block that it names; each None where it has none."""
    program = build(source, "-w", "-O1", "-fsanitize=address", *libraries)
    options = "symbolize=0:detect_leaks=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0"

    def make(folder):
        with open(folder / "report", "w") as report:
            subprocess.run([program, case], stdout=report, stderr=report, env={**ENV, "ASAN_OPTIONS": options}, check=False)

    report = (cached("asan", (str(program), case), make) / "report").read_text()
    kind = re.search(r"SUMMARY: AddressSanitizer: ([\w-]+)", report)
    region = re.search(r"-byte region \[(0x\w+),", report)
    tags = [tag for tag, address in blocks_in(report) if region and address == int(region[1], 16)]
    return kind and kind[1], tags[-1] if tags else None


def died(program, case, env=None):
    """The core, and the address of each tag."""
    core = crash_core([program, case], env)
    return core, dict(blocks_in((core.parent / "output").read_text()))


def grade(source, case, core, blocks, *libraries):
    """"right", "none" or "wrong", and heapcore's answer."""
    kind, tag = truth(source, case, *libraries)
    crash = ask(core, "crash", status=(0, 3))["crash"]
    named = crash["block"] and int(crash["block"], 16)
    if not named:
        return "none" if tag else "right", crash
    return "right" if tag and named == blocks[tag] and crash["kind"] in KINDS[kind] else "wrong", crash
