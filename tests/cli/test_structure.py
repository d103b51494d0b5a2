"""Holds the includes to the order of folders in the architecture page."""
import re

import pytest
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
