"""--record --pid: the recorder in a process that is already running."""
import itertools
import json
import os
import platform
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.attach import (anonymous_bytes, attach_briefly, changed_code, is_recorded, live_sites, may_read_filters,
                            program, recording, refusal, tell, waiting)
from support.heapcore import ask, need, need_program, run
from support.live import I386, answer, await_sleep, await_that, field
from support.planted import RELEASES
from support.programs import await_ready, build, running
from support.recorder import preload

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
TABLES = 2 << 20  # the least that the recorder maps
LEAST_STEPS = 60  # of a first attachment


@pytest.fixture(autouse=True)
def on_x86_64():
    need(platform.machine() == "x86_64", "an x86-64 processor")


@pytest.fixture
def obedient(tmp_path):
    with waiting([program("obedient.c")], tmp_path) as started:
        yield started


def causes(leaks):
    """Each as the function that was recorded, the one that is likely, and the count."""
    return sorted(((cause["site"] or "").split(" ")[0], (cause["likely_site"] or "").split(" ")[0], cause["instances"])
                  for cause in leaks["causes"])


@pytest.mark.unsanitized
def test_growth_kinds(tmp_path):
    with waiting([build("workloads/growth_kinds.rs", "-O", "-g"), 1000, "--same-size"], tmp_path) as (process, pid):
        with recording(pid, "sites leaked", "leaks") as heapcore:
            assert answer(process).startswith("ready")
        sites, leaks = heapcore.answers
    assert list(live_sites(sites).items())[0] == ("growth_kinds::linear_leak", 1000)
    assert {("growth_kinds::linear_leak", "", 1000), ("", "growth_kinds::linear_leak", 1000)} <= set(causes(leaks))


@pytest.mark.unsanitized
@pytest.mark.parametrize("function", ["fgets", "getchar", "getc_unlocked", "getline", "fread", "scanf"])
def test_a_thread_that_waits_for_input_in_stdio_is_borrowed(function, tmp_path):
    with waiting([program("lines.c"), function], tmp_path) as (process, pid):
        with recording(pid, "sites") as heapcore:
            assert answer(process) == "ready\n"
        assert live_sites(heapcore.answers[0])["lose"] == 1 and changed_code(pid) == 0
        assert answer(process) == "ready\n"


def test_older_leaks_get_a_site_only_from_one_that_is_alike(obedient, tmp_path):
    process, pid = obedient
    tell(process, "lo")
    with recording(pid, "leaks", options=["--save-core", tmp_path / "core"]) as heapcore:
        tell(process, "l")
    assert causes(heapcore.answers[0]) == [("", "", 100), ("", "lose", 100), ("lose", "", 100)]
    shown = run("--leaks", "--sites", tmp_path / "core").stdout
    assert "by likeness, probably allocated in lose at obedient.c" in shown and "before the recording began" in shown
    assert "not found" not in shown
    assert "by likeness probably allocated in lose" in run("--check", tmp_path / "core", status=1).stdout
    run("--report", tmp_path / "page.html", tmp_path / "core")
    assert "(probably, by likeness)" in (tmp_path / "page.html").read_text()

    with recording(pid, "leaks") as heapcore:
        tell(process, "la")
    assert causes(heapcore.answers[0]) == [("", "", 100), ("", "", 200), ("lose", "", 100), ("lose_alike", "", 100)]


def test_the_process_is_left_as_it_was_and_can_be_attached_again(obedient):
    process, pid = obedient
    descriptors, before = os.listdir(f"/proc/{pid}/fd"), anonymous_bytes(pid)
    sizes = set()
    for letters, expected in ("k", {"keep": 100}), ("r", {"replace": 100}), ("", {}):
        with recording(pid, "sites") as heapcore:
            assert changed_code(pid) and anonymous_bytes(pid) > before + TABLES
            tell(process, letters)
        assert live_sites(heapcore.answers[0]) == expected
        assert (changed_code(pid), field(pid, "TracerPid"), int(field(pid, "SigBlk"), 16)) == (0, "0", 0)
        sizes.add(anonymous_bytes(pid))
    assert len(sizes) == 1 and sizes.pop() < before + TABLES / 16
    assert os.listdir(f"/proc/{pid}/fd") == descriptors and not is_recorded(pid)


@pytest.mark.unsanitized
@pytest.mark.parametrize("allocator", ["", *ALLOCATORS])
@pytest.mark.parametrize("source", ["obedient.c", "operators.cpp"])
def test_blocks_that_are_replaced_through_saved_pointers_or_operators(source, allocator, tmp_path):
    with waiting([program(source)], tmp_path, {"LD_PRELOAD": allocator}) as (process, pid):
        assert allocator.split(".")[0] in Path(f"/proc/{pid}/maps").read_text()
        with recording(pid, "sites") as heapcore:
            tell(process, "kr")
        assert changed_code(pid) == 0
        tell(process, "r")
    sites = {site["name"]: (site["count"], site["allocated"]["count"]) for site in heapcore.answers[0]["sites"]}
    assert sites == {"keep": (0, 100), "replace": (100, 100)}


