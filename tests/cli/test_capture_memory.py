"""A capture gets every page that holds data, brings in no other, and owns up to what it cannot read."""
import json
import os
import re
import subprocess

import pytest

from support.heapcore import BINARY, ask, need, run
from support.live import answer, await_sleep, check, may_open_mappings, memory_by_mapping
from support.programs import await_ready, build, running

pytestmark = pytest.mark.sanitized_in_full
# The first can be read whoever runs heapcore. Only /proc/PID/map_files leads to the others.
OPEN_KINDS = ["private", "protected", "dontdump", "zero_device", "private_file", "file", "file_unmapped",
              "past_end_of_file", "memfd", "memfd_unmapped"]
CLOSED_KINDS = ["shared", "shared_protected", "shared_unmapped", "system_v", "system_v_unmapped"]
UNSUPPORTED = 77


def mappings():
    return build("capture/mappings.c", "-O1")


def hard_to_read():
    return build("capture/hard_to_read.c", "-O1")


def need_privilege():
    need(may_open_mappings(), "CAP_CHECKPOINT_RESTORE")


def gaps(verdict):
    return " ".join(reason["message"] for reason in verdict["reasons"] if reason["kind"] == "gap")


def check_unprivileged(*arguments, status, **options):
    """The verdict of a heapcore that cannot open /proc/PID/map_files."""
    dropped = "-sys_admin,-checkpoint_restore"
    launcher = ["setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}"] if may_open_mappings() else []
    done = subprocess.run([*launcher, BINARY, "--check", "--json", *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, (done.stdout, done.stderr)
    return json.loads(done.stdout)


@pytest.mark.parametrize("kind", OPEN_KINDS + CLOSED_KINDS)
def test_mapping_is_captured_and_stays_as_it_was(kind, tmp_path):
    if kind in CLOSED_KINDS:
        need_privilege()
    with running([mappings(), kind, 32, "wait"], tmp_path) as process:
        pid = await_ready(process)[0]
        await_sleep(pid)
        before = memory_by_mapping(pid, "Rss")
        run("--check", "--pid", pid)
        assert memory_by_mapping(pid, "Rss") == before
        if kind in OPEN_KINDS:
            check_unprivileged("--pid", pid, status=0)
        else:
            assert "sudo" in gaps(check_unprivileged("--pid", pid, status=3))
        assert memory_by_mapping(pid, "Rss") == before


def test_holes_of_shared_memory_stay_holes(tmp_path):
    with running([mappings(), "memfd_unmapped", 128, "wait"], tmp_path) as process:
        pid = await_ready(process)[0]
        before = os.stat(f"/proc/{pid}/fd/3").st_blocks
        run("--check", "--pid", pid)
        assert 0 < before == os.stat(f"/proc/{pid}/fd/3").st_blocks


@pytest.mark.parametrize("kind", ["file", "memfd", "shared", "shared_unmapped", "system_v"])
def test_child_has_the_shared_pages_that_only_its_parent_touched(kind, tmp_path):
    if kind in CLOSED_KINDS:
        need_privilege()
    verdict = check(mappings(), kind, 128, "fork", status=0, options=["--children"], cwd=tmp_path)
    assert len(verdict["processes"]) == 2


def test_shared_memory_needs_no_privilege_as_its_last_user_ends():
    check_unprivileged("--run", "--", mappings(), "shared_unmapped", 8, status=0)
    check_unprivileged("--children", "--run", "--", mappings(), "shared", 8, "fork", status=3)


def test_pages_shared_since_a_fork_stay_shared(tmp_path):
    def own_anonymous_memory():
        return {line: sizes for line, sizes in memory_by_mapping(pid, "Private_Dirty").items() if "/" not in line}

    with running([mappings(), "private", 8, "forked_wait"], tmp_path) as process:
        pid = await_ready(process)[0]
        await_sleep(pid)
        before = own_anonymous_memory()
        run("--check", "--pid", pid)
        assert own_anonymous_memory() == before


@pytest.mark.parametrize("kind", ["userfault", "userfault_shared"])
def test_capture_does_not_wait_for_userfaultfd(kind, tmp_path):
    need(subprocess.run([hard_to_read(), kind], input=b"\n", capture_output=True).returncode != UNSUPPORTED, "userfaultfd")
    with running([hard_to_read(), kind], tmp_path) as process:
        pid = await_ready(process)[0]
        verdict = json.loads(run("--check", "--json", "--pid", pid, status=3).stdout)
        assert "userfaultfd" in gaps(verdict) and verdict["leaked"]["count"] == 0
        assert answer(process) == "" and process.wait() == 0


@pytest.mark.parametrize("flags", [(), ("-DNEVER_FORCE",)], ids=["tracer", "nobody"])
@pytest.mark.unsanitized
def test_protected_pages_are_read_on_a_strict_kernel(flags):
    kernel = build("capture/strict_kernel.c", "-shared", "-fPIC", *flags)
    assert check(hard_to_read(), "protected", status=0, env={"LD_PRELOAD": str(kernel)})["verdict"] == "clean"


def test_unreadable_memory_is_absent_and_a_gap(tmp_path):
    need(subprocess.run([hard_to_read(), "secret"]).returncode != UNSUPPORTED, "memfd_secret")
    message = gaps(check(hard_to_read(), "secret", status=3, options=["--save-core", tmp_path / "core"]))
    address = re.search(r"from (0x\w+) on, could not be captured", message)[1]
    loads = subprocess.run(["readelf", "-lW", tmp_path / "core"], capture_output=True, text=True, check=True).stdout
    sizes = [[int(size, 16) for size in words[4:6]] for words in map(str.split, loads.splitlines())
             if words[:1] == ["LOAD"] and int(words[2], 16) == int(address, 16)]
    assert sizes == [[0, 4096]]
    assert ask(tmp_path / "core", "check", status=3)["verdict"] == "unknown"


@pytest.mark.parametrize("command", [(mappings, "private", 60 << 10), (hard_to_read, "reservations")], ids=["60 GiB", "24 TiB"])
def test_untouched_reservation_takes_no_room(command, tmp_path):
    check(command[0](), *command[1:], status=0, options=["--save-core", tmp_path / "core"])
    assert (tmp_path / "core").stat().st_size < 100 << 20
