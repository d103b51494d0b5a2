"""The full-screen view, through a pty and an emulated terminal."""
import contextlib
import os
import re
import signal
import termios
import time

import pexpect
import pyte
import pytest
from support.heapcore import BINARY, CODE_CACHE, SANITIZERS, ask, run
from support.live import await_that, field
from support.programs import ENV, await_ready, build, running
from support.shared_cores import hostile_core, server_cores

UP, DOWN, RIGHT, LEFT, HOME, END = "\x1bOA", "\x1bOB", "\x1bOC", "\x1bOD", "\x1b[1~", "\x1b[4~"
ENTERS_SCREEN, LEAVES_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


class Screen(pyte.Screen):
    """pyte lacks the two codes that scroll by several lines."""

    def scroll(self, count, edge, step):
        top, bottom = self.margins or (0, self.lines - 1)
        before, self.cursor.y = self.cursor.y, (top, bottom)[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = before

    def scroll_up(self, count=1):
        self.scroll(count, 1, self.index)

    def scroll_down(self, count=1):
        self.scroll(count, 0, self.reverse_index)


class Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Terminal:
    def __init__(self, child):
        self.child, self.written = child, b""
        self.screen = Screen(*reversed(child.getwinsize()))
        self.stream = Stream(self.screen)

    def read(self):
        with contextlib.suppress(pexpect.TIMEOUT):
            chunk = self.child.read_nonblocking(1 << 16, 0.05)
            self.written += chunk
            self.stream.feed(chunk)

    def text(self):
        return "\n".join(self.screen.display)

    def selected(self):
        """The row in reverse video, between the title and the last line."""
        return next((self.screen.display[y] for y in range(1, self.screen.lines - 1) if self.screen.buffer[y][0].reverse), "")

    def await_that(self, condition, keys=""):
        self.child.send(keys)
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.text()
            self.read()

    def expect(self, pattern, keys=""):
        self.await_that(lambda: re.search(pattern, self.text()), keys)

    def expect_selected(self, pattern, keys=""):
        self.await_that(lambda: re.search(pattern, self.selected()), keys)

    def resize(self, lines, columns):
        self.screen.resize(lines, columns)
        self.child.setwinsize(lines, columns)

    def finish(self, keys=""):
        """The exit status, or the negative of the signal. The terminal must be as it was."""
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        self.written += self.child.before
        modes = termios.tcgetattr(self.child.child_fd)[3]
        assert modes & termios.ECHO and modes & termios.ICANON and modes & termios.ISIG
        assert self.written.rfind(LEAVES_SCREEN) > self.written.rfind(ENTERS_SCREEN) >= 0
        self.child.close()
        return -self.child.signalstatus if self.child.signalstatus else self.child.exitstatus


@contextlib.contextmanager
def terminal_with(*arguments, program=BINARY, **env):
    env = {**ENV, **SANITIZERS, **CODE_CACHE, "TERM": "screen", "PAGER": "", **env}
    with pexpect.spawn(str(program), list(map(str, arguments)), env=env, timeout=60, dimensions=(40, 140)) as child:
        child.delaybeforesend = None
        yield Terminal(child)


@pytest.mark.threads
def test_the_tree_opens_and_closes_and_the_pane_explains():
    core = server_cores()[0]
    with terminal_with("--browse", core) as terminal:
        terminal.expect_selected(r"\d+% #+ +[\d,]+ v shop::g_cache")
        terminal.expect(f"shop::g_cache holds .* in {ask(core, 'top')['owners'][0]['count']:,} allocations")
        terminal.expect_selected("> shop::g_cache", LEFT)
        terminal.await_that(lambda: "shop::Page" not in terminal.text())
        terminal.expect_selected(r"\d {3}v .second .* shop::Page", RIGHT + RIGHT)
        terminal.expect(r"Used allocation at \w+ of size")
        terminal.expect_selected("v shop::g_cache", UP)
        assert terminal.finish("q") == 0


def test_a_search_finds_rows_that_are_closed():
    with terminal_with("--browse", server_cores()[0]) as terminal:
        terminal.expect_selected("> shop::g_cache", LEFT)
        terminal.expect_selected("shop::Page", "/SHOP::pagx\x7fe\r")
        terminal.expect(r"match \d+ of \d+ for 'SHOP::page'")
        terminal.expect("no row of this tab has 'quux'", "/quux\r")
        terminal.expect_selected("shop::Page")
        assert terminal.finish("\x03") == 0


def test_each_tab_has_its_rows():
    core = server_cores()[0]
    cause = ask(core, "leaks")["causes"][0]
    with terminal_with("--browse", core) as terminal:
        terminal.expect_selected(f"{cause['count']:,} +{cause['instances']:,} x cycle  shop::Connection", "\t")
        terminal.expect(f"explain {cause['example'][2:]}")
        terminal.expect(r"\[3 Types\](.*\n)+.* x shop::Page", "\t")
        terminal.expect(r"\[4 Memory\](.*\n)+.*malloc's heap(.*\n)+.*RESIDENT", "4")
        terminal.expect(r"\[5 Sites\](.*\n)+.*cache_response", "5")
        terminal.expect("Shift-Tab", "?")
        assert terminal.finish("q") == 0


def test_it_survives_any_size():
    with terminal_with("--browse", server_cores()[0]) as terminal:
        terminal.expect("ALLOCATIONS")
        for lines, columns in ((1, 1), (3, 7), (200, 400), (5, 2), (13, 30)):
            terminal.resize(lines, columns)
            terminal.child.send(END + "eJ" + HOME + "Ke" + DOWN)
            terminal.read()
        terminal.resize(16, 60)
        terminal.expect(r"(?m)^ +SIZE SHARE(.*\n)+ q leave.*\Z")
        terminal.expect_selected("% v shop::g_cache", HOME)
        assert terminal.finish("q") == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_terminal_as_it_was(number):
    with terminal_with("--browse", hostile_core()) as terminal:
        terminal.expect("q leave")
        os.kill(terminal.child.pid, number)
        assert terminal.finish() == -number


def test_ctrl_z_gives_the_terminal_back_until_fg():
    with terminal_with("--norc", "-i", program="bash", PS1="$ ", HISTFILE="") as terminal:
        terminal.expect("q leave", f"{BINARY} --browse '{hostile_core()}'\r")
        terminal.await_that(lambda: b"Stopped" in terminal.written.partition(LEAVES_SCREEN)[2], "\x1a")
        terminal.await_that(lambda: terminal.written.count(ENTERS_SCREEN) == 2, "fg; exit\r")
        terminal.expect(r"\[2 Leaks\]", "2")
        assert terminal.finish("q") == 0


def test_the_prompt_goes_on_after_it(tmp_path):
    with terminal_with("--quiet", hostile_core(), XDG_STATE_HOME=str(tmp_path)) as terminal:
        terminal.expect("heapcore> ")
        for times in (1, 2):
            terminal.await_that(lambda: terminal.written.count(b"q leave") >= times, "browse\r")
            terminal.await_that(lambda: terminal.written.endswith(b"heapcore> "), "q")
        terminal.await_that(lambda: b" allocations use " in terminal.written, "count used\r")
        terminal.await_that(lambda: terminal.written.endswith(b"heapcore> "))
        assert terminal.finish("\x04") == 0


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_text_from_the_core_stays_text(locale):
    with terminal_with("--browse", hostile_core(), LC_ALL=locale, NO_COLOR="1", TERM="no-such-terminal") as terminal:
        terminal.await_that(lambda: b"\\x1b[31m" in terminal.written and b"Used allocation" in terminal.written, "/script>\"\r")
        assert terminal.finish("q") == 0
    assert b"\x1b[31m" not in terminal.written and "\u202e".encode() not in terminal.written


def test_a_cut_core_is_flagged_on_every_screen(tmp_path):
    (tmp_path / "core").write_bytes(hostile_core().read_bytes()[:-(1 << 16)])
    with terminal_with("--browse", tmp_path / "core") as terminal:
        terminal.expect("Counts may be off: ")
        terminal.expect(r"\[4 Memory\].*\n Counts may be off: ", "4")
        assert terminal.finish("q") == 3


@pytest.mark.threads
def test_it_refreshes_and_shows_growth(tmp_path):
    with running([build("workloads/swelling.c", "-g", "-O1", "-fno-builtin"), "hold"], tmp_path) as process:
        await_ready(process)
        page = tmp_path / "page.html"
        with terminal_with("--browse", "--report", page, "--pid", process.pid, "--every", "200ms") as terminal:
            terminal.expect_selected(r"B +\+[\d.]+ [kM]B .* backlog")
            terminal.expect(r"\+[\d.]+ [kM]B in .*, which is \+[\d.]+ .B an hour")
            terminal.expect_selected(r"40.0 kB +\d+% .* settings", "s/settings\r")
            assert terminal.finish("q") == 0
        await_that(lambda: field(process.pid, "TracerPid") == "0" and field(process.pid, "State") in "RS")
        assert '"growth":' in page.read_text()
        with terminal_with("--browse", "--pid", process.pid, "--every", "200ms") as terminal:
            terminal.expect("backlog")
            process.kill()
            process.wait()
            terminal.expect("no more snapshots: ")
            terminal.expect("Used allocation", "/settings\r")
            assert terminal.finish("q") == 0


def test_without_a_terminal_it_says_so():
    assert "needs a terminal" in run("--browse", hostile_core(), status=2).stderr
    assert "needs a terminal" in run("--browse", "--pid", 1, "--every", "1s", status=2).stderr
    assert "no JSON" in run("--json", "--browse", hostile_core(), status=2).stderr
