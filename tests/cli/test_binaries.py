"""Finding and checking binaries and debug files."""
import contextlib
import http.server
import json
import lzma
import os
import re
import shutil
import subprocess
import threading
from types import SimpleNamespace

import pytest
from support.heapcore import ask, need, need_program, run
from support.programs import SOURCES, build, cached, core_of
from support.typed import counts_by_type, first, planted

pytestmark = pytest.mark.sanitized_in_full


def tool(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


def has_types(core, *options):
    return "struct session" in counts_by_type(core, *options)


def notes(core, *options):
    return "\n".join(ask(core, "summarize used", *options)["notes"])


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)
    return path


def moved_away(*flags):
    """A core of a stripped program that is no longer where it ran, and its parts."""
    whole = planted("-O2", "-g", *flags)

    def make(folder):
        tool("objcopy", "--only-keep-debug", whole, folder / "symbols.dbg")
        tool("objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/symbols.dbg", whole, folder / "stripped")
        ran = place(folder / "stripped", folder / "bin/server")
        (folder / "core").symlink_to(core_of([ran]))
        ran.unlink()

    folder = cached("moved", str(whole), make)
    build_id = "".join(re.findall(r"Build ID: (\w+)", tool("readelf", "-n", whole)))
    return SimpleNamespace(core=(folder / "core").resolve(), whole=whole, stripped=folder / "stripped", id=build_id,
                           debug=folder / "symbols.dbg", path=str(folder / "bin/server"),
                           by_id=f".build-id/{build_id[:2]}/{build_id[2:]}.debug")


@pytest.fixture(name="moved")
def fixture_moved():
    return moved_away()


def test_a_missing_program_is_named_and_changes_no_count(moved):
    assert f"{moved.path} was not found" in notes(moved.core) and not has_types(moved.core)
    assert has_types(moved.core, "--exe", moved.whole)
    answers = [ask(moved.core, "count leaked", *options) for options in ([], ["--no-binaries"], ["--exe", moved.whole])]
    assert answers[0]["count"] > 500 and answers[0] == answers[1] == answers[2]


def test_no_binaries_reads_no_file():
    core = core_of([planted("-O2", "-g")])
    assert not counts_by_type(core, "--no-binaries") and not notes(core, "--no-binaries")


@pytest.mark.parametrize("option, problem", [("--exe", "not a regular file"), ("--sysroot", "not a folder"),
                                             ("--debug-dir", "not a folder")])
