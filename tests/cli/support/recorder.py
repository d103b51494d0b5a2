"""Programs and cores under the recorder."""
from .heapcore import BINARY
from .programs import build, core_of

LIBRARY = BINARY.parent / "libheapcore-record.so"


def preload(**settings):
    """The environment that loads it. The date of the build keeps cached cores from going stale."""
    return {"LD_PRELOAD": str(LIBRARY), "BUILT": str(LIBRARY.stat().st_mtime),
            **{f"HEAPCORE_RECORD_{name.upper()}": str(value) for name, value in settings.items()}}


def program(name, *flags, **options):
    return build(f"recorder/{name}", "-O2", "-g", "-fno-builtin", *flags, **options)


def recorded_core(*command, writer="kernel", **settings):
    return core_of(list(command), writer, preload(**settings))


def functions(site):
    return [frame["function"] for frame in site["frames"]]
