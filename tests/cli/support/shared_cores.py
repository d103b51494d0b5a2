"""The cores that the tests of reports, exports and the manual share."""
import subprocess

from .programs import build, cached, core_of, crash_core, phase_cores
from .recorder import preload

MARKUP = ["</script><img src=x onerror=alert(1)>", "<!--<script>\"a;b\\N&lt;\x1b[31m\u202e 7"]


def server_program():
    return build("workloads/server.cpp", "-O2", "-g")


def server_cores():
    """Three phases of the C++ workload, under the recorder."""
    return phase_cores([server_program(), 2000], 3, preload())


def hostile_program():
    plain = build("report/hostile.c", "-O0", "-fno-builtin")
    name = "<svg onload=alert(2)>"
    renames = [f"--redefine-sym=placeholder_{which}={text.replace('=', ':')}"
               for which, text in zip(("one", "two"), MARKUP)]
    return cached("hostile-names", (str(plain), renames),
                  lambda folder: subprocess.run(["objcopy", *renames, plain, folder / name], check=True)) / name


def hostile_core():
    return core_of([hostile_program(), "SECRET-ARGUMENT"])


def corrupt_core():
    return crash_core([hostile_program(), "abort"])