@pytest.mark.unsanitized
def test_an_exception_passes_through_the_recorder(tmp_path):
    with waiting([program("operators.cpp")], tmp_path, {"LD_PRELOAD": ALLOCATORS[0]}) as (process, pid):
        with recording(pid, "sites") as heapcore:
            tell(process, "tk")
    assert live_sites(heapcore.answers[0]) == {"keep": 100}


@pytest.mark.unsanitized
@pytest.mark.parametrize("interpreter, code", [
    ("python3", "import os\nkept = []\nprint('ready', flush=True)\nwhile os.read(0, 1):\n"
                "    kept += [b'x' * (5000 + size) for size in range(100)]; print('done', flush=True)"),
    ("ruby", "$stdout.sync = true\nkept = []\nputs 'ready'\nwhile $stdin.read(1)\n"
             "  100.times { kept << 'x' * 5000 }; puts 'done'\nend")], ids=["python", "ruby"])
def test_sites_begin_at_the_line_of_a_script(interpreter, code, tmp_path):
    need_program(f"/usr/bin/{interpreter}")
    (tmp_path / "script").write_text(code)
    with waiting([f"/usr/bin/{interpreter}", "script"], tmp_path) as (process, pid):
        with recording(pid, "sites") as heapcore:
            tell(process, "x")
    site = heapcore.answers[0]["sites"][0]
    assert site["count"] >= 100 and (site["frames"][0]["language"], site["frames"][0]["line"]) == (interpreter.rstrip("3"), 5)


@pytest.mark.full
@pytest.mark.parametrize("release", [name for name in RELEASES if int(name.split(".")[1]) >= 17] or [None])
def test_each_release_of_glibc(release, tmp_path):
    need(release, "releases of glibc in HEAPCORE_TEST_GLIBCS")
    with waiting([program("obedient.c", *RELEASES[release])], tmp_path) as (process, pid):
        for _ in range(2):
            with recording(pid, "sites") as heapcore:
                tell(process, "krl")
            assert live_sites(heapcore.answers[0]) == {"replace": 100, "lose": 100}
    with running([program("busy.c", *RELEASES[release]), "state", "churn", "threads", "waits"], tmp_path) as process:
        pid = await_ready(process)[0]
        attach_briefly(pid)
        assert answer(process) == "sound\n"


def test_for_ends_the_wait_and_ctrl_c_shortens_it(obedient):
    _, pid = obedient
    done = run("--sites", "--record", "--pid", pid, "--for", "20ms")
    assert "for 20 ms" in done.stderr and "interrupted" not in done.stdout
    with recording(pid, "sites", options=["--for", "1h"]) as heapcore:
        pass
    assert any("interrupted after" in note for note in heapcore.answers[0]["notes"])


@pytest.mark.parametrize("words, message", [
    ("--for 5s core", "--record --pid PID --for"), ("--pid 1 --for 5s", "--record --pid PID --for"),
    ("--record --for 5s --run -- true", "--record --pid PID --for"), ("--record core", "--run or --pid"),
    ("--record --pid 1 --for 0", "above zero"), ("--record --pid 1 --for soon", "not 'soon'"),
    ("--record --pid 1 --every 5s", "do not go together")])
def test_wrong_options(words, message):
    assert message in run(*words.split(), status=2).stderr


@pytest.mark.unsanitized
def test_settings_are_those_of_heapcore(obedient):
    process, pid = obedient
    with recording(pid, "sites", env={"HEAPCORE_RECORD_SAMPLE": "4K", "HEAPCORE_RECORD_DEPTH": "deep"}) as heapcore:
        tell(process, "l")
    assert heapcore.answers[0]["sample_interval"] == 4096 and "HEAPCORE_RECORD_DEPTH is not" in heapcore.said[0]


@pytest.mark.unsanitized
def test_a_process_that_began_under_the_recorder_keeps_it(tmp_path):
    with waiting([program("obedient.c")], tmp_path, preload()) as (process, pid):
        tell(process, "l")
        shown = run("--sites", "--record", "--pid", pid).stdout
        assert "100 x lose" in shown and "from its start" in shown and is_recorded(pid) and changed_code(pid) == 0


@pytest.mark.unsanitized
def test_a_forked_child_records_nothing_until_it_is_attached(obedient):
    process, pid = obedient
    with recording(pid, "sites"):
        child = int(answer(process, "f").split()[1])
        assert process.stdout.readline() == "done\n"
        assert not is_recorded(child) and anonymous_bytes(child) < anonymous_bytes(pid) - TABLES
    with recording(child, "sites") as heapcore:
        tell(process, "l")
    assert live_sites(heapcore.answers[0]) == {"lose": 100} and changed_code(child) == 0
    tell(process, "q")


