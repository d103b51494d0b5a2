"""From a crash to the block that did it. AddressSanitizer's report on the same bug is the truth."""
import json
import os
import random
import re
import struct
import subprocess

import pytest

from support.crashes import STYLES, blocks_in, cases_of, died, grade
from support.heapcore import ask, run, text
from support.planted import RELEASES, TARGETS, planted
from support.programs import build, core_of
from support.recorder import preload

C, CXX = "crashes/in_c.c", "crashes/in_cxx.cpp"
HEALTHY = {"null_field": "null pointer", "null_after_free": "null pointer", "null_string": "null pointer",
           "null_call": "null pointer", "wild_number": "wild pointer", "endless_recursion": "stack overflow",
           "plain_abort": "abort", "failed_assertion": "abort"}


def crash(case, style="O2", source=C, env=None):
    return died(build(source, "-w", *STYLES[style]), case, env)


def tagged(blocks, name):
    return [address for tag, address in blocks.items() if tag.startswith(f"{name}#")][-1]


def findings(core):
    return [(each["kind"], each["culprit"] and int(each["culprit"], 16)) for each in ask(core, "corruption")["findings"]]


@pytest.mark.parametrize("style, case", [
    *(("O2", case) for case in ["stale_printf", "stale_callback", "stale_null_call", "stale_merged", "stale_in_list",
                                "stale_under_handler", "destroyed_twice", "freed_twice_large", "free_advanced",
                                "overflow_into_pointer", "wild_index", "freed_twice_mapped", "stale_reused"]),
    *(("O0", case) for case in ["stale_field", "stale_poisoned", "stale_in_list", "realloc_advanced"])])
def test_the_block_is_the_one_that_addresssanitizer_names(style, case):
    assert grade(C, case, *crash(case, style))[0] == "right"


@pytest.mark.full
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("source", [C, CXX])
def test_no_wrong_block_and_few_missed(source, style):
    grades = {case: grade(source, case, *crash(case, style, source))[0] for case in cases_of(source)}
    assert "wrong" not in grades.values(), grades
    # In these the pointer is a temporary, and glibc aborts before it has put it anywhere.
    assert {case for case in grades if grades[case] == "none"} <= {"free_member", "array_delete_of_object",
                                                                   "delete_of_second_base"}


@pytest.mark.full
def test_crashes_inside_libraries():
    source, missed = "crashes/in_libraries.cpp", {}
    flags = subprocess.check_output("pkg-config --cflags --libs glib-2.0 sqlite3 zlib openssl json-c".split(), text=True)
    for case in cases_of(source):
        core, blocks = died(build(source, "-w", "-O2", "-s", *flags.split()), case, {"G_SLICE": "always-malloc"})
        answer = ask(core, "crash", status=(0, 3))["crash"]
        # Some libraries put a header of their own before an object.
        if not answer["block"] or not 0 <= blocks["victim#0"] - int(answer["block"], 16) <= 16:
            missed[case] = answer["kind"]
    # The first two abort on an absurd length. The third gets as far as a block that was freed with the context.
    assert missed.items() <= {"glib_string_after_free": "abort", "string_after_delete": "abort",
                              "openssl_context_after_free": "use after free"}.items()


