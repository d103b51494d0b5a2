"""Heap profiles: decoded here, and as Go's pprof reads them."""
import gzip
import re
import subprocess

import pytest
from support.heapcore import ask, need_program
from support.programs import ENV
from support.shared_cores import hostile_core, server_cores


def take_varint(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 0x7f) << shift, shift + 7
        if byte < 0x80:
            return value
    return None


def varints(data):
    data = iter(data)
    return list(iter(lambda: take_varint(data), None))


def fields(message):
    """From a field's number to its values, which are numbers or bytes."""
    data, found = iter(message), {}
    while (key := take_varint(data)) is not None:
        value = take_varint(data)
        found.setdefault(key >> 3, []).append(bytes(next(data) for _ in range(value)) if key & 7 == 2 else value)
    return found


def exported(core, path, tree=""):
    ask(core, f"export pprof {path} {tree}")
    return path


def samples_of(path):
    """Each is its frames (name, file, line) from the outermost, its count, its bytes and its tags."""
    profile = fields(gzip.decompress(path.read_bytes()))
    strings = [text.decode() for text in profile[6]]
    functions = {each[1][0]: (strings[each[2][0]], strings[each[4][0]]) for each in map(fields, profile[5])}
    lines = {each[1][0]: fields(each[4][0]) for each in map(fields, profile[4])}
    frames = {key: (*functions[line[1][0]], line[2][0]) for key, line in lines.items()}
    assert strings[0] == "" and [strings[fields(each)[1][0]] for each in profile[1]] == ["inuse_objects", "inuse_space"]
    return [([frames[key] for key in reversed(varints(each[1][0]))], *varints(each[2][0]),
             {strings[tag[1][0]]: strings[tag[2][0]] for tag in map(fields, each.get(3, []))})
            for each in map(fields, profile[2])]


@pytest.mark.parametrize("tree, frame", [("owners", "shop::g_cache"), ("sites", "cache_response")])
def test_a_profile_adds_up(tmp_path, tree, frame):
    core = server_cores()[0]
    samples = samples_of(exported(core, tmp_path / "out", tree))
    leaked = [sample for sample in samples if sample[3].get("state") in ("leaked", "doubtful")]
    for members, chosen in (("used", samples), ("leaked", leaked)):
        total = ask(core, f"count {members}")
        assert [sum(sample[column] for sample in chosen) for column in (1, 2)] == [total["count"], total["bytes"]]
    largest = max(samples, key=lambda sample: sample[2])[0]
    assert any(frame in name and (tree == "owners" or file.endswith("server.cpp") and line) for name, file, line in largest)


def test_names_stay_the_same_as_the_process_grows(tmp_path):
    """The second profile also replaces the first, though other compressed files are never overwritten."""
    first, last = ({tuple(frames) for frames, _, size, _ in samples_of(exported(core, tmp_path / "out")) if size > 20_000}
                   for core in server_cores()[::2])
    assert len(first) > 3 and first <= last


def test_names_stay_text_and_the_data_stays_out(tmp_path):
    contents = gzip.decompress(exported(hostile_core(), tmp_path / "out").read_bytes())
    assert b"\\x1b[31m" in contents and b"\x1b[31m" not in contents and b"SECRET" not in contents


@pytest.mark.full
@pytest.mark.parametrize("tree, name", [("owners", "shop::g_cache"), ("sites", "shop::Page::Page")])
def test_pprof_shows_and_compares_profiles(tmp_path, tree, name):
    need_program("go")
    first, last = server_cores()[::2]
    before, after = exported(first, tmp_path / "before", tree), exported(last, tmp_path / "after", tree)

    def top(*options):
        done = subprocess.run(["go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", *options, after],
                              env={**ENV, "HOME": str(tmp_path)}, capture_output=True, text=True, check=True)
        assert not done.stderr and "Type: inuse_space" in done.stdout
        return int(re.search(r"accounting for (\d+)B", done.stdout)[1]), done.stdout.split("cum%\n")[1].splitlines()

    used = [ask(core, "count used")["bytes"] for core in (first, last)]
    assert top()[0] == used[1]
    assert top("-tagfocus=state=leaked,doubtful")[0] == ask(last, "count leaked")["bytes"]
    growth, rows = top(f"-diff_base={before}")
    assert growth == used[1] - used[0] and name in rows[0]
