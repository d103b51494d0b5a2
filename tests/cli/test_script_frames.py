"""Under Python and Ruby, a site begins with the script's line."""
import json
import platform
import re
import shutil
from pathlib import Path

import pytest

from support.heapcore import ask, need, need_program, run, text
from support.programs import SOURCES, core_of, phase_cores
from support.recorder import functions, line_of, outcome, preload, program, recorded_core

pytestmark = pytest.mark.sanitized_in_full
PYTHON, RUBY = "/usr/bin/python3", "ruby"
BOTH = pytest.mark.parametrize("interpreter, suffix", [(PYTHON, "py"), (RUBY, "rb")], ids=["python", "ruby"])
METHODS = {11000: "stock", 12000: "produce", 13000: "größe_名前", 14000: "one_thread", 15000: "other_thread",
           16500: "through_library", 17000: "__del__"}
WITHOUT_LOCK = {14000, 15000}
# Under an inherited filter, the recorder does not ask the kernel to copy Ruby's objects.
IS_CONFINED = "\nSeccomp:\t0" not in Path("/proc/self/status").read_text()


def lines_core(interpreter, suffix, *arguments, **settings):
    need_program(interpreter)
    script = SOURCES / f"recorder/lines.{suffix}"
    # The script's date keeps cached cores from going stale.
    return core_of([interpreter, script, *arguments],
                   env={**preload(**settings), "PYTHONMALLOC": "malloc", "WRITTEN": str(script.stat().st_mtime)})


def sites_of_size(answer, size):
    return [site for site in answer["sites"] if site["count"] and site["frames"][0]["language"] != "native"
            and 0 <= site["requested"] / site["count"] - size < 100]


def place(site):
    frame = site["frames"][0]
    return Path(frame["file"]).name, frame["line"]


def assert_lines_are_right(core, suffix, is_confined=IS_CONFINED):
    answer = ask(core, "sites used /minsize 0n11000 /maxsize 0n18200")
    source = (SOURCES / f"recorder/lines.{suffix}").read_text().splitlines()
    marked = {int(mark[1]): 1 + number for number, line in enumerate(source) if (mark := re.search(r"# (\d+)$", line))}
    assert len(marked) >= 6
    for size, line in marked.items():
        sites = sites_of_size(answer, size)
        is_excused = suffix == "rb" and size in WITHOUT_LOCK and is_confined and "given up Ruby's lock" in str(answer["notes"])
        assert sum(site["count"] for site in sites) == 50 or is_excused, size
        for site in sites:
            frame = site["frames"][0]
            assert place(site) == (f"lines.{suffix}", line) and frame["function"].endswith(METHODS[size])
            assert (frame["language"], frame["module"]) == ({"py": "python", "rb": "ruby"}[suffix], None)
    assert sorted((*place(site), site["count"]) for site in sites_of_size(answer, 18000)) == [
        (f"made_{file}.{suffix}", line, 1) for file in range(10) for line in range(1, 6)]


@BOTH
def test_each_block_has_its_line(interpreter, suffix):
    assert_lines_are_right(lines_core(interpreter, suffix), suffix)


@BOTH
@pytest.mark.full
def test_a_child_has_lines_too(interpreter, suffix):
    assert_lines_are_right(lines_core(interpreter, suffix, "fork"), suffix)


@pytest.mark.unsanitized
def test_under_an_inherited_filter_a_ruby_thread_without_the_lock_gets_no_wrong_line():
    need(platform.machine() == "x86_64", "an x86-64 processor")
    need_program(RUBY)
    command = [program("sandboxed.c", "-Wl,-z,now"), "exec-without-copying", shutil.which(RUBY),
               SOURCES / "recorder/lines.rb"]
    core = core_of(command, env=preload())
    assert_lines_are_right(core, "rb", is_confined=True)
    assert "given up Ruby's lock" in text(core, "sites")


@BOTH
def test_libraries_and_the_interpreter_are_folded(interpreter, suffix):
    core = lines_core(interpreter, suffix)
    [site] = sites_of_size(ask(core, "sites used /minsize 0n16500 /maxsize 0n16600"), 16500)
    assert site["via"] in ("copy", "random_bytes") and "main" in functions(site)
    assert (site["inner_frames"][0]["language"], site["inner_frames"][-1]["function"]) == ("native", site["via"])
    query = f"sites allocation {site['example']}"
    assert ask(core, f"{query} /inner")["sites"][0]["frames"][0]["file"].endswith(("copy.py", "securerandom.rb"))
    assert {frame["language"] for frame in ask(core, f"{query} /native")["sites"][0]["frames"]} == {"native"}
    assert ask(core, "count used /minsize 0n11000 /function größe")["count"] == 50


