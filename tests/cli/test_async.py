"""Tasks, channels and views in Rust."""
import os
import re
import shutil
import subprocess

import pytest
from support.heapcore import ask, need, need_program, text
from support.programs import build, cached, core_of, SOURCES
from support.recorder import preload

CRATES = "/usr/share/cargo/registry"


def core(mode):
    need_program("rustc")
    return core_of([build("typed/tasks.rs", "-O", "-g"), mode])


def line_of(source, comment):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def rows(dump):
    waiting = ask(dump, "top")["owners"]
    while waiting:
        row = waiting.pop()
        waiting += row["children"]
        yield row


def test_tasks_go_by_their_function_and_say_where_they_wait():
    reading, backing_off = (line_of("typed/tasks.rs", comment) for comment in ("reading", "backing off"))
    top = text(core("tasks"), "top")
    assert (f"400 tasks tasks::client_loop, 4.1 kB each, 300 waiting at tasks.rs:{reading} for tasks::Never, "
            f"100 waiting at tasks.rs:{backing_off} for tasks::Never") in top
    assert f"50 tasks tasks::health_check, 8.1 kB each, waiting at tasks.rs:{reading} " in top
    assert " .incoming  400 x Vec<u32>," in top and "a guess" not in top


def test_boxed_futures_say_where_they_wait():
    row = next(row for row in rows(core("tasks")) if row["path"] == "service.boxed[*]")
    assert (row["instances"], row["remark"]) == (30, f"waiting at tasks.rs:{line_of('typed/tasks.rs', 'reading')} for tasks::Never")


def test_a_task_has_its_name_in_every_command():
    counts = {group["type"]: group["count"] for group in ask(core("tasks"), "summarize used")["groups"]}
    assert (counts["task tasks::client_loop"], counts["task tasks::health_check"]) == (400, 50)


def test_a_channel_tells_its_backlog():
    top = text(core("channel"), "top")
    version = subprocess.run(["rustc", "--version"], check=True, capture_output=True, text=True).stdout
    if int(version.split(".")[1]) >= 67:
        assert "channel of tasks::Event, 960 messages waiting" in top
    assert ".body  960 x String" in top


def test_small_views_that_pin_large_buffers_are_pointed_out():
    assert re.search(r"\.views .* 100 views of 1\.6 kB in all pin 3\.3 MB of buffers", text(core("views"), "top"))
    assert not any(row["remark"] for row in rows(core("large views")))


@pytest.fixture(name="service")
def fixture_service():
    need_program("cargo")
    need(os.path.isdir(CRATES), "librust-tokio-dev")
    source = SOURCES / "typed/tokio_service"

    def make(folder):
        shutil.copytree(source, folder, dirs_exist_ok=True)
        subprocess.run(["cargo", "build", "--release", "--offline", "--config", 'source.crates-io.replace-with="debian"',
                        "--config", f'source.debian.directory="{CRATES}"'], cwd=folder, check=True)

    key = [(source / name).read_bytes() for name in ("Cargo.toml", "src/main.rs")]
    return cached("tokio_service", key, make) / "target/release/svc"


@pytest.mark.full
def test_on_tokio(service):
    line = line_of("typed/tokio_service/src/main.rs", "the clients wait here")
    top = text(core_of([service, "tasks"]), "top")
    assert f"2,000 tasks svc::client_loop, 16.7 kB each, waiting at main.rs:{line} for tokio::sync::watch::changed" in top
    assert re.search(r"accumulates in runtime\.\S+ \(task svc::client_loop\)", top) and ".owned.inner" not in top
    assert "channel of svc::Event, 19,999 messages waiting" in text(core_of([service, "channel"]), "top")
    assert "300 views of 4.8 kB in all pin 19.7 MB" in text(core_of([service, "views", "one thread"]), "top")


@pytest.mark.full
def test_sites_fold_the_runtime(service):
    core = core_of([service, "tasks"], env=preload())
    site = next(site for site in ask(core, "sites")["sites"] if site["via"] == "tokio::task::spawn::spawn")
    assert site["count"] == 2000 and site["name"].startswith("svc::main")
    assert "from tokio::" not in text(core, "sites")
