"""Hundreds of attachments to programs under load, which are judged by their own results."""
import contextlib
import http.client
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.attach import attach_briefly, may_read_filters, program
from support.heapcore import need, need_program
from support.live import answer, await_that
from support.programs import ENV, ROOT, SOURCES, await_ready, running
from test_services import connect, free_port

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]
EACH = 20
NOBODY = 65534


def service(pattern):
    found = [path for root in (ROOT / "build/services", Path("/")) for path in sorted(root.glob(pattern))]
    need(found, f"{pattern}; run tools/unpack-services --full")
    return found[0]


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def attach_in_turn(pids):
    for number in range(EACH):
        attach_briefly(pids[number % len(pids)])


def attach_under_load(pids, *clients):
    """Each client is a generator that checks one exchange in each step."""
    is_over = threading.Event()

    def drive(client):
        return next(count for count, _ in enumerate(client) if is_over.is_set())

    with ThreadPoolExecutor(len(clients)) as pool:
        counts = [pool.submit(drive, client) for client in clients]
        try:
            attach_in_turn(pids)
        finally:
            is_over.set()
        assert all(count.result() > 0 for count in counts)


@pytest.mark.parametrize("allocator, modes", [
    ("", "forks churn churn forks threads"), ("", "state waits transfers libraries churn"), ("", "signals"),
    ("libjemalloc.so.2", "churn churn forks threads"), ("libtcmalloc_minimal.so.4", "churn churn threads libraries"),
    ("libmimalloc.so.2", "churn churn threads waits")])
def test_busy(allocator, modes, tmp_path):
    with running([program("busy.c"), *modes.split()], tmp_path, {"LD_PRELOAD": allocator}) as process:
        attach_in_turn([await_ready(process)[0]])
        assert answer(process) == "sound\n"


def test_forks_under_a_filter(tmp_path):
    """There, the kernel does not wipe the recorder's locks for a child."""
    need(may_read_filters(), "the right to read seccomp filters")
    with running([program("busy.c"), "forks", "forks", "churn", "churn"], tmp_path, {"CONFINED": "1"}) as process:
        attach_in_turn([await_ready(process)[0]])
        assert answer(process) == "sound\n"


@pytest.mark.parametrize("interpreter, script", [("python3", "digests.py"), ("ruby", "digests.rb"), ("perl", "digests.pl")])
def test_interpreter(interpreter, script, tmp_path):
    need_program(f"/usr/bin/{interpreter}")
    with running([f"/usr/bin/{interpreter}", SOURCES / "attach" / script], tmp_path) as process:
        attach_in_turn([await_ready(process)[0]])
        assert answer(process) == "sound\n" and process.wait() == 0


def redis_client(port, name):
    with connect(port) as client, client.makefile("rb") as replies:
        for number in range(1, 1 << 60):
            value = b"%d" % number * 50
            client.sendall(b"incr %s\r\nset %s%d %s\r\nget %s%d\r\n" % (name, name, number % 999, value, name, number % 999))
            assert [replies.readline() for _ in range(4)] == [b":%d\r\n" % number, b"+OK\r\n", b"$%d\r\n" % len(value), value + b"\r\n"]
            if number % 500 == 0:
                client.sendall(b"bgsave\r\n")
                assert b"Background sav" in replies.readline()
            yield