@pytest.mark.parametrize("case", ["stale_in_list", "stale_printf", "free_advanced"])
def test_damaged_code_is_survived(tmp_path, case):
    program = build(C, "-w", *STYLES["O2"])
    core, _ = died(program, case)
    headers = subprocess.check_output(["readelf", "-SW", program], text=True)
    start, size = (int(field, 16) for field in re.search(r" \.text +PROGBITS +\w+ (\w+) (\w+)", headers).groups())
    for seed in range(int(os.environ.get("HEAPCORE_TEST_ROUNDS", 3))):
        image, chance = bytearray(program.read_bytes()), random.Random(seed)
        for _ in range(size // 40):
            image[start + chance.randrange(size)] = chance.randrange(256)
        (tmp_path / "program").write_bytes(image)
        assert ask(core, "crash", "--exe", tmp_path / "program", status=(0, 3))["crash"]["sentence"]


@pytest.mark.full
@pytest.mark.parametrize("target", ["i386", *RELEASES])
@pytest.mark.parametrize("case", ["stale_cleared", "stale_merged", "free_advanced", "overflow_then_free"])
def test_other_targets(target, case):
    program = build(C, "-w", "-O2", *{**TARGETS, **RELEASES}[target])
    assert grade(C, case, *died(program, case))[0] == "right"


@pytest.mark.unsanitized
@pytest.mark.parametrize("case, phrase", [
    ("virtual_call", "made a virtual call on the freed object"), ("delete_of_array", "needs delete[]: its elements begin 8 bytes"),
    ("array_delete_of_object", "8 bytes before the block"), ("shallow_copy", "was free already")])
def test_cxx(case, phrase):
    core, blocks = crash(case, "O0", CXX)
    answer = ask(core, "crash")["crash"]
    assert phrase in answer["sentence"] and answer["proven"] and int(answer["block"], 16) in blocks.values()
    assert findings(core) == [(answer["kind"], int(answer["block"], 16))]


@pytest.mark.unsanitized
@pytest.mark.parametrize("case", HEALTHY)
def test_other_crashes_give_no_finding(case):
    core, _ = crash(case)
    answer = ask(core, "crash")["crash"]
    assert (answer["kind"], answer["heap_bug"], answer["block"]) == (HEALTHY[case], False, None)
    assert findings(core) == []


def test_the_report_names_the_block_its_type_and_its_holders():
    core, blocks = crash("stale_field", "O0")
    block, report = tagged(blocks, "session"), text(core, "crash")
    thread = re.search(r"Thread (\d+) was in", report)[1]
    assert report.startswith("Use after free in timeout_of (in_c.c:") and f"Freed block at {block:x}" in report
    assert f"in the cache of thread {thread}" in report and f"in the cache of thread {thread}" in text(core, f"describe {block:x}")
    assert "was:     struct session" in report and "probably from open_session" in report
    assert "session (in frame timeout_of" in report and ".current of the struct server" in report
    assert report.splitlines()[0].split(": ", 1)[1][:30] in " ".join(text(core, "overview", status=(0, 3)).split())


def test_proof_fails_the_check_and_less_does_not():
    core, blocks = crash("stale_field", "O0")
    assert findings(core) == [("use after free", tagged(blocks, "session"))]
    assert "corruption" in [reason["kind"] for reason in ask(core, "check", status=1)["reasons"]]
    core, _ = crash("wild_index")
    assert not ask(core, "crash")["crash"]["proven"] and findings(core) == []
    assert "corruption" not in [reason["kind"] for reason in ask(core, "check", status=(0, 1))["reasons"]]


def test_without_binaries_the_link_itself_leads_to_the_block():
    core, blocks = crash("stale_in_list")
    answer = ask(core, "crash", "--no-binaries")["crash"]
    assert answer["block"] is None or int(answer["block"], 16) in blocks.values()
    assert answer["kind"] in ("use after free", "wild pointer") and not (answer["heap_bug"] and answer["proven"])


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"])
def test_other_allocators(library):
    core, blocks = crash("stale_cleared", env={"LD_PRELOAD": library})
    answer = ask(core, "crash")["crash"]
    assert (answer["kind"], answer["proven"], int(answer["block"], 16)) == ("use after free", True, tagged(blocks, "session"))
    assert answer["allocation"]["cached_by"] == (None if "mimalloc" in library else answer["thread"])


@pytest.mark.parametrize("case, settings, allocated, freed", [
    ("stale_field", {}, "open_session", ["drop"]),
    ("stale_in_list", {}, "make_list", ["drop"]),
    ("stale_mapped", {}, "stale_mapped", ["drop"]),
    ("stale_reused", {}, None, ["drop"]),
    ("stale_after_realloc", {}, "stale_after_realloc", ["stale_after_realloc"]),
    ("freed_twice", {}, "open_session", ["drop"]),  # the first time, not the second
    ("stale_cleared", {"frees": "stacks"}, "open_session", ["drop", "close_session", "stale_cleared"])])
def test_the_recorder_adds_where_it_was_allocated_and_freed(case, settings, allocated, freed):
    history = ask(crash(case, "O0", env=preload(**settings))[0], "crash")["crash"]["history"]
    assert not allocated or allocated in [frame.split()[0] for frame in history["allocated_by"]]
    assert [frame.split()[0] for frame in history["freed_by"]][:3] == freed


def test_sampling_keeps_no_history():
    core, blocks = crash("stale_field", "O0", env=preload(sample="on"))
    answer = ask(core, "crash")["crash"]
    assert answer["history"] is None and int(answer["block"], 16) == tagged(blocks, "session")


def test_a_core_that_was_only_dumped():
    assert ask(planted("layout"), "crash")["crash"] is None
    assert text(planted("layout"), "crash").startswith("The process did not crash")


@pytest.mark.parametrize("case, evidence, offsets", [
    ("intrusive", "points back", [32, 32]), ("links_first", "in a list", [0]), ("field", "fits its type", [0])])
def test_links_to_a_freed_block_lead_the_hints(case, evidence, offsets):
    core = core_of([build("crashes/still_linked.c", "-w", "-O0", "-g"), case])
    victim = blocks_in((core.parent / "output").read_text())[-1][1]
    answer = ask(core, "corruption /limit 1000")
    strong = [(hint["evidence"], int(hint["target"], 16) - victim) for hint in answer["hints"] if hint["evidence"]]
    assert strong == [(evidence, offset) for offset in offsets] and answer["hints"][0]["evidence"]
    assert answer["findings"] == [] and answer["hint_count"] > 40
    assert text(core, "corruption").count(" -> ") == len(offsets)


@pytest.mark.parametrize("offset, value, field", [(56, struct.pack("<H", 0xfff0), "e_phnum"),
                                                  (96, struct.pack("<Q", 1 << 40), "p_filesz")])
def test_a_wild_field_is_no_cut(tmp_path, offset, value, field):
    image = bytearray(crash("plain_abort")[0].read_bytes())
    image[offset:offset + len(value)] = value
    (tmp_path / "core").write_bytes(image)
    [line] = run("--leaks", tmp_path / "core", status=2).stderr.splitlines()
    assert field in line and "ulimit" not in line


def test_every_json_field_is_documented(pytestconfig):
    def keys_of(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys_of, value.values()))
        return set().union(*map(keys_of, value)) if isinstance(value, list) else set()

    answer = json.loads(text(crash("stale_field", "O0")[0], "crash", "--json"))["crash"]
    pages = "".join((pytestconfig.rootpath / "docs" / name).read_text() for name in ("crashes.md", "reference.md"))
    assert keys_of(answer) <= set(re.findall(r"`(\w+)`", pages))
