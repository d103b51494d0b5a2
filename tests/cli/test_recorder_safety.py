"""Programs that are hard on the recorder: it lets them run, stays within its memory, and tells no lies about them."""
import json
import platform
import re
from pathlib import Path

import pytest

from support.heapcore import ask, need, run
from support.programs import await_ready, core_of, running
from support.recorder import LIBRARY, functions, outcome, preload, program, recorded_core

pytestmark = pytest.mark.unsanitized
BOTH_MODES = pytest.mark.parametrize("sample", ["off", "64"])


def on_x86_64(name, *flags):
    need(platform.machine() == "x86_64", "an x86-64 processor")
    return program(name, "-Wl,-z,now", *flags)


def assert_runs(command, **settings):
    for env in {}, preload(**settings):
        status, output, errors = outcome(command, env)
        assert (status, output.split()[:1], errors) == (0, ["ready"], ""), env


def sites_under(answer, function):
    return [site for site in answer["sites"] if function in functions(site)]


def allocated_under(answer, function):
    return sum(site["allocated"]["count"] for site in sites_under(answer, function))


def recorder_notes(answer):
    return [note for note in answer["notes"] if "recorder" in note]


@BOTH_MODES
@pytest.mark.parametrize("case", ["bare", "false", "far", "misaligned", "neighbour", "context", "signal_stack"])
def test_it_survives_odd_stacks(case, sample):
    assert_runs([on_x86_64("odd_stacks.c"), case], sample=sample)


def test_a_coroutine_is_unwound_to_its_base():
    answer = ask(recorded_core(on_x86_64("odd_stacks.c"), "false"), "sites")
    for function in "allocate_realigned", "allocate_by_signal", "in_coroutine":
        assert allocated_under(answer, function) == 100, function


def test_a_handler_on_its_own_stack_is_unwound_to_main():
    [site] = sites_under(ask(recorded_core(on_x86_64("odd_stacks.c"), "signal_stack"), "sites"), "in_handler")
    assert site["allocated"]["count"] == 100 and "main" in functions(site)


@BOTH_MODES
def test_it_needs_about_a_kilobyte_of_stack(sample):
    status, output, _ = outcome([on_x86_64("odd_stacks.c"), "measure"], preload(sample=sample))
    assert status == 0 and int(output.split()[0]) < 1024 + 192  # the rest is for the program's own frames


@BOTH_MODES
@pytest.mark.parametrize("stack", [[], ["coroutine"]], ids=["own", "coroutine"])
@pytest.mark.parametrize("how", ["strict", "no_memory", "some_memory", "threads", "no_counter"])
def test_it_survives_a_sandbox(how, stack, sample):
    assert_runs([on_x86_64("sandboxed.c"), how, 20000, *stack], sample=sample)


def test_it_survives_an_inherited_filter():
    assert_runs([on_x86_64("sandboxed.c"), "exec", on_x86_64("odd_stacks.c"), "misaligned"])
    assert_runs([on_x86_64("sandboxed.c"), "exec", program("wanderer.c"), 50000])


def test_stacks_are_whole_in_strict_mode():
    answer = ask(recorded_core(on_x86_64("sandboxed.c"), "strict", 20000), "sites")
    [site] = sites_under(answer, "under_pages")
    assert site["count"] == 20000 and "main" in functions(site) and not recorder_notes(answer)


def test_threads_know_their_stacks_without_a_system_call():
    [site] = sites_under(ask(recorded_core(on_x86_64("sandboxed.c"), "threads", 1), "sites"), "churn")
    assert site["allocated"]["count"] == 15000 and functions(site)[:2] == ["churn", "in_thread"]


def test_a_known_stack_in_a_coroutine_needs_no_system_call():
    answer = ask(recorded_core(on_x86_64("sandboxed.c"), "strict_later", 1000, "coroutine"), "sites")
    assert allocated_under(answer, "work_and_end") == 1000


def test_calls_that_fail_to_confine_change_nothing():
    [site] = sites_under(ask(recorded_core(on_x86_64("sandboxed.c"), "fail", 100, "coroutine"), "sites"), "under_pages")
    assert "work_and_end" in functions(site)


@pytest.mark.parametrize("how, is_complete", [("some_memory", True), ("no_memory", False)])
def test_past_its_reserve_it_maps_memory_only_if_the_filter_allows(how, is_complete, tmp_path):
    blocks = 1500000
    with running([on_x86_64("sandboxed.c"), how, blocks], tmp_path, preload()) as process:
        await_ready(process)
        answer = json.loads(run("--json", "--pid", process.pid, "--sites").stdout)
    [site] = sites_under(answer, "under_pages")
    assert (site["count"] == blocks) == is_complete and site["count"] > blocks / 3
    assert any("missed" in note for note in recorder_notes(answer)) != is_complete


def test_memory_is_bounded_where_stacks_never_repeat(tmp_path):
    with running([program("wanderer.c"), 200000], tmp_path, preload()) as process:
        await_ready(process)
        status = Path(f"/proc/{process.pid}/status").read_text()
    assert int(re.search(r"RssAnon:\s*(\d+) kB", status)[1]) << 10 < (32 + 4) << 20


def test_past_the_limit_stacks_are_short_and_the_answer_says_so():
    answer = ask(recorded_core(program("wanderer.c"), 5000, stack_memory="512K"), "sites")
    [site] = sites_under(answer, "keep_late")
    assert (site["count"], functions(site)) == (100, ["keep_late"] * 8)
    [note] = recorder_notes(answer)
    assert "only the innermost frames;" in note and "HEAPCORE_RECORD_STACK_MEMORY" in note
    assert 4000 < int(re.search(r"recorded ([\d,]+) ", note)[1].replace(",", "")) < 5100


def test_blocks_for_which_not_even_a_short_stack_fits_are_counted():
    command = ["/usr/bin/python3", "-c", "import sqlite3; print('ready', flush=True); input()"]
    answer = ask(recorded_core(*command, stack_memory="64K"), "sites")
    [note] = recorder_notes(answer)
    assert "with none" in note and answer["unrecorded"]["count"] > 1


def test_below_the_limit_stacks_are_whole():
    answer = ask(recorded_core(program("wanderer.c"), 5000), "sites")
    assert "main" in functions(sites_under(answer, "keep_late")[0]) and not recorder_notes(answer)


def bypassing(way):
    return [program("bypass.c"), way, program("bypass.c", "-shared", "-fPIC", "-DPLUGIN")]


def live_under(answer, function):
    return sum(site["count"] for site in sites_under(answer, function))


@pytest.mark.parametrize("way", ["deepbind", "handle", "unseen_free"])
def test_a_block_never_gets_the_stack_of_the_last_at_its_address(way):
    answer = ask(recorded_core(*bypassing(way)), "sites")
    assert (live_under(answer, "first_owner"), live_under(answer, "second_owner")) == (0, 3000)
    assert not recorder_notes(answer)


def test_nor_does_a_block_that_was_not_sampled():
    answer = ask(recorded_core(*bypassing("deepbind"), sample=4096), "sites")
    assert live_under(answer, "first_owner") == 0 < live_under(answer, "second_owner")


def test_it_says_when_it_can_be_bypassed():
    env = {**preload(), "LD_PRELOAD": f"{LIBRARY}:{program('second_wrapper.c', '-shared', '-fPIC')}"}
    [note] = recorder_notes(ask(core_of(bypassing("deepbind"), env=env), "sites"))
    assert "RTLD_DEEPBIND" in note
