"""save, and diff on snapshots."""
import json
import shutil

import pytest
from support import workloads
from support.heapcore import run
from support.programs import SOURCES, build, core_of

# Written by the first release, of `growth_kinds 50` at its first and last phase.
VERSION_1 = [SOURCES / f"shapes/snapshot-1-{name}.json" for name in ("before", "after")]


def diff(*files, status=0):
    return json.loads(run("--json", "--diff", *files, status=status).stdout)


def changes(answer):
    return [(row["trend"], row["counts"]) for row in answer["rows"] if row["trend"] != "steady"]


def save(core, path, *options, status=0):
    run(*options, "--save", path, core, status=status)
    return path


def owners(length, *flags):
    return core_of([build("shapes/owners.c", "-fno-builtin", *flags), length])


def test_a_snapshot_stands_in_for_a_core(tmp_path):
    cores = workloads.rust("growth_kinds")
    saved = [save(core, tmp_path / f"{phase}.json") for phase, core in enumerate(cores)]
    assert changes(diff(*saved)) == changes(diff(saved[0], cores[1], saved[2])) == changes(diff(*cores))
    assert saved[2].stat().st_size < 8000
    assert "LLL" not in saved[2].read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.json", "1.json", "2.json"]


def test_version_1_still_opens():
    cache, history, lost = diff(*VERSION_1)["rows"][:3]
    assert [row["trend"] for row in (cache, history, lost)] == ["growing", "growing", "leaking"]
    assert cache["counts"] == history["counts"] == lost["counts"] == [50, 150]
    assert history["name"].startswith("history[*], in frame growth_kinds::main")


@pytest.mark.parametrize("flags", [("-O2", "-g"), ("-O1", "-s")])
def test_another_run_or_build_shows_only_the_real_growth(flags):
    before = owners(1000, "-O1", "-g")
    assert changes(diff(before, owners("01000", *flags))) == []
    assert changes(diff(before, owners(1500, *flags)))[0] == ("growing", [1000, 1500])


def test_missing_debug_information_is_no_growth(tmp_path):
    core = workloads.rust("growth_kinds")[-1]
    answer = diff(save(core, tmp_path / "plain.json", "--no-binaries"), core)
    assert {row["growth"] for row in answer["rows"]} == {0}
    assert "by size alone" in answer["notes"][-1]


def test_a_snapshot_of_a_cut_core_stays_unreliable(tmp_path):
    whole, cut = owners(1000, "-O1", "-g"), tmp_path / "cut"
    cut.write_bytes(whole.read_bytes()[:-20_000])
    answer = diff(save(cut, tmp_path / "cut.json", status=3), whole, status=3)
    assert not answer["reliable"] and "cut short" in answer["warnings"][0]


@pytest.mark.parametrize("change, message", [
    (lambda text: text[:-40], "damaged or cut short"),
    (lambda text: text + "x", "damaged or cut short"),
    (lambda text: text.replace('"version":1', '"version":2'), "newer"),
    (lambda text: text.replace('"count":', '"count":-', 1), "'count' is missing or wrong"),
    (lambda text: text.replace('"leaked"', '"gone"'), "'state'"),
    (lambda text: '{"name": "package"}', "no heapcore snapshot"),
    (lambda text: "[1]", "no heapcore snapshot"),
])
def test_a_bad_snapshot_is_a_clear_error(change, message, tmp_path):
    (tmp_path / "bad.json").write_text(change(VERSION_1[0].read_text()))
    done = run("--diff", tmp_path / "bad.json", VERSION_1[1], status=2)
    assert message in done.stderr and "bad.json" in done.stderr and not done.stdout


def test_line_endings_and_a_byte_order_mark_do_not_matter(tmp_path):
    (tmp_path / "dos.json").write_bytes(b"\xef\xbb\xbf " + VERSION_1[0].read_bytes().replace(b"\n", b" \r\n"))
    assert diff(tmp_path / "dos.json", VERSION_1[1])["rows"] == diff(*VERSION_1)["rows"]


def test_a_leak_that_stays_is_no_all_clear():
    core = owners(1000, "-O1", "-g")
    assert "was leaked already" in run("--diff", core, core).stdout


def test_save_overwrites_no_core(tmp_path):
    core = shutil.copy(owners(1000, "-O1", "-g"), tmp_path / "core")
    assert "will not be overwritten" in run("--save", core, core, status=2).stderr
    assert "earlier" in run("--diff", core, status=2).stderr
