"""The containers of libc++, Abseil, Boost and Qt, and std::function."""
import os
import subprocess

import pytest
from support.heapcore import ask, need, need_program
from support.programs import build, core_of

full = pytest.mark.full


def sessions(library, *flags):
    if library == "libstdc++":
        return core_of([build("typed/sessions.cpp", "-g", *flags)])
    need_program("clang++")
    need(os.path.isdir("/usr/include/c++/v1"), "libc++-dev")
    return core_of([build("typed/sessions.cpp", "-std=c++17", "-stdlib=libc++", "-g", *flags, compiler="clang++")])


def flags_for(*packages):
    need(not subprocess.run(["pkg-config", "--exists", *packages], check=False).returncode, packages[0])
    return subprocess.run(["pkg-config", "--cflags", "--libs", *packages], check=True, capture_output=True, text=True).stdout.split()


def rows_by_path(core, *options):
    rows, waiting = {}, ask(core, "top", *options)["owners"]
    while waiting:
        row = waiting.pop()
        waiting += row["children"]
        rows[row["path"]] = row
    return rows


def fields(core, row):
    return {field["name"]: field["value"] for field in ask(core, f"describe {row['example']}")["fields"]}


@pytest.mark.parametrize("library", ["libstdc++", "libc++"])
def test_standard_containers_have_their_entries_and_elements(library):
    core = sessions(library)
    rows = rows_by_path(core)
    assert {name: (rows[name]["type"], rows[name]["entries"]) for name in ("g_sessions", "g_names", "g_numbers", "g_queue", "g_log")} == {
        "g_sessions": ("std::unordered_map<std::string, std::unique_ptr<Session>>", 500),
        "g_names": ("std::map<int, std::string>", 500),
        "g_numbers": ("std::set<int>", 500),
        "g_queue": ("std::deque<std::string>", 490),
        "g_log": ("std::list<std::string>", 500)}
    assert rows["g_chain"]["type"] == "std::forward_list<long>"
    for path in ("g_sessions[*].first", "g_sessions[*].second.user", "g_sessions[*].second.ids", "g_names[*].second",
                 "g_accounts[*].note", "g_accounts[*].history", "g_sessions[*].second.on_close.farewell"):
        assert (rows[path]["instances"], rows[path]["guess"]) == (500, False), path
    assert "lambda at sessions.cpp:43" in rows["g_sessions[*].second.on_close"]["type"]
    session = fields(core, rows["g_sessions[*].second"])
    assert session["tag"] == '"short"' and session["ids"].startswith("length 50 ")


def test_libcxx_containers_are_found_by_their_shapes():
    groups = ask(sessions("libc++"), "summarize used", "--no-binaries")["groups"]
    counts = {group["type"]: group["count"] for group in groups}
    expected = {"%LongString": 6 * 500 + 490, "%MapOrSetNode": 1000, "%UnorderedMapOrSetNode": 500, "%UnorderedMapOrSetBuckets": 1,
                "%ListNode": 500, "%VectorBody": 1001, "%DequeMap": 1, "%DequeBlock": 3}
    assert {name: counts.get(name) for name in expected} == expected


def test_a_word_in_the_rounding_of_a_node_owns_nothing():
    rows = rows_by_path(core_of([build("typed/rounding.cpp", "-g")]))
    assert rows["g_positions"]["count"] == 300
    assert (rows["g_customers"]["count"], rows["g_customers"]["also_reached_from"]) == (1200, [])


@full
def test_abseil():
    rows = rows_by_path(core_of([build("typed/abseil.cpp", "-g", *flags_for("absl_flat_hash_map", "absl_hash"))]))
    assert {name: (rows[name]["type"], rows[name]["entries"]) for name in ("g_flat", "g_names", "g_numbers")} == {
        "g_flat": ("absl::flat_hash_map<int, std::unique_ptr<Session>>", 1900),
        "g_names": ("absl::btree_map<int, std::string>", 2000),
        "g_numbers": ("absl::btree_set<int>", 2000)}
    assert (rows["g_flat[*].second.user"]["instances"], rows["g_names[*].second"]["instances"]) == (1900, 2000)


@full
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_boost_multi_index(compiler):
    need(os.path.isdir("/usr/include/boost"), "libboost-dev")
    core = core_of([build("typed/boost.cpp", "-std=c++17", "-g", compiler=compiler)])
    rows = rows_by_path(core)
    for name, count in {"g_ordered": 1000, "g_hashed": 1000, "g_sequenced": 1000, "g_random": 900, "g_all": 1000}.items():
        assert (rows[name]["type"], rows[name]["entries"]) == ("boost::multi_index_container<Session>", count)
        assert (rows[f"{name}[*].user"]["instances"], rows[f"{name}[*].user"]["guess"]) == (count, False)
    groups = {group["type"]: group["count"] for group in ask(core, "summarize used")["groups"]}
    assert groups["boost::multi_index_container<Session> node"] == 4900
    assert groups["boost::multi_index_container<Session> index"] == 6 + 4  # end nodes and tables
    assert rows["g_bimap.core"]["entries"] == 1000


@full
@pytest.mark.parametrize("version", [5, 6])
def test_qt(version):
    core = core_of([build("typed/qt.cpp", "-g", "-fPIC", *flags_for(f"Qt{version}Core"))], env={"G_SLICE": "always-malloc"})
    rows = rows_by_path(core)
    entries = {name: rows[name]["entries"] for name in ("g_cache", "g_lines", "g_pages", "g_map" if version == 5 else "g_map.d.m")}
    assert sorted(entries.values()) == [999, 1000, 1000, 1000]
    for path, name in (("g_cache[*].key", "QString"), ("g_cache[*].value", "QByteArray"), ("g_pages[*].title", "QString")):
        assert (rows[path]["type"], rows[path]["instances"]) == (name, 1000)
    assert any(path.startswith("g_folders") and path.endswith(".value.name") for path in rows)
    assert fields(core, rows["g_front"])["title"].startswith('"caf\\u00e9 menu"')
    assert ask(core, "leaks")["causes"][0]["sample"].startswith('u"lost text number ')
