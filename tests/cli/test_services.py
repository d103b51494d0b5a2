"""Debian's stripped builds of real services, grown for a known cause."""
import contextlib
import socket
import struct
import time

import pytest
from support.heapcore import ask, need, run
from support.programs import ROOT, running

pytestmark = pytest.mark.unsanitized
EACH_ROUND = 2000
PROGRAMS = ROOT / "build/services/usr/sbin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(port):
    for _ in range(600):
        with contextlib.suppress(ConnectionError):
            return socket.create_connection(("127.0.0.1", port))
        time.sleep(0.1)
    raise AssertionError(f"nothing listens on port {port}")


def haproxy(folder):
    """A stick table keeps an entry for each path that was ever asked for."""
    port = free_port()
    (folder / "conf").write_text(f"""
        global
            maxconn 100
            nbthread 2
        frontend front
            mode http
            timeout client 900s
            bind 127.0.0.1:{port}
            stick-table type string len 64 size 1m expire 1h store http_req_cnt
            http-request track-sc0 path
            http-request return status 200 content-type text/plain string ok\n""")
    with running([PROGRAMS / "haproxy", "-db", "-f", "conf"], folder) as server, connect(port) as client:
        for number in range(3 * EACH_ROUND):
            client.sendall(b"GET /user/%d HTTP/1.1\r\nHost: a\r\n\r\n" % number)
            client.recv(999)
            if (number + 1) % EACH_ROUND == 0:
                yield server.pid


def mosquitto(folder):
    """Messages wait for a subscriber that has gone away."""
    def counted(value):
        return struct.pack(">H", len(value)) + value

    def exchange(client, kind, body):
        length = [len(body)] if len(body) < 128 else [len(body) % 128 | 128, len(body) // 128]
        client.sendall(bytes([kind, *length]) + body)
        client.recv(5)

    hello, subscribe, publish, port = 0x10, 0x82, 0x32, free_port()
    (folder / "conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\nuser root\nlog_dest none\n")
    with running([PROGRAMS / "mosquitto", "-c", "conf"], folder) as server, connect(port) as publisher:
        with connect(port) as subscriber:
            exchange(subscriber, hello, counted(b"MQTT") + bytes([4, 0, 0, 0]) + counted(b"absent"))
            exchange(subscriber, subscribe, b"\0\1" + counted(b"jobs/#") + b"\1")
        exchange(publisher, hello, counted(b"MQTT") + bytes([4, 2, 0, 0]) + counted(b"publisher"))
        for number in range(3 * EACH_ROUND):
            exchange(publisher, publish, counted(b"jobs/x") + struct.pack(">H", number + 1) + b"p" * 800)
            if (number + 1) % EACH_ROUND == 0:
                yield server.pid


@pytest.mark.parametrize("service, owner", [(haproxy, "stktables_list"), (mosquitto, "db")], ids=["haproxy", "mosquitto"])
def test_top_and_diff_name_the_owner_that_grows(service, owner, tmp_path):
    need((PROGRAMS / service.__name__).exists(), f"{service.__name__}; run tools/unpack-services")
    cores = [tmp_path / f"core.{number}" for number in range(3)]
    with contextlib.closing(service(tmp_path)) as rounds:
        for core, pid in zip(cores, rounds):
            run("--pid", pid, "--save-core", core, "--count", "used")
    rise = ask(cores[2], "count used")["bytes"] - ask(cores[0], "count used")["bytes"]

    [holder] = [row for row in ask(cores[2], "top")["owners"] if row["name"].startswith(f"{owner} (global)")]
    assert holder["bytes"] >= 0.9 * rise and holder["count"] >= 3 * EACH_ROUND

    diff = ask(cores[2], f"diff {cores[0]} {cores[1]}")
    assert diff["owners"][0]["name"].startswith(owner) and diff["owners"][0]["growth"] >= 0.9 * rise
    assert diff["rows"][0]["trend"] == "growing" and diff["rows"][0]["name"].startswith(owner)
    assert [abs(count - EACH_ROUND * number) < 50 for number, count in enumerate(diff["rows"][0]["counts"], 1)] == [True] * 3
    for core in cores:
        core.unlink()