@pytest.mark.parametrize("letter", ["e", "q"], ids=["exec", "exit"])
def test_the_end_of_the_program_ends_the_wait(obedient, letter):
    process, pid = obedient
    with recording(pid, "sites") as heapcore:
        answer(process, letter)
        assert heapcore.wait(60) == 2 and "ended or executed another" in heapcore.stdout.read()


@pytest.mark.unsanitized
def test_one_heapcore_at_a_time_and_the_next_takes_over_from_a_dead_one(obedient):
    process, pid = obedient
    with recording(pid, "sites") as first:
        assert "another heapcore" in refusal(pid)
        tell(process, "k")
        first.kill()
        first.wait()
    with recording(pid, "sites") as second:
        tell(process, "l")
    assert live_sites(second.answers[0]) == {"lose": 100} and changed_code(pid) == 0


@pytest.mark.unsanitized
@pytest.mark.full
def test_the_recording_ends_by_itself_when_heapcore_dies(obedient):
    process, pid = obedient
    before = anonymous_bytes(pid)
    with recording(pid, "sites") as heapcore:
        heapcore.kill()
        heapcore.wait()
    tell(process, "k")
    await_that(lambda: tell(process, "r") or anonymous_bytes(pid) < before + TABLES)
    assert not is_recorded(pid)


def interfere(pid, step, **settings):
    """A whole attachment, with something done at one of heapcore's steps. False where it has fewer."""
    done = run("--count", "used", "--record", "--pid", pid, "--for", "1ms", status=(0, 3, -signal.SIGKILL),
               env={"LD_PRELOAD": str(program("dying.c", "-shared", "-fPIC")), "DIE_AT": str(step), **settings})
    return "step reached" in done.stderr


def strides(usual):
    return pytest.mark.parametrize("stride", [usual, pytest.param(1, marks=pytest.mark.full)])


@pytest.mark.unsanitized
@strides(17)
@pytest.mark.parametrize("fate", [{}, {"SURVIVE": "1"}], ids=["dies", "lives"])
@pytest.mark.parametrize("number", [signal.SIGUSR2, signal.SIGALRM], ids=["interrupts", "restarts"])
def test_a_signal_at_any_step_acts_on_the_waiting_call(number, fate, stride, tmp_path):
    for step in itertools.count(1, stride):
        with waiting([program("obedient.c")], tmp_path) as (process, pid):
            if not interfere(pid, step, FIRST_SEND=str(int(number)), **fate):
                break
            await_sleep(pid)
            if number == signal.SIGUSR2:
                assert answer(process, "l") == "interrupted\n", step
            assert answer(process, "l") == "done\n" and int(field(pid, "SigBlk"), 16) == 0, step
    assert step > LEAST_STEPS


@pytest.mark.unsanitized
@strides(23)
@pytest.mark.parametrize("modes", ["state", "waits"])
def test_heapcore_may_be_killed_at_any_step(modes, stride, tmp_path):
    for step in itertools.count(2, stride):
        with running([program("busy.c"), *modes.split()], tmp_path) as process:
            was_killed = interfere(await_ready(process)[0], step)
            assert answer(process) == "sound\n", step
        if not was_killed:
            break
    assert step > LEAST_STEPS


@pytest.mark.parametrize("modes", ["churn", "state", "signals", "transfers", "forks churn threads waits", "libraries churn"])
def test_busy_programs_get_their_results(modes, tmp_path):
    with running([program("busy.c"), *modes.split()], tmp_path) as process:
        pid = await_ready(process)[0]
        for _ in range(2):
            attach_briefly(pid)
        assert answer(process) == "sound\n"


@pytest.mark.unsanitized
def test_no_thread_is_borrowed_in_an_unsafe_place(tmp_path):
    """Each takes heapcore's whole patience, so they run side by side."""
    def refused(place):
        with waiting([program("obedient.c"), place], tmp_path) as (process, pid):
            message = refusal(pid)
            assert "libheapcore" not in Path(f"/proc/{pid}/maps").read_text()
            tell(process, "xl")
            return message

    reasons = {"stdio": "malloc or stdio", "handler": "signal handler", "coroutine": "coroutine", "once": "has called"}
    program("obedient.c")
    with ThreadPoolExecutor(len(reasons)) as pool:
        for message, reason in zip(pool.map(refused, reasons), reasons.values()):
            assert "no safe moment" in message and reason in message


