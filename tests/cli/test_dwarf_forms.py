"""Rarer forms of debug information give the names, or a true note."""
import shutil
import subprocess

import pytest
from support.heapcore import ask, need_program, text
from support.programs import build, core_of, SOURCES

NAMES = {"std::vector<app::Job*>": 1, "std::vector<double*>": 1, "app::Job": 51, "app::Ring<app::Job, 4>": 1,
         "std::map<int, long> node": 50}


def names(core):
    counts = {group["type"]: group["count"] for group in ask(core, "summarize used")["groups"]}
    return {name: counts.get(name) for name in NAMES}


def test_template_names_without_their_arguments():
    need_program("clang++")
    assert names(core_of([build("typed/forms.cpp", "-g", "-gsimple-template-names", compiler="clang++")])) == NAMES


def test_a_supplementary_file_is_said_to_be_unreadable(tmp_path):
    need_program("dwz")
    for name in ("one", "two"):
        shutil.copy(build("typed/forms.cpp", "-gdwarf-5"), tmp_path / name)
    shared = tmp_path / "shared.sup"
    subprocess.run(["dwz", "--dwarf-5", "-m", shared, "one", "two"], cwd=tmp_path, check=True)
    core = core_of([tmp_path / "one"])
    assert "cannot read a supplementary file" in " ".join(text(core, "top").split())


@pytest.mark.parametrize("compiler, flags", [
    ("clang++", ["-gsplit-dwarf=single"]),
    pytest.param("g++", ["-gsplit-dwarf", "-fdebug-types-section"], marks=pytest.mark.full),
])
def test_a_split_file_that_is_there_is_not_called_missing(compiler, flags, tmp_path):
    need_program(compiler)
    subprocess.run([compiler, "-g", *flags, "-c", SOURCES / "typed/forms.cpp"], cwd=tmp_path, check=True)
    subprocess.run([compiler, "forms.o", "-o", "forms"], cwd=tmp_path, check=True)
    core = core_of([tmp_path / "forms"])
    assert names(core) == NAMES or "in a form that this libdw cannot read" in " ".join(text(core, "top").split())
