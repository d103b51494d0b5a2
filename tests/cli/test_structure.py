"""Holds the includes to the order of folders in the architecture page."""
import graphlib
import re
import subprocess

import pytest
from support.heapcore import BINARY, need
from support.programs import ROOT

pytestmark = pytest.mark.unsanitized
FOLDERS = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def test_the_page_has_every_folder():
    assert set(FOLDERS) == {path.name for place in ("src", "include/heapcore") for path in (ROOT / place).iterdir()}


def test_includes_run_one_way():
    for place, folder in enumerate(FOLDERS):
        for path in [*(ROOT / "src" / folder).rglob("*.[ch]"), *(ROOT / "include/heapcore" / folder).glob("*.h")]:
            text = path.read_text()
            assert set(re.findall(r"#include <heapcore/(\w+)/", text)) <= set(FOLDERS[:place + 1]), path
            assert set(re.findall(r'#include "(\w+)/', text)) <= {folder}, f"{path} includes another folder's private header"


def test_no_files_call_each_other_in_a_circle():
    """A call through a table of functions, as to an allocator, does not count."""
    objects = {path for path in (BINARY.parent / "CMakeFiles").glob("*.dir/src/**/*.o")
               if (ROOT / str(path).split(".dir/")[1].removesuffix(".o")).exists()}
    need(objects, "the object files beside the program")
    defined_in, uses = {}, {}
    for line in subprocess.check_output(["nm", "-Ag", *objects], text=True).splitlines():
        file, (kind, symbol) = line.split(":")[0].split(".dir/")[1], line.split()[-2:]
        if kind == "T":
            defined_in[symbol] = file
        elif kind == "U":
            uses.setdefault(file, []).append(symbol)
    calls = {file: {defined_in[symbol] for symbol in symbols if symbol.startswith("hc_") and symbol in defined_in}
             for file, symbols in uses.items()}
    assert len(list(graphlib.TopologicalSorter(calls).static_order())) > 100
