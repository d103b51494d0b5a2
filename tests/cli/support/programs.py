"""Builds test programs and takes real cores of them. Results are kept between runs."""
import contextlib
import fcntl
import hashlib
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SOURCES = ROOT / "tests/corefiles"
CACHE = Path(os.environ.get("HEAPCORE_TEST_CACHE", ROOT / "build/test-cache"))
ENV = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
KERNEL_WRITES_CORES = Path("/proc/sys/kernel/core_pattern").read_text().strip() in ("core", "core.%p")
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
COMPILERS = {
    ".c": ["gcc", "-pthread"],
    ".cpp": ["g++", "-std=c++17", "-pthread"],
    ".rs": ["rustc", "--edition", "2021"],
}


def cached(name, key, make):
    """Returns a folder that `make` has filled, once for each key and across workers."""
    folder = CACHE / f"{name}-{hashlib.sha1(repr(key).encode()).hexdigest()[:10]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "done").touch()
    return folder


def build(source, *flags, compiler=None):
    """Compiles a file of tests/corefiles, and returns the program."""
    path = SOURCES / source
    command = [*([compiler, "-pthread"] if compiler else COMPILERS[path.suffix]), str(path), *map(str, flags)]
    if path.suffix != ".rs":
        command += ["-D_GNU_SOURCE", f"-I{SOURCES}"]
    else:  # black_box is not yet stable in Debian 12's rustc
        command = ["env", "RUSTC_BOOTSTRAP=1", *command, "-Zcrate-attr=feature(bench_black_box)", "-Astable-features"]
    inputs = [path, *SOURCES.glob("*.h"), *path.parent.glob("*.h"), *(flag for flag in flags if isinstance(flag, Path))]
    key = command, [file.read_bytes() for file in sorted(inputs) if file.is_file()]
    return cached(path.stem, key, lambda folder: subprocess.run([*command, "-o", folder / path.stem], check=True)) / path.stem


def _be_dumpable(coredump_filter):
    import ctypes
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))
    Path("/proc/self/coredump_filter").write_text(hex(coredump_filter))
    set_ptracer, anyone = 0x59616D61, ctypes.c_ulong(-1)  # lets gcore attach under Yama
    ctypes.CDLL(None).prctl(set_ptracer, anyone, 0, 0, 0)


@contextlib.contextmanager
def running(command, folder, env=None, coredump_filter=0x33):
    """Starts a program with pipes for its input and output, and kills it afterwards."""
    with subprocess.Popen(list(map(str, command)), cwd=folder, env={**ENV, **(env or {})}, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          preexec_fn=lambda: _be_dumpable(coredump_filter)) as process:
        try:
            yield process
        finally:
            process.kill()


def await_ready(process):
    """Reads up to a line "ready [PID]". Returns the process to dump, and the lines before."""
    lines = []
    for line in process.stdout:
        if line.startswith("ready"):
            return int((line.split() + [process.pid])[1]), lines
        lines.append(line)
    raise AssertionError(f"{process.args} ended before it was ready: {lines}")


def gcore(pid, path):
    subprocess.run(["gdb", "-nx", "-batch", "-readnever", "-p", str(pid), "-ex", f"gcore {path}"],
                   check=True, capture_output=True, env=ENV)
    subprocess.run(["fallocate", "--dig-holes", path], check=False)


def _keep_written_core(folder, pattern="core*"):
    next(path for path in folder.glob(pattern) if not path.name.startswith("core-")).rename(folder / "core")


def _key(command, *more):
    return [str(part) for part in command], Path(shutil.which(str(command[0]))).stat().st_mtime, more


def core_of(command, writer="kernel", env=None, coredump_filter=0x33):
    """A core of a program that prints "ready" and waits. Beside it, "output" has what came before.

    `writer` is kernel, gcore or qemu. Where cores go to a crash handler, gcore stands in for the kernel.
    """
    def make(folder):
        emulated = writer == "qemu"
        with running(QEMU + command if emulated else command, folder, env, 0 if emulated else coredump_filter) as process:
            pid, lines = await_ready(process)
            (folder / "output").write_text("".join(lines))
            if writer == "gcore" or not (KERNEL_WRITES_CORES or emulated):
                gcore(pid, folder / "core")
                os.kill(pid, signal.SIGKILL)
                return
            os.kill(pid, signal.SIGABRT)
            process.wait()
        _keep_written_core(folder, "qemu_*.core" if emulated else "core*")

    return cached(f"core-{Path(command[0]).name}", _key(command, writer, env, coredump_filter), make) / "core"


def crash_core(command, env=None):
    """A core of a program that dies by itself. Beside it, "output" has what it printed."""
    def make(folder):
        debugger = ["gdb", "-nx", "-batch", "-readnever", "-ex", "run", "-ex", "gcore core", "--args"]
        with running(command if KERNEL_WRITES_CORES else debugger + command, folder, env) as process:
            (folder / "output").write_text(process.communicate()[0])
        _keep_written_core(folder)

    return cached(f"crash-{Path(command[0]).name}", _key(command, env), make) / "core"


def phase_cores(command, phases, env=None):
    """A gcore at each "ready" of a program that then waits for a line of input."""
    def make(folder):
        with running(command, folder, env) as process:
            for phase in range(phases):
                gcore(await_ready(process)[0], folder / f"core-{phase}")
                process.stdin.write("\n")
                process.stdin.flush()

    folder = cached(f"phases-{Path(command[0]).name}", _key(command, phases, env), make)
    return [folder / f"core-{phase}" for phase in range(phases)]
