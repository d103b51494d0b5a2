"""Programs and cores under the recorder."""
import subprocess

from .heapcore import BINARY
from .programs import ENV, build, core_of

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
