"""Cores of the programs in tests/corefiles/workloads, one for each phase."""
from .heapcore import need_program
from .programs import SOURCES, build, phase_cores

PHASES = {"connections": 1, "csv_rows": 1, "fiddle_leak": 2}


def rust(name, *arguments, debug="-g"):
    need_program("rustc")
    return phase_cores([build(f"workloads/{name}.rs", "-O", debug), *arguments], PHASES.get(name, 3))


def ruby(name, *arguments):
    need_program("ruby")
    return phase_cores(["ruby", SOURCES / f"workloads/{name}.rb", *arguments], PHASES.get(name, 3))


def server(*arguments, debug="-g"):
    return phase_cores([build("workloads/server.cpp", "-O2", debug), *arguments], 3)
