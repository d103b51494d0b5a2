"""Packed cores, told by their contents."""
import base64
import functools
import os
import resource
import subprocess
import zlib

import pytest

from support.heapcore import BINARY, SANITIZERS, need_program, run, text
from support.planted import assert_exact, manifest_of, planted
from support.programs import ENV

PACKERS = ["zstd", "zstd --long=31", "lz4", "xz -0", "gzip -1"]


@functools.lru_cache
def plain():
    return planted("layout").read_bytes()


def pack(packer, data):
    need_program(packer.split()[0])
    return subprocess.run(packer.split(), input=data, capture_output=True, check=True).stdout


def report(stream):
    """As apport writes it: the first line has the header alone, and each line is encoded by itself."""
    parts = [stream[:10]] + [stream[at:at + 1000] for at in range(10, len(stream), 1000)]
    return (b"ProblemType: Crash\nProcMaps:\n 400000-401000 r-xp\nCoreDump: base64\n"
            + b"".join(b" " + base64.b64encode(part) + b"\n" for part in parts) + b"Signal: 6\n")


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "nameless").write_bytes(data)
        return tmp_path / "nameless"
    return save


def assert_same(path):
    assert_exact(path, manifest_of(planted("layout")))


def refusal(path, **options):
    done = run("-c", "count used", path, status=2, **options)
    assert not done.stdout and done.stderr.count("\n") == 1
    return done.stderr


@pytest.mark.parametrize("packer", PACKERS)
def test_packed(packer, saved):
    assert_same(saved(pack(packer, plain())))


@pytest.mark.parametrize("packer", PACKERS)
def test_two_streams_in_one_file(packer, saved):
    assert_same(saved(pack(packer, plain()[:100001]) + pack(packer, plain()[100001:])))


@pytest.mark.parametrize("packer", ["gzip", "zstd", 6, 9])
def test_crash_report(packer, saved):
    assert_same(saved(report(pack(packer, plain()) if isinstance(packer, str) else zlib.compress(plain(), packer))))


def test_crash_report_without_a_core(saved):
    assert "no CoreDump field" in refusal(saved(b"ProblemType: Crash\nSignal: 6\n"))


@pytest.mark.parametrize("packer", ["cat", "zstd"])
def test_standard_input(packer):
    done = run("-c", "count leaked", "-", input=pack(packer, plain()))
    assert (done.stdout.decode(), done.stderr) == (text(planted("layout"), "count leaked"), b"")


@pytest.mark.parametrize("packer", PACKERS)
def test_bad_checksum(packer, saved):
    data = bytearray(pack(packer, plain()))
    data[{"gzip": -6, "xz": -30}.get(packer.split()[0], -2)] ^= 0x55
    assert "data is damaged" in refusal(saved(data))


@pytest.mark.parametrize("packer", PACKERS)
def test_a_stream_that_ends_early_is_a_cut_core(packer, saved):
    half = len(plain()) // 2
    done = run("-c", "count used", saved(pack(packer, plain()[:half]) + pack(packer, plain()[half:])[:40]), status=3)
    assert "cut short" in done.stderr.splitlines()[0] and "are missing" in done.stderr
    assert "allocations use" in done.stdout


def test_something_else_inside(saved):
    assert "holds no ELF core" in refusal(saved(pack("gzip", b"just text" * 100)))


def test_the_limit(saved):
    path = saved(pack("zstd", plain()))
    assert "limit of 1,048,576 bytes; raise HEAPCORE_UNPACK_LIMIT" in refusal(path, env={"HEAPCORE_UNPACK_LIMIT": "1M"})
    assert "give a size" in refusal(path, env={"HEAPCORE_UNPACK_LIMIT": "lots"})


def test_no_room(saved):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))
    assert "set TMPDIR to a folder with more room" in refusal(saved(pack("zstd", plain())), preexec_fn=fill_disk)


def test_the_unpacked_file_is_sparse_private_and_unlinked(saved, tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    with subprocess.Popen([BINARY, saved(pack("zstd", plain()))], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**ENV, **SANITIZERS, "TMPDIR": str(folder)}) as process:
        process.stdin.write(b"count used\n")
        process.stdin.flush()
        assert b"allocations use" in process.stdout.readline()
        links = [f"/proc/{process.pid}/fd/{fd}" for fd in os.listdir(f"/proc/{process.pid}/fd")]
        (status,) = [os.stat(link) for link in links if os.readlink(link).startswith(str(folder))]
    assert (status.st_size, status.st_nlink, status.st_mode & 0o077) == (len(plain()), 0, 0)
    assert status.st_blocks * 512 < status.st_size // 2
    assert not os.listdir(folder)