@pytest.mark.unsanitized
def test_a_stack_that_goes_on_allocating_gets_its_frames_after_others_used_up_the_limit():
    answer = ask(lines_core(PYTHON, "py", "crowd", stack_memory="1M"), "sites used /minsize 0n11000 /maxsize 0n11100")
    site = sites_of_size(answer, 11000)[0]
    assert functions(site) == ["Shop.stock", "main", "<module>"] and 44 <= site["count"] < 50
    assert "reached its limit" in " ".join(answer["notes"])


def test_other_commands_show_the_line(tmp_path):
    core = lines_core(PYTHON, "py")
    where = f"one_thread at lines.py:{line_of('recorder/lines.py', '# 14000')}"
    leaks = run("--check", core, status=1).stdout
    assert f"allocated in {where}" in leaks and "one_thread (lines.py)" in leaks
    for rule in "one_thread (lines.py)", "^one_thread$", "recorder/lines.py":
        (tmp_path / "rules").write_text(f"leak:{rule}\n")
        assert where not in run("--check", "--suppress", tmp_path / "rules", core, status=(0, 1)).stdout
    assert "Shop.stock (lines.py)" in text(core, "summarize used /minsize 0n11000 /maxsize 0n11100")


@pytest.mark.unsanitized
@pytest.mark.parametrize("options, count", [([], 50), (["--keep-environment"], 0)], ids=str)
def test_run_has_small_python_objects_recorded(options, count):
    script = "import os\nkept = [b'x' * (100 + n % 2) for n in range(50)]\nos._exit(0)"
    output = run("--json", "-c", "sites used /minsize 0n120 /maxsize 0n160", "--record", *options, "--run", "--",
                 PYTHON, "-S", "-c", script).stdout
    sites = [site for site in json.loads(output)["sites"] if site["frames"][0]["file"] == "<string>"]
    assert sum(site["count"] for site in sites if site["frames"][0]["line"] == 2 and site["requested"] > 6000) == count


@BOTH
@pytest.mark.unsanitized
@pytest.mark.parametrize("settings", [{}, pytest.param({"sample": "256", "stack_memory": "64K"}, marks=pytest.mark.full)], ids=str)
def test_threads_collection_fork_and_shutdown_are_unharmed(interpreter, suffix, settings):
    need_program(interpreter)
    environment = {**preload(**settings), "PYTHONMALLOC": "malloc"}
    assert outcome([interpreter, SOURCES / f"recorder/rough.{suffix}"], environment) == (
        0, {"py": "6\n", "rb": "1000\n"}[suffix], "")


@pytest.mark.parametrize("flags, note", [
    (["-DMINOR=11"], "no recorded block was allocated under a running Python script"),
    (["-DMINOR=1", "-DRUBY"], "no recorded block was allocated under a running Ruby script"),
    (["-DMINOR=99"], "does not know the layout of this Python 3.99"),
    (["-DMINOR=99", "-DRUBY"], "does not know the layout of this Ruby 3.99")], ids=str)
def test_an_unknown_or_half_started_interpreter_gives_native_frames(flags, note):
    answer = ask(recorded_core(program("false_interpreter.c", "-rdynamic", *flags)), "sites")
    assert sum(site["count"] for site in answer["sites"] if site["name"] == "allocate") == 300
    assert note in " ".join(answer["notes"])


def first_site(script, command, phases, *arguments):
    need_program(RUBY)
    return ask(phase_cores([RUBY, SOURCES / script, *arguments], phases, preload())[-1], f"{command} /limit 1")["sites"][0]


@pytest.mark.unsanitized
@pytest.mark.full
def test_iseq_growth():
    site = first_site("workloads/iseq_growth.rb", "sites /depth 1", 3, 500)
    assert site["frames"][0]["language"] == "native"  # a depth brings the folded frames along
    assert place({"frames": site["frames"][-1:]}) == ("iseq_growth.rb", line_of("workloads/iseq_growth.rb", "Templates.module_eval"))
    assert site["verdict"].endswith("growing")


@pytest.mark.unsanitized
@pytest.mark.full
def test_fiddle_leak():
    site = first_site("workloads/fiddle_leak.rb", "sites", 2)
    assert (site["allocated"]["count"], site["freed"]["count"], site["requested"]) == (100000, 50000, 51200000)
    assert place(site) == ("fiddle_leak.rb", line_of("workloads/fiddle_leak.rb", "Fiddle.malloc("))
    assert site["via"] == "fiddle.so"


@pytest.mark.unsanitized
def test_an_interpreter_that_is_loaded_later_and_ended():
    need_program(RUBY)
    library = outcome([RUBY, "-e", "print RbConfig::CONFIG['LIBRUBY_SONAME']"], {})[1]
    sites = ask(recorded_core(program("embedder.c"), library), "sites", status=(0, 3))["sites"]
    [frame] = [site["frames"][0] for site in sites if site["allocated"]["bytes"] > 6e6 and site["frames"][0]["language"] == "ruby"]
    assert frame["line"] == 2
    assert [site["name"] for site in sites if site["requested"] == 21000] == ["allocate_afterwards"]
