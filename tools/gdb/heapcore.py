"""Adds a `heapcore` command to gdb. Load it with `source heapcore.py`; see docs/sharing.md."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List, Optional

import gdb  # type: ignore[import]

HERE = Path(__file__).resolve().parent
# heapcore has no such command, and the error that names it marks the end of an answer.
END_MARK = f"end-{os.urandom(8).hex()}"


def find_program() -> str:
    """$HEAPCORE; else the one installed or built with this script; else the one on the PATH."""
    chosen = os.environ.get("HEAPCORE")
    nearby = [str(HERE.parent.parent / folder / "heapcore") for folder in ("bin", "build")]
    for candidate in [chosen] if chosen else [*nearby, "heapcore"]:
        found = shutil.which(candidate)
        if found:
            return found
    raise gdb.GdbError("heapcore: the program was not found; put it on the PATH, or its path in $HEAPCORE")


def read_help(topic: str) -> Dict[str, bool]:
    """The names that a help page lists, and whether an address follows each."""
    done = subprocess.run([find_program(), "-c", f"help {topic}"], capture_output=True, text=True, check=True)
    return {name: bool(argument) for name, argument in re.findall(r"^  (\w+)( ADDR)?", done.stdout, re.MULTILINE)}


def binary_options() -> List[str]:
    """Tells heapcore what gdb has been told."""
    executable, sysroot = gdb.current_progspace().filename, gdb.parameter("sysroot")
    options = ["--exe", executable] if executable and os.path.isfile(executable) else []
    if sysroot and sysroot != "/" and os.path.isdir(sysroot):
        options += ["--sysroot", sysroot]
    for folder in (gdb.parameter("debug-file-directory") or "").split(os.pathsep):
        if os.path.isdir(folder):
            options += ["--debug-dir", folder]
    return options


def loaded_core() -> Optional[str]:
    found = re.search(r"^Local core dump file:\s*`(.*)',\s+file type", gdb.execute("info target", to_string=True),
                      re.MULTILINE)
    return found.group(1) if found else None


def address_of(expression: str) -> str:
    """The value of a pointer or an integer, and the address of anything else."""
    if re.fullmatch(r"(0x|0n|\d)[\da-f]*", expression):
        return expression
    try:
        value = gdb.parse_and_eval(expression)
        if value.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
        if value.is_optimized_out:
            raise gdb.GdbError(f"heapcore: {expression} is optimized out")
        if value.type.strip_typedefs().code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT):
            value = value.address
        if value is None:
            raise gdb.GdbError(f"heapcore: {expression} is no pointer, and has no address")
        return hex(int(value) % 256 ** value.type.sizeof)
    except gdb.error as error:
        if re.fullmatch(r"[\da-f]{8,}", expression):
            return expression
        raise gdb.GdbError(f"heapcore: {error}") from None


def translate(line: str, sets: Dict[str, bool]) -> str:
    """Replaces the expression, where a command has an address, by its value."""
    words = list(re.finditer(r"(?:\((?:[^()]|\([^()]*\))*\)|\S)+", line))
    texts = [word.group() for word in words]
    if len(texts) > 1 and texts[0] in ("explain", "describe") and texts[1] not in sets:
        return f"{texts[0]} {address_of(line[words[1].start():].strip())}"
    place = 1 if texts[0] == "dump" else 4 if texts[:2] == ["export", "dot"] else 2
    if place < len(texts) and texts[0] != "help" and (place == 1 or sets.get(texts[place - 1])):
        return line[:words[place].start()] + address_of(texts[place]) + line[words[place].end():]
    return line


class Analyzer:
    """One heapcore process, so that each stage of the analysis is paid for once."""

    def __init__(self, core: Optional[str], options: List[str]) -> None:
        self.subject = (core, options, gdb.selected_inferior().pid)
        self.folder = None
        if not core:
            # gdb is tracing the process, so only gdb can copy it.
            self.folder = tempfile.TemporaryDirectory(prefix="heapcore-", dir=os.environ.get("TMPDIR", "/var/tmp"))
            core = os.path.join(self.folder.name, "core")
            gdb.execute(f"gcore {core}", to_string=True)
        self.process = subprocess.Popen([find_program(), *options, "--", core], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0,
                                        start_new_session=True)
        assert self.process.stdout
        self.answers = open(self.process.stdout.fileno(), encoding="utf-8", errors="replace", closefd=False)

    def ask(self, line: str) -> Optional[str]:
        """Prints the answer, and returns the error if there is one."""
        assert self.process.stdin
        error = None
        self.process.stdin.write(f"{line}\n\n{END_MARK}\n".encode())
        for text in self.answers:
            if END_MARK in text:
                return error
            if text.startswith("heapcore: ") and not text.startswith("heapcore: warning: "):
                error = text.rstrip()
            else:
                gdb.write(text)
        self.process.wait()
        return error

    def close(self) -> None:
        with self.process:
            self.process.kill()
        if self.folder:
            self.folder.cleanup()


class HeapcoreCommand(gdb.Command):  # type: ignore[misc]
    """Ask heapcore about the heap of this core or stopped process.
Usage: heapcore [COMMAND]

An expression may stand wherever a command takes an address:
    heapcore explain $rdi
    heapcore explain order->customer
    heapcore summarize retained cache
"heapcore help" lists the commands. Without one, it gives the overview."""

    def __init__(self) -> None:
        super().__init__("heapcore", gdb.COMMAND_DATA)
        self.analyzer: Optional[Analyzer] = None
        self.sets: Dict[str, bool] = {}
        for name in "cont", "exited", "memory_changed", "register_changed", "inferior_call", "gdb_exiting":
            if hasattr(gdb.events, name):
                getattr(gdb.events, name).connect(self.forget)

    def forget(self, _event: object = None) -> None:
        if self.analyzer:
            self.analyzer.close()
        self.analyzer = None

    def current_analyzer(self) -> Analyzer:
        core, options, pid = loaded_core(), binary_options(), gdb.selected_inferior().pid
        if not core and not pid:
            raise gdb.GdbError("heapcore: there is no core and no process; use 'core-file' or 'run'")
        if self.analyzer and (self.analyzer.subject != (core, options, pid) or
                              self.analyzer.process.poll() is not None):
            self.forget()
        self.analyzer = self.analyzer or Analyzer(core, options)
        return self.analyzer

    def invoke(self, argument: str, _from_tty: bool) -> None:
        self.dont_repeat()
        self.sets = self.sets or read_help("sets")
        line = translate(argument.strip() or "overview", self.sets)
        if line.split()[0] == "help":
            done = subprocess.run([find_program(), "-c", line], capture_output=True, text=True, check=False)
            gdb.write(done.stdout + done.stderr)
            return
        try:
            error = self.current_analyzer().ask(line)
        except BaseException:  # such as Ctrl-C, or "q" at the pager: the rest of the answer must go
            self.forget()
            raise
        if error:
            raise gdb.GdbError(error)

    def complete(self, text: str, word: Optional[str]) -> object:
        if " " in text.lstrip():
            return gdb.COMPLETE_EXPRESSION
        return [name for name in read_help("") if name.startswith(word or "")]


HeapcoreCommand()
