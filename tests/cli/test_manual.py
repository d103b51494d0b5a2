"""Holds the manual, the help and the completions to the command table, and runs the examples.

An example is a line of a fenced block that starts with "$ heapcore" or "heapcore> ". It must not end with status 2,
unless the line after it starts with "heapcore: ". Its files and addresses get stand-ins:

    core, core.*, *.core        a recorded core of the C++ workload
    *.json, *.supp, *.hc        a snapshot, an empty suppression file, a script
    12 or more hex digits       a leaked allocation
    --pid N, --run -- PROGRAM   a live process, the demo's program
    --browse                    top, which needs no terminal
    --every TIME --times N      two snapshots in a moment
    --exe, --sysroot, --debug-dir, --debuginfod     the workload, empty folders, nothing
"""
import functools
import json
import re
import shutil
import subprocess

import pexpect
import pytest
from support.heapcore import BINARY, ask, need_program, run
from support.programs import ENV, ROOT, await_ready, build, running
from support.shared_cores import server_cores, server_program

pytestmark = pytest.mark.unsanitized
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
MANUAL_PAGE = ROOT / "docs/heapcore.1.scd"
REFERENCE = (ROOT / "docs/reference.md").read_text()
FENCED = re.compile(r"^ *```.*?\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
SHELL_ENV = {**ENV, "PATH": f"{BINARY.parent}:{ENV['PATH']}"}


@functools.cache
def table():
    return json.loads(run("--json", "-c", "help").stdout)


def usages():
    return {f"{command['name']} {command['usage']}".strip() for command in table()["commands"]}


@functools.cache
def options():
    """Each with its value's placeholder, as in "--exe FILE"."""
    return set(re.findall(r"^  (-[-a-z]+(?: [A-Z]+\b)?) ", run("--help").stdout, re.MULTILINE))


def option_names():
    return {option.split()[0] for option in options()}


def command_options():
    return {f"--{command['name']}" for command in table()["commands"] if command["is_option"]}


def part(text, heading):
    level = heading.split()[0]
    return text.split(f"\n{heading}\n")[1].split(f"\n{level} ")[0]


def test_help_lists_every_command():
    assert set(re.findall(r"^  (\w+) ", run("-c", "help").stdout, re.MULTILINE)) == {usage.split()[0] for usage in usages()}
    assert command_options() <= option_names()


def test_reference_has_every_command_and_option():
    rows = re.findall(r"^\| `(.*?)` \|(?: `(--.*?)`)?", part(REFERENCE, "## Commands"), re.MULTILINE)
    assert {usage.replace("\\|", "|") for usage, _ in rows} == usages()
    others = re.findall(r"^\| `(-.*?)` \|", part(REFERENCE, "## Options"), re.MULTILINE)
    assert {option for _, option in rows if option} | set(others) == options()


def test_manual_page_has_every_command_and_option():
    text = MANUAL_PAGE.read_text()
    entries = re.findall(r"^\*(\w+)\*(.*?)(?: \(\*(--\w+)\*\))?\n\t", part(text, "# COMMANDS"), re.MULTILINE)
    assert {name + usage for name, usage, _ in entries} == usages()
    assert {option for _, _, option in entries if option} == command_options()
    others = {re.sub(r"[*_]", "", line) for line in re.findall(r"^(\*-.*)\n\t", part(text, "# OPTIONS"), re.MULTILINE)}
    assert others == {option for option in options() if option.split()[0] not in command_options()}


def test_every_environment_variable_is_documented():
    sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.c"))
    for name in set(re.findall(r'getenv\("(\w+)"\)', sources)):
        assert f"`{name}`" in part(REFERENCE, "## Environment") and f"*{name}*" in MANUAL_PAGE.read_text(), name


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


@functools.cache
def leaked_address():
    return ask(server_cores()[0], "leaks")["causes"][0]["example"][2:]


def test_every_json_field_is_documented(tmp_path):
    core, address = server_cores()[0], leaked_address()
    commands = ["overview", "leaks", "top", f"diff {core}", "memory", "corruption", "sites", "check", "help", "count used",
                "summarize used", "summarize signatures", "summarize writable", "enumerate leaked", "show leaked /limit 9",
                "explain anchored /limit 200", f"explain {address}", f"dump {address} 8", "save out.json", "report out",
                f"list allocation {address} /extend -> /commentExtensions true", "export folded out"]
    answers = run("--json", core, input="\n".join(commands), status=1, cwd=tmp_path).stdout.splitlines()
    elsewhere = {"corruption": "corruption.md", "sites": "recorder.md", "check": "gate.md"}
    assert len(answers) == len(commands)
    missing = {}
    for answer in map(json.loads, answers):
        page = ROOT / "docs" / elsewhere.get(answer["command"], "reference.md")
        documented = set(re.findall(r"`(\w+)`", part(REFERENCE, "## JSON") + page.read_text()))
        missing.update(dict.fromkeys(keys_of(answer) - documented, page.name))
    assert not missing
    saved = keys_of(json.loads((tmp_path / "out.json").read_text()))
    assert saved <= set(re.findall(r"`(\w+)`", part(REFERENCE, "## Snapshots")))


def bash_offers(*words):
    script = 'source "$0"; COMP_WORDS=(heapcore "$@"); COMP_CWORD=$#; ' \
             '_heapcore heapcore "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
    return set(subprocess.run(["bash", "-c", script, ROOT / "tools/completion/heapcore.bash", *words], env=SHELL_ENV,
                              capture_output=True, text=True, check=True).stdout.split())


def test_bash_completion():
    assert bash_offers("-") == option_names()
    assert bash_offers("-c", "") == {usage.split()[0] for usage in usages()}
    assert bash_offers("--count", "") == set(table()["sets"])
    assert bash_offers("--color", "a") == {"auto", "always"}
    assert bash_offers("--exe", "") == bash_offers("--run", "--", "-") == set()


def test_zsh_completion(tmp_path):
    need_program("zsh")
    shell = pexpect.spawn("zsh", ["-f"], env={**SHELL_ENV, "TERM": "dumb"}, cwd=tmp_path, encoding="utf-8",
                          dimensions=(200, 200), timeout=60)

    def offers(line):
        shell.send(f"heapcore {line}\x04\x15echo $((6 * 7))END\n")  # list the choices, then clear the line
        shell.expect("42END")
        return set(shell.before.split())

    with shell:
        shell.sendline(f"fpath+=({ROOT}/tools/completion); autoload compinit; compinit -uD; echo $((6 * 7))END")
        shell.expect("42END")
        assert option_names() <= offers("-")
        assert {usage.split()[0] for usage in usages()} <= offers("-c ")
        assert set(table()["sets"]) <= offers("--count ")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def examples_of(page):
    """Each is a line and whether it is shown to fail."""
    blocks = "".join(FENCED.findall(page.read_text())).replace("\\\n", " ")
    found = re.findall(r"^ *(?:\$ ((?:\w+=\S* )*heapcore\b.*)|heapcore> (.+))\n(?= *(heapcore: (?!warning|reading))?)",
                       blocks, re.MULTILINE)
    return [(shell or f"> {prompt}", bool(error)) for shell, prompt, error in found]


def provide_files(line, folder, snapshot):
    for name in re.findall(r"(?<![^\s'\"=<])[\w*][\w.*/-]*", line.split(" -- ")[0]):
        path = folder / name.replace("*", "1")
        is_core = re.search(r"(^|[/.])core($|\.)", name) and f"--save-core {name}" not in line
        if path.exists() or not (is_core or path.suffix in (".json", ".supp", ".hc")):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".json":
            shutil.copy(snapshot, path)
        elif is_core:
            path.symlink_to(server_cores()[0])
        else:
            path.write_text("count used\n" if path.suffix == ".hc" else "")


@pytest.fixture(scope="module")
def run_examples(tmp_path_factory):
    """Gives a function that returns what went wrong."""
    home = tmp_path_factory.mktemp("examples")
    run("--save", home / "snapshot", server_cores()[0])
    shop = build(ROOT / "tools/example/shop.c", "-g", "-O1")

    def in_shell(line, pid):
        for pattern, value in ((r"--pid[ =](\d+|\"?\$\(.*?\)\"?)", f"--pid {pid}"), (r"(--run\b.*? -- )[^|>]*", rf"\1{shop} "),
                               (r"--exe \S+", f"--exe {server_program()}"), (r"(--sysroot|--debug-dir) \S+", r"\1 ."),
                               (r" --debuginfod\b", ""), (r"--browse\b", "-c top"), (r"--every \S+( --times \d+)?", "--every 10ms --times 2")):
            line = re.sub(pattern, value, line)
        return line

    def run_all(examples):
        folder, faults, typed = tmp_path_factory.mktemp("page"), [], []
        (folder / "core").symlink_to(server_cores()[0])
        for line, fails in examples:
            line = re.sub(r"\b(0x)?[0-9a-f]{12,16}\b", leaked_address(), line)
            provide_files(line, folder, home / "snapshot")
            if line.startswith("> "):
                typed += [] if fails or line[2:] in ("quit", "exit") else [line[2:]]
                continue
            done = subprocess.run(["bash", "-o", "pipefail", "-c", in_shell(line, live.pid)], cwd=folder, env=SHELL_ENV,
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
            if done.returncode not in ((0, 1, 2, 3) if fails else (0, 1, 3)):
                faults.append((line, done.stderr))
        done = run("core", input="\n".join(typed), status=(0, 1, 2, 3), cwd=folder)
        return faults + [done.stderr] * (done.returncode == 2)

    with running([server_program(), 200], home) as live:
        await_ready(live)
        yield run_all


@pytest.mark.parametrize("page", [page for page in [*PAGES, MANUAL_PAGE] if examples_of(page)], ids=lambda page: page.name)
def test_examples_of_the_manual(page, run_examples):
    assert not run_examples(examples_of(page))


def test_examples_of_the_help(run_examples):
    lines = [line for command in table()["commands"] for line in (command["examples"] or "").splitlines()]
    assert len(lines) > 20
    assert not run_examples([(line if line.startswith("heapcore ") else f"> {line}", False) for line in lines])


def test_a_wrong_example_is_noticed(run_examples):
    assert len(run_examples([("heapcore --leeks core", False), ("> count leeked", False)])) == 2
