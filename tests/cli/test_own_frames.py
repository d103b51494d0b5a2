"""A site is the program's own innermost frame and the library function that it called."""
import json
import shutil

import pytest

from support.heapcore import ask, need_program, run, text
from support.programs import core_of
from support.recorder import functions, line_of, other_build, preload, program, recorded_core


def client(*flags, compiler=None):
    """Its library is stripped and has a version, as a distribution's does."""
    built = program("store.c", "-shared", "-fPIC", "-s", "-Wl,-soname,libstore.so.1", compiler=compiler)
    library = built.with_name("libstore.so.1")
    if not library.exists():
        library.hardlink_to(built)
    return program("client.c", library, f"-Wl,-rpath,{library.parent}", *flags, compiler=compiler)


def by_size(core, command="sites", *options):
    sites = [site for site in ask(core, command, *options)["sites"] if site["count"]]
    return {size: [site for site in sites if site["requested"] == size * site["count"]] for size in range(600, 1200, 100)}


def assert_calls_are_named(sites):
    for size, call in {600: "store_open(i)", 700: "store_open_by_tail_call(i)", 800: "store_buffer()"}.items():
        [site] = sites[size]
        assert (site["count"], site["name"], site["via"]) == (30, "lose_handles", call.split("(")[0])
        assert (site["frames"][0]["line"], site["frames"][0]["language"]) == (line_of("recorder/client.c", call), "native")


@pytest.fixture(scope="module")
def core():
    return recorded_core(client())


@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-fcf-protection", "-Wl,-z,ibtplt"]], ids=str)
def test_stacks_merge_at_the_call_of_the_library(flags):
    assert_calls_are_named(by_size(recorded_core(client(*flags))))


@pytest.mark.unsanitized
@pytest.mark.full
def test_calls_are_named_on_aarch64():
    need_program("aarch64-linux-gnu-gcc")
    need_program("qemu-aarch64")
    built = client("-mbranch-protection=standard", compiler="aarch64-linux-gnu-gcc")
    core = core_of([built], "qemu", {"QEMU_SET_ENV": f"LD_PRELOAD={other_build('aarch64-linux-gnu-gcc')}"})
    assert_calls_are_named(by_size(core, "sites", "--exe", built))


def test_a_callback_is_the_programs_own(core):
    [site] = by_size(core)[900]
    assert (site["name"], site["via"], site["inner_frames"]) == ("on_visit", None, [])


def test_a_librarys_allocator_is_folded_even_without_a_frame_of_its_name(core):
    [site] = by_size(core, "sites /inner")[1100]
    assert (site["name"], site["via"]) == ("keep_only_the_last", None)


@pytest.mark.parametrize("command", ["sites", "sites leaked", "sites anchored"])
def test_a_site_of_lost_blocks_is_not_called_bounded(core, command):
    [site] = by_size(core, command)[1100]
    assert site["verdict"] == "mostly leaked"
    assert [site["verdict"] for site in by_size(core)[600]] == ["all leaked"]


def test_the_inner_frames_stay_at_hand(core):
    [site] = by_size(core)[600]
    assert {frame["module"] for frame in site["inner_frames"]} == {"libstore.so.1"}
    assert site["inner_frames"][-1]["function"] == "store_open"
    inner = by_size(core, "sites /inner")[600]
    assert len(inner) == 30 and {site["frames"][0]["module"] for site in inner} == {"libstore.so.1"}


def test_a_depth_gives_the_librarys_frames_first_and_reaches_the_program(core):
    [site] = by_size(core, "sites /depth 2")[600]
    assert site["count"] == 30 and site["frames"][0]["module"] == "libstore.so.1"
    assert [frame["function"] for frame in site["frames"][-3:]] == ["store_open", "lose_handles", "main"]


def test_every_command_shows_the_call(core, tmp_path):
    place = f"store_open, from lose_handles at client.c:{line_of('recorder/client.c', 'store_open(i)')}"
    assert f"30 x {place}" in text(core, "sites") and "'/inner'" in text(core, "sites")
    text(core, f"export folded {tmp_path / 'folded'} sites")
    assert f"main;{place} " in (tmp_path / "folded").read_text()
    assert f"allocated in {place}" in text(core, "leaks")
    assert f"by {place}" in text(core, f"describe allocation {by_size(core)[600][0]['example']}")


def test_a_stripped_program_that_lives_in_its_library_shows_the_librarys_frames(core):
    [site] = by_size(core)[1000]
    assert (site["name"], site["via"]) == ("main", "store_visit")
    [site] = by_size(recorded_core(client("-s")))[1000]
    assert site["frames"][0]["module"] == "libstore.so.1"


@pytest.mark.parametrize("name, call", [("libstore.so.1 under store_open", "store_open"), ("store_buffer", "store_buffer")])
def test_rules_match_the_call_and_the_name_that_a_site_had_before(core, tmp_path, name, call):
    def remaining(*options):
        return json.loads(run("--json", "--check", *options, core, status=1).stdout)["reasons"]

    (tmp_path / "rules").write_text(f"leak:^{name}$\n")
    before, after = remaining(), remaining("--suppress", tmp_path / "rules")
    [gone] = [reason for reason in before if reason not in after]
    assert gone["rule"].startswith(f"leak:^{call}$ size=")


def test_a_baseline_with_the_earlier_names_of_sites_shows_no_growth(core, tmp_path):
    run("--save", tmp_path / "now", core)
    saved = (tmp_path / "now").read_text()
    assert '"sites=2",' in saved and '"site":"lose_handles"' in saved
    (tmp_path / "earlier").write_text(saved.replace('"sites=2",', "").replace('"site":"lose_handles"', '"site":"libstore.so.1"'))
    answer = json.loads(run("--json", "--diff", tmp_path / "earlier", core).stdout)
    assert answer["rows"] and {row["trend"] for row in answer["rows"]} == {"steady"}


def test_an_unloaded_library_has_lines_only_while_its_own_file_is_there(tmp_path):
    first, second = (program("plugin.c", "-shared", "-fPIC", f"-DNAME={name}") for name in ("from_one", "from_two"))
    copy = shutil.copy(first, tmp_path / "libgone.so")
    core = core_of([program("plugin_host.c"), copy, second], env=preload())

    def frame():
        [site] = [site for site in ask(core, "sites")["sites"] if site["frames"][0]["module"] == "libgone.so"]
        assert "main" in functions(site)
        return site["frames"][0]

    assert (frame()["function"], frame()["line"]) == ("from_one", line_of("recorder/plugin.c", "malloc(200)"))
    shutil.copy(second, copy)
    assert (frame()["function"], frame()["line"]) == (None, None) and frame()["offset"]
    assert "(unloaded)" in text(core, "sites")
