"""HTML reports, and the cores that their tests share."""
import json
import re
from datetime import datetime, timedelta

from .crashes import STYLES, died
from .heapcore import run
from .programs import build, core_of
from .shared_cores import server_cores


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text(), re.DOTALL)[1])


def report(folder, *arguments, status=0):
    run("--report", folder / "report.html", *arguments, status=status)
    return folder / "report.html"


def trouble_core(trouble, env=None):
    return core_of([build("report/troubles.c", "-O1", "-g", "-fno-builtin"), trouble], env=env)


def cycles_core():
    return core_of([build("report/cycles.cpp", "-O1", "-g")])


def stale_core():
    """Of a use after free."""
    return died(build("crashes/in_c.c", "-w", *STYLES["O0"]), "stale_field", None)[0]


def cut_core(folder):
    """The first half of a core whose heap is 12 MB."""
    whole = trouble_core("holes").read_bytes()
    (folder / "cut").write_bytes(whole[:len(whole) // 2])
    return folder / "cut"


def series(folder, cores, minutes):
    """The last core, after snapshots of the others that say they are so many minutes older."""
    paths = [folder / f"before-{age}.json" for age in minutes]
    for core, age, path in zip(cores, minutes, paths):
        run("--save", path, core)
        snapshot = json.loads(path.read_text())
        date = datetime(1970, 1, 1) + timedelta(milliseconds=cores[-1].stat().st_mtime_ns // 10**6, minutes=-age)
        snapshot["process"]["file_date"] = date.isoformat(timespec="milliseconds") + "Z"
        path.write_text(json.dumps(snapshot))
    return [*paths, cores[-1]]


def server_series(folder):
    return series(folder, server_cores(), (30, 20))
