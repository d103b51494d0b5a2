"""The prompt, through a terminal."""
import contextlib

import pexpect
import pytest

from support.heapcore import BINARY, SANITIZERS, text
from support.planted import planted
from support.programs import ENV

PROMPT = "heapcore> "
UP = "\x1b[A"


@pytest.fixture
def prompt(tmp_path):
    @contextlib.contextmanager
    def start(**env):
        env = {**ENV, **SANITIZERS, "TERM": "xterm", "INPUTRC": "/dev/null", "XDG_STATE_HOME": str(tmp_path), "PAGER": "", **env}
        with pexpect.spawn(str(BINARY), [str(planted("bins"))], env=env, encoding="utf-8", timeout=60,
                           dimensions=(24, 120)) as terminal:
            terminal.delaybeforesend = None
            terminal.expect_exact(PROMPT)
            yield terminal
            terminal.sendcontrol("d")
            terminal.expect(pexpect.EOF)
            assert terminal.wait() == 0
    return start


def enter(terminal, keys):
    terminal.send(keys + "\r")
    terminal.expect_exact(PROMPT)
    return terminal.before


def total(members):
    return text(planted("bins"), f"count {members}").strip()


def test_it_opens_with_an_overview(prompt):
    with prompt() as terminal:
        assert "plant" in terminal.before and "\x1b[1m" in terminal.before
    with prompt(NO_COLOR="1") as terminal:
        assert "\x1b[1m" not in terminal.before


def test_history_outlasts_the_program(prompt, tmp_path):
    with prompt() as terminal:
        enter(terminal, "count leaked")
    assert (tmp_path / "heapcore/history").read_text() == "count leaked\n"
    with prompt() as terminal:
        assert total("leaked") in enter(terminal, UP)


def test_completion_of_commands_sets_and_switches(prompt):
    with prompt() as terminal:
        assert total("unreferenced /minsize 100") in enter(terminal, "cou\tunref\t/minsi\t100")


def test_a_typo_gets_a_suggestion_and_no_failure(prompt):
    with prompt() as terminal:
        assert "did you mean 'summarize'" in enter(terminal, "sumarize leaked")


def test_help_has_examples(prompt):
    with prompt() as terminal:
        assert "count leaked" in enter(terminal, "help count")


def test_interrupt_drops_the_line(prompt):
    with prompt() as terminal:
        terminal.send("count fr")
        terminal.expect_exact("count fr")
        terminal.sendintr()
        terminal.expect_exact(PROMPT)
        assert total("used") in enter(terminal, "count used")


def test_interrupt_ends_a_long_answer(prompt):
    """The answer is far longer than the terminal's buffer, so it cannot have ended by itself."""
    with prompt() as terminal:
        terminal.send("show used\r")
        terminal.expect_exact("Used allocation")
        terminal.sendintr()
        terminal.expect_exact(PROMPT)
        assert total("used") not in terminal.before
        assert total("leaked") in enter(terminal, "count leaked")


def test_only_long_answers_are_paged(prompt, tmp_path):
    with prompt(PAGER=f"cat >{tmp_path}/paged") as terminal:
        assert total("leaked") in enter(terminal, "count leaked")
        assert not (tmp_path / "paged").exists()
        assert "Used allocation" not in enter(terminal, "list leaked")
    assert (tmp_path / "paged").read_text().count("Used allocation") == int(total("leaked").split()[0])


def test_leaving_the_pager_early(prompt):
    with prompt(PAGER="head -n 1") as terminal:
        assert enter(terminal, "show used").count("Used allocation") == 1
        assert total("used") in enter(terminal, "count used")