@pytest.mark.unsanitized
def test_the_recording_ends_even_without_a_safe_moment(obedient):
    process, pid = obedient
    before = anonymous_bytes(pid)
    with recording(pid, "sites") as heapcore:
        assert answer(process, "s") == "reading\n"
        await_sleep(pid)
    assert any("its jumps stay" in note for note in heapcore.answers[0]["notes"])
    tell(process, "xk")
    assert anonymous_bytes(pid) < before + TABLES and not is_recorded(pid)


@pytest.mark.parametrize("flags, compiler, words", [
    (["-static"], None, "static program"), (["-static-pie"], None, "static program"), (I386, None, "i386"),
    ([], "musl-gcc", "musl")])
def test_programs_that_cannot_take_it_are_refused_by_name(flags, compiler, words, tmp_path):
    need_program(compiler or "gcc")
    with waiting([program("obedient.c", *flags, compiler=compiler)], tmp_path) as (process, pid):
        message = refusal(pid)
        assert words in message and f"obedient (process {pid})" in message
        tell(process, "l")


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags, env, words", [
    ([], {"LD_PRELOAD": "libc_malloc_debug.so.0"}, "its malloc is that of libc_malloc_debug"),
    (["-l:libjemalloc_pic.a", "-lm"], {}, "part of the program itself"),
    (["-Wl,--no-as-needed,-u,mi_heap_destroy", "-lmimalloc"], {}, "it uses mi_heap_destroy")])
def test_allocators_that_cannot_be_followed_are_refused(flags, env, words, tmp_path):
    with waiting([program("obedient.c", *flags)], tmp_path, env) as (_, pid):
        assert words in refusal(pid)


@pytest.mark.unsanitized
def test_a_program_whose_files_were_replaced(tmp_path):
    copies = [shutil.copy(path, tmp_path) for path in (program("obedient.c"), "/lib/x86_64-linux-gnu/libc.so.6")]
    with waiting([copies[0]], tmp_path, {"LD_LIBRARY_PATH": str(tmp_path)}) as (process, pid):
        for copy in copies:
            os.unlink(copy)
        with recording(pid, "sites") as heapcore:
            tell(process, "l")
    assert list(live_sites(heapcore.answers[0]).values()) == [100]


@pytest.mark.unsanitized
def test_a_library_that_the_loader_rejects_leaves_nothing_behind(obedient):
    process, pid = obedient
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, 3))
    assert "could not load the recorder" in (message := refusal(pid)) and "Too many open files" in message
    assert json.loads(run("--json", "--count", "leaked", "--pid", pid).stdout)["count"] == 0
    tell(process, "l")


@pytest.mark.unsanitized
def test_a_vdso_without_room(obedient):
    process, pid = obedient
    [vdso] = [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if line.endswith("[vdso]")]
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(vdso.split()[0].split("-")[1], 16) - 256)
        memory.write(b"in use")
    with recording(pid, "sites") as heapcore:
        tell(process, "l")
    assert live_sites(heapcore.answers[0]) == {"lose": 100}


@pytest.mark.unsanitized
def test_a_stopped_process_stays_stopped(obedient):
    process, pid = obedient
    os.kill(pid, signal.SIGSTOP)
    await_that(lambda: field(pid, "State") == "T")
    assert "it is stopped" in refusal(pid)
    await_that(lambda: field(pid, "State") == "T")
    os.kill(pid, signal.SIGCONT)
    tell(process, "l")


def test_seccomp_filters(obedient):
    process, pid = obedient
    tell(process, "h")
    if not may_read_filters():
        assert "only root" in refusal(pid)
    else:
        with recording(pid, "sites") as heapcore:
            tell(process, "l")
        assert live_sites(heapcore.answers[0]) == {"lose": 100}
        tell(process, "m")
        assert "forbids memfd_create" in refusal(pid)
    tell(process, "l")


@pytest.mark.unsanitized
def test_a_filter_that_comes_during_the_recording_is_obeyed(obedient):
    process, pid = obedient
    with recording(pid, "sites") as heapcore:
        tell(process, "ul")
    assert live_sites(heapcore.answers[0]) == {"lose": 100}
    tell(process, "kr")
    assert not is_recorded(pid)


@pytest.mark.full
def test_in_a_container_with_no_files_at_all(tmp_path):
    """It has other mounts and ids, and its root is an empty folder, without /proc."""
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    need(subprocess.run([*unshare, "true"]).returncode == 0, "user namespaces")
    (tmp_path / "root").mkdir()
    with running([*unshare, "sh", "-c", f"mount -t tmpfs none root && cd root && exec {program('obedient.c')}"], tmp_path) as process:
        assert await_ready(process)[0] == 1
        pid = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        tell(process, "c")
        with recording(pid, "count leaked", options=["--save-core", tmp_path / "core"]):
            tell(process, "l")
        assert os.listdir(f"/proc/{pid}/root") == []
    assert live_sites(ask(tmp_path / "core", "sites")) == {"lose": 100}
