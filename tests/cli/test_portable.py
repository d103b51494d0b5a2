"""The tarball of tools/portable, in a root folder that has nothing else."""
import json
import re
import shutil
import subprocess

import pexpect
import pytest

from support.heapcore import BINARY, ask, need
from support.programs import ENV, ROOT, build, cached, core_of
from support.recorder import LIBRARY

pytestmark = pytest.mark.unsanitized
UNSHARE = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
HEAPCORE = "/moved here/bin/heapcore"


@pytest.fixture(name="made")
def folder_of_tools_portable():
    inputs = BINARY, LIBRARY, ROOT / "tools/portable", ROOT / "tools/static/standalone.c"
    return cached("portable", [path.stat().st_mtime for path in inputs], lambda folder: subprocess.run(
        [ROOT / "tools/portable", "--build", BINARY.parent, folder], env=ENV, check=True))


@pytest.fixture
def root(made, tmp_path):
    need(subprocess.run([*UNSHARE, "true"], check=False).returncode == 0, "user namespaces")
    tarball, = made.glob("*.tar.gz")
    subprocess.run(["tar", "xf", tarball, "--no-same-owner", "-C", tmp_path], check=True)
    (tmp_path / tarball.name.removesuffix(".tar.gz")).rename(tmp_path / "moved here")
    return tmp_path


def command_in(root, *arguments):
    mounts = ["--mount-proc"] if (root / "proc").exists() else []
    return [*UNSHARE, f"--root={root}", *mounts, HEAPCORE, *arguments]


def run_in(root, *arguments, status=0, env=None):
    done = subprocess.run(command_in(root, *arguments), env={**ENV, **(env or {})}, input="", capture_output=True, text=True,
                          timeout=120, check=False)
    assert done.returncode == status, done.stderr
    return done


def copy_core(root):
    core = core_of([build("shapes/owners.c", "-O1", "-fno-builtin", "-g")])
    subprocess.run(["cp", core, root], check=True)


def test_it_has_no_shared_library_and_carries_the_licences(made):
    headers = subprocess.check_output(["objdump", "-p", made / "bin/heapcore"], text=True)
    assert "LOAD" in headers and "NEEDED" not in headers and "INTERP" not in headers
    licences = made / "share/doc/heapcore/licences"
    listed = re.findall(r"^(\S+): \S+=\S+$", (licences / "README").read_text(), re.MULTILINE)
    assert {"libc6-dev", "libdw-dev", "libreadline-dev", "libcapstone-dev", "libzstd-dev", "ncurses-base"} <= set(listed)
    assert all((licences / package).stat().st_size for package in listed)


def test_it_answers_as_the_ordinary_build_does(root):
    copy_core(root)
    for command in "leaks", "top", "memory":
        answer = json.loads(run_in(root, "--json", "--no-binaries", "-c", command, "core").stdout)
        assert {**answer, "core": None} == {**ask(root / "core", command, "--no-binaries"), "core": None}
    run_in(root, "--report", "heap.html", "core")
    assert "</html>" in (root / "heap.html").read_text()


def test_it_records_a_program_that_has_only_libc(root):
    program = build(ROOT / "tools/example/shop.c", "-g", "-O1")
    shutil.copy(program, root)
    for library in re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", program], text=True)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    for folder in "proc", "tmp":
        (root / folder).mkdir()
    run_in(root, "--check", "--record", "--save-core", "core", "--run", "--", "/shop", status=1)
    leaks = json.loads(run_in(root, "--json", "--leaks", "core").stdout)
    assert leaks["count"] >= 998 and "shop.c" in leaks["causes"][0]["site"]


def test_it_says_what_it_cannot_do(root):
    copy_core(root)
    refusal = run_in(root, "--debuginfod", "--leaks", "core", env={"DEBUGINFOD_URLS": "file:///none"}, status=2)
    assert "portable build" in refusal.stderr


@pytest.mark.parametrize("locale", ["C", "en_US.UTF-8", "ja_JP.eucJP"])
def test_the_prompt_needs_no_terminfo_locale_user_or_shell(root, locale):
    copy_core(root)
    program, *arguments = command_in(root, "core")
    with pexpect.spawn(program, arguments, env={"PATH": ENV["PATH"], "TERM": "xterm", "LANG": locale}, encoding="utf-8",
                       dimensions=(10, 100), timeout=60) as prompt:
        prompt.expect("> ")
        prompt.send("\x0c")  # clearing the screen takes the terminal's description
        prompt.expect_exact("\x1b[H\x1b[2J")
        prompt.send("source ~nobody/\t\x15summ\tleaked\n")
        prompt.expect("allocations use")
        prompt.sendline("help")  # longer than the screen, and there is no pager
        prompt.expect("summarize")
        prompt.sendeof()
        prompt.expect(pexpect.EOF)
    assert prompt.exitstatus == 0


def test_it_browses_with_its_own_terminfo_and_locale(root):
    copy_core(root)
    program, *arguments = command_in(root, "--browse", "core")
    with pexpect.spawn(program, arguments, env={"PATH": ENV["PATH"], "TERM": "xterm-256color", "LANG": "de_DE.UTF-8"},
                       encoding="utf-8", dimensions=(24, 120), timeout=30) as view:
        view.expect("Used allocation")
        view.send("/é")
        view.expect("é")
        view.send("\rq")
        view.expect(pexpect.EOF)
    assert view.exitstatus == 0