def test_redis(tmp_path):
    need_program("redis-check-rdb")  # the same binary
    port = free_port()
    (tmp_path / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    with running([tmp_path / "redis-server", "--bind", "127.0.0.1", "--port", port, "--logfile", "log"], tmp_path) as server:
        connect(port).close()
        attach_under_load([server.pid], redis_client(port, b"a"), redis_client(port, b"b"))
        server.terminate()
        assert server.wait() == 0
    log = (tmp_path / "log").read_text()
    assert "Background saving terminated with success" in log and "terminated by signal" not in log
    subprocess.run(["redis-check-rdb", tmp_path / "dump.rdb"], check=True, capture_output=True)


def echo_client(port):
    """The server answers with the path."""
    for number in range(1 << 60):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
            for path in (f"/{number}/{part}" for part in range(50)):
                client.request("GET", path)
                assert client.getresponse().read().decode() == path
                yield


def test_nginx(tmp_path):
    port = free_port()
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "conf").write_text(f"""daemon off; worker_processes 2; pid pid; events {{}}
        http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; return 200 $uri; }} }}""")
    with running([service("usr/sbin/nginx"), "-p", tmp_path, "-c", "conf", "-e", "log"], tmp_path) as server:
        try:
            await_that(lambda: len(children(server.pid)) == 2)
            workers = children(server.pid)
            attach_under_load([server.pid, *workers], echo_client(port), echo_client(port))
            assert children(server.pid) == workers
        finally:
            server.terminate()
            status = server.wait()
    assert status == 0 and (tmp_path / "log").read_text() == ""


def test_haproxy(tmp_path):
    port = free_port()
    (tmp_path / "conf").write_text(f"""
        global
            maxconn 100
            nbthread 3
        frontend front
            mode http
            timeout client 900s
            bind 127.0.0.1:{port}
            stick-table type string len 64 size 10k expire 1h store http_req_cnt
            http-request track-sc0 path
            http-request return status 200 content-type text/plain lf-string %[path]\n""")
    with running([service("usr/sbin/haproxy"), "-db", "-f", "conf"], tmp_path) as server:
        connect(port).close()
        attach_under_load([server.pid], echo_client(port), echo_client(port))
        server.send_signal(signal.SIGUSR1)
        assert server.wait() == 0


def test_postgres():
    """Transfers go on in lasting sessions and in new ones, and the balances must add up afterwards."""
    programs = service("usr/lib/postgresql/*/bin/postgres").parent
    with tempfile.TemporaryDirectory() as folder:
        user = {"user": NOBODY, "group": NOBODY} if os.getuid() == 0 else {}
        if user:
            os.chown(folder, NOBODY, NOBODY)

        def start(name, *arguments):
            return subprocess.Popen([programs / name, *arguments], cwd=folder, text=True, **user,
                                    env={**ENV, "PGHOST": folder, "PGUSER": "test", "PGDATABASE": "postgres"},
                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

        def finish(name, *arguments):
            with start(name, *arguments) as process:
                output = process.communicate()[0]
            assert process.returncode == 0, output

        def sessions():
            """Those that are in a transfer just now."""
            with contextlib.suppress(OSError):
                return [pid for pid in children(server.pid) if b"in transaction" in Path(f"/proc/{pid}/cmdline").read_bytes()]
            return []

        def short_sessions():
            while True:
                yield finish("pgbench", "-n", "-C", "-t", "5")

        finish("initdb", "-N", "-A", "trust", "-U", "test", "data")
        with start("postgres", "-D", "data", "-F", "-h", "", "-k", folder, "-c", "shared_buffers=4MB", "-c", "autovacuum=off") as server:
            try:
                assert any("ready to accept" in line for line in server.stdout)
                finish("pgbench", "-i", "-q")
                await_that(lambda: not sessions())
                with start("pgbench", "-n", "-c", "2", "-T", "3600") as lasting:
                    try:
                        seen = set()
                        await_that(lambda: seen.update(sessions()) or len(seen) == 2)
                        attach_under_load([server.pid, *seen], short_sessions())
                        assert lasting.poll() is None and seen <= set(children(server.pid))
                    finally:
                        lasting.kill()
                Path(folder, "check").write_text("select 1 / ((select sum(abalance) from pgbench_accounts) = "
                                                 "(select sum(delta) from pgbench_history))::int")
                finish("pgbench", "-n", "-t", "1", "-f", "check")
            finally:
                server.send_signal(signal.SIGINT)
                log = server.communicate()[0]
        assert server.returncode == 0 and "terminated by signal" not in log and "PANIC" not in log
