"""Programs and cores under the recorder."""
import subprocess

from .heapcore import BINARY
from .programs import ENV, ROOT, SOURCES, build, cached, core_of

LIBRARY = BINARY.parent / "libheapcore-record.so"


def preload(**settings):
    """The environment that loads it. The date of the build keeps cached cores from going stale."""
    return {"LD_PRELOAD": str(LIBRARY), "BUILT": str(LIBRARY.stat().st_mtime),
            **{f"HEAPCORE_RECORD_{name.upper()}": str(value) for name, value in settings.items()}}


def program(name, *flags, **options):
    return build(f"recorder/{name}", "-O2", "-g", "-fno-builtin", *flags, **options)


def outcome(command, env, cwd=None):
    done = subprocess.run(list(map(str, command)), env={**ENV, **env}, input="", capture_output=True, text=True,
                          timeout=120, cwd=cwd)
    return done.returncode, done.stdout, done.stderr


def recorded_core(*command, writer="kernel", **settings):
    return core_of(list(command), writer, preload(**settings))


def functions(site):
    return [frame["function"] for frame in site["frames"]]


def line_of(source, part):
    return 1 + next(number for number, line in enumerate((SOURCES / source).read_text().splitlines()) if part in line)


def other_build(compiler, *flags):
    sources = sorted((ROOT / "tools/recorder").glob("*.[ch]"))

    def make(folder):
        subprocess.run([compiler, *flags, "-shared", "-fPIC", "-O2", "-D_GNU_SOURCE", "-fvisibility=hidden",
                        "-fno-builtin", "-static-libgcc", "-Wl,-z,now,--exclude-libs,ALL", "-o", folder / LIBRARY.name,
                        *[source for source in sources if source.suffix == ".c"]], check=True)

    return cached("recorder", (compiler, flags, [source.read_bytes() for source in sources]), make) / LIBRARY.name