def test_bad_paths_are_errors(moved, option, problem, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert problem in run(option, tmp_path / "pipe", "-c", "count used", moved.core, status=2).stderr
    assert "No such file" in run(option, tmp_path / "absent", "-c", "count used", moved.core, status=2).stderr


def test_another_build_is_named_and_not_used(moved, tmp_path):
    other = planted("-O0", "-gdwarf-4")
    assert re.search(f"{other} is not used: its build-id is .* needs {moved.id}", notes(moved.core, "--exe", other))
    assert not has_types(moved.core, "--exe", other)
    options = "--exe", place(moved.stripped, tmp_path / "server"), "--debug-dir", tmp_path
    assert f"{place(other, tmp_path / moved.by_id)} is not used" in notes(moved.core, *options)
    assert not has_types(moved.core, *options)


@pytest.mark.parametrize("where", ["symbols.dbg", ".debug/symbols.dbg", "store/symbols.dbg", "store/{}"])
def test_separate_debug_files(moved, where, tmp_path):
    (tmp_path / "store").mkdir()
    options = "--exe", place(moved.stripped, tmp_path / "server"), "--debug-dir", tmp_path / "store"
    assert not has_types(moved.core, *options)
    place(moved.debug, tmp_path / where.format(moved.by_id))
    assert has_types(moved.core, *options)


def test_a_debug_file_serves_without_its_program(moved):
    assert has_types(moved.core, "--exe", moved.debug)


@pytest.mark.parametrize("kind", ["zlib", "zlib-gnu"])
def test_compressed_debug_sections(moved, kind, tmp_path):
    tool("objcopy", f"--compress-debug-sections={kind}", moved.whole, tmp_path / "packed")
    assert has_types(moved.core, "--exe", tmp_path / "packed")


def test_a_cut_debug_file_costs_only_names(moved, tmp_path):
    (tmp_path / "symbols.dbg").write_bytes(moved.debug.read_bytes()[:4000])
    assert not has_types(moved.core, "--exe", place(moved.stripped, tmp_path / "server"))


def test_debug_files_that_share_a_part(moved, tmp_path):
    need_program("dwz")
    files = place(moved.debug, tmp_path / "symbols.dbg"), place(moved.debug, tmp_path / "twin.dbg")
    tool("dwz", "-m", "common.dbg", *files, cwd=tmp_path)
    options = "--exe", place(moved.stripped, tmp_path / "server")
    assert counts_by_type(moved.core, *options) == counts_by_type(moved.core, "--exe", moved.whole)
    (tmp_path / "common.dbg").unlink()
    assert "it needs common.dbg" in notes(moved.core, *options)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_split_dwarf(compiler, tmp_path):
    need_program(compiler)
    tool(compiler, "-O1", "-g", "-gsplit-dwarf", "-c", SOURCES / "typed/planted.c", SOURCES / "typed/vault.c", cwd=tmp_path)
    tool(compiler, "-pthread", "planted.o", "vault.o", "-o", "split", cwd=tmp_path)
    core = core_of([tmp_path / "split"])
    assert counts_by_type(core).keys() >= {"struct session", "struct vault", "struct point"}
    (tmp_path / "planted.dwo").unlink()
    assert "planted.dwo, which was not found" in notes(core)
    os.mkfifo(tmp_path / "planted.dwo")
    assert "is not used" in notes(core)


def test_without_build_ids_contents_and_checksums_decide(tmp_path):
    moved = moved_away("-Wl,--build-id=none")
    assert "what the core kept of it differs" in notes(moved.core, "--exe", planted("-O0", "-gdwarf-4"))
    program, debug = place(moved.stripped, tmp_path / "server"), place(moved.debug, tmp_path / "symbols.dbg")
    assert has_types(moved.core, "--exe", program)
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert "checksum" in notes(moved.core, "--exe", program) and not has_types(moved.core, "--exe", program)


def test_a_qemu_core_refuses_other_files():
    need_program("aarch64-linux-gnu-gcc")
    core = core_of([planted("-O2", "-g", compiler="aarch64-linux-gnu-gcc")], "qemu")
    assert "what the core kept of it differs" in notes(core, "--exe", planted("-O1", compiler="aarch64-linux-gnu-gcc"))
    assert "not built for aarch64" in notes(core, "--exe", planted("-O2", "-g"))


def test_links_in_a_sysroot_stay_inside_it(moved, tmp_path):
    place(moved.stripped, tmp_path / "opt/app-1.0/server")
    place(moved.debug, tmp_path / "usr/lib/debug" / moved.by_id)
    (tmp_path / "opt/app").symlink_to("../../../../opt/app-1.0")
    link = tmp_path / moved.path.lstrip("/")
    link.parent.mkdir(parents=True)
    link.symlink_to("/opt/app/server")
    assert has_types(moved.core, "--sysroot", tmp_path) and not notes(moved.core, "--sysroot", tmp_path)
    for make_useless in (lambda: link.symlink_to(moved.path), lambda: os.mkfifo(link)):
        link.unlink()
        make_useless()
        assert "was not found" in notes(moved.core, "--sysroot", tmp_path)


@contextlib.contextmanager
def debuginfod_server(files):
    """Serves {path: file} on loopback. Yields its address, and the paths that were asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files[self.path].read_bytes() if self.path in files else b""
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.parametrize("is_honest", [True, False])
def test_debuginfod_is_asked_only_on_request(moved, is_honest, tmp_path):
    need("libdebuginfod.so.1" in tool("/sbin/ldconfig", "-p"), "libdebuginfod")
    files = {f"/buildid/{moved.id}/executable": moved.stripped,
             f"/buildid/{moved.id}/debuginfo": moved.debug if is_honest else planted("-O0", "-gdwarf-4")}

    def names_sessions(*options, env):
        groups = json.loads(run(*options, "--json", "-c", "summarize used", moved.core, env=env).stdout)["groups"]
        return any(group["type"] == "struct session" for group in groups)

    with debuginfod_server(files) as (address, asked):
        env = {"DEBUGINFOD_URLS": address, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        assert not names_sessions(env=env)
        assert not asked
        is_named = names_sessions("--debuginfod", env=env)
    assert is_named == is_honest and set(files) <= set(asked)
    assert "DEBUGINFOD_URLS" in run("--debuginfod", "-c", "count used", moved.core, status=2).stderr


@pytest.mark.parametrize("flags", ["-g", "-g -ftls-model=initial-exec", "-g -mtls-dialect=gnu2", "-g -m32", "-g0"])
def test_a_librarys_globals_and_thread_locals(flags):
    width = [flag for flag in flags.split() if flag == "-m32"]
    library = build("typed/library.c", "-shared", "-fPIC", *flags.split())
    core = core_of([build("typed/library.c", "-DPROGRAM", *width), library])
    shelf, drawer = (ask(core, f"explain {address}") for address in (core.parent / "output").read_text().split())
    assert shelf["path"][0]["name"].startswith("g_shelf")
    if flags != "-g0":
        assert (shelf["type"], drawer["type"]) == ("struct shelf", "struct drawer")
        assert drawer["path"][-1]["name"] == "t_drawer"


def test_a_stack_address_is_placed_in_its_frame_and_line():
    core = core_of([planted("-O0", "-gdwarf-4")], "gcore")
    slot = ask(core, f"explain {first(core, 'struct point'):#x}")["path"][0]["address"]
    assert re.search(r"in the frame of main \(planted.c:\d+\)", ask(core, f"describe {slot}")["description"])


def test_symbols_packed_into_a_stripped_file(tmp_path):
    whole = planted("-O0", "-gdwarf-4")
    core = core_of([whole], "gcore")
    tool("objcopy", "--strip-debug", whole, tmp_path / "symbols")
    (tmp_path / "symbols.xz").write_bytes(lzma.compress((tmp_path / "symbols").read_bytes()))
    tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/symbols.xz", whole, tmp_path / "mini")
    root = ask(core, f"explain {first(core, 'struct point'):#x}", "--exe", tmp_path / "mini")["path"][0]
    assert root["name"].startswith("stack (in frame main")


@pytest.mark.parametrize("compiler, flags, writer", [("gcc", [], "kernel"), ("gcc", ["-m32"], "kernel"),
                                                     ("aarch64-linux-gnu-gcc", ["-static"], "qemu")])
def test_variables_are_found_beyond_a_signal_handler(compiler, flags, writer):
    need_program(compiler)
    core = core_of([build("typed/handler.c", "-O2", "-g", *flags, compiler=compiler)], writer)
    assert counts_by_type(core)["struct parcel"] == 1
