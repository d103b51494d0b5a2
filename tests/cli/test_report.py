"""The HTML report: its data, and the page in a real browser."""
import json
import re

import pytest
from support import workloads
from support.browser import chromium
from support.heapcore import ask, need_program, run
from support.programs import build, core_of
from support.shared_cores import corrupt_core, hostile_core, server_cores

in_browser = pytest.mark.unsanitized


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text(), re.DOTALL)[1])


def report(folder, *arguments, status=0):
    run("--report", folder / "report.html", *arguments, status=status)
    return folder / "report.html"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return report(tmp_path_factory.mktemp("server"), *server_cores())


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    need_program("chromium")
    with chromium(tmp_path_factory.mktemp("profile")) as running:
        yield running


@pytest.fixture
def page(browser, server):
    browser.open(server)
    yield browser
    browser.assert_clean()


def test_figures_agree_with_the_commands(server):
    data, core = data_of(server), server_cores()[-1]
    used, leaked = ask(core, "count used"), ask(core, "count leaked")
    for tree in data["owners"], data["sites"]:
        assert (tree[0]["count"], tree[0]["bytes"], tree[0]["leaked"]) == (used["count"], used["bytes"], leaked["bytes"])
        assert sum(node["own"] for node in tree) == used["bytes"]
        assert all(node["parent"] < index for index, node in enumerate(tree) if index)
    assert sum(row["bytes"] for row in data["types"]) == used["bytes"]
    assert data["leaks"]["bytes"] == data["growth"]["moments"][-1]["leaked"] == leaked["bytes"] > 0
    recorded = used["bytes"] - ask(core, "sites")["unrecorded"]["bytes"]
    assert sum(sum(series["bytes"]) for series in data["timeline"]["series"]) == recorded


def test_the_map_shows_fragmentation(tmp_path):
    data = data_of(report(tmp_path, core_of([build("workloads/fragmented.c", "-O2", "-g"), 3000])))
    arenas = [arena for arena in data["arenas"] if not arena["main"]]
    assert len(arenas) == 4
    for arena in arenas:
        assert len(arena["stretches"]) == -(-arena["size"] // data["stretch_size"])
        pinned = [used for used, _, _ in arena["stretches"] if used]
        assert 30 <= len(pinned) <= 62 and max(pinned) < 100
        assert sum(resident for _, _, resident in arena["stretches"]) > 90 * len(arena["stretches"])


def test_data_stays_out_unless_asked_for(tmp_path):
    core = hostile_core()
    for arguments, status, secrets in (([core, core], 0, ["SECRET-DATA", "ZZZZ", '"fill":90']),
                                       ([corrupt_core()], 3, ["SECRET-ABORT", "5151515151"])):
        plain = report(tmp_path, *arguments, status=status).read_text()
        full = report(tmp_path, "--with-contents", *arguments, status=status).read_text()
        assert [secret for secret in [*secrets, "SECRET"] if secret in plain] == []
        assert [secret for secret in secrets if secret not in full] == []
        assert data_of(tmp_path / "report.html")["process"]["arguments"]
        assert '"arguments":null' in plain


@pytest.mark.threads
def test_same_page_for_any_thread_count(tmp_path):
    pages = {report(tmp_path, "--threads", threads, server_cores()[0]).read_text() for threads in (1, 4)}
    assert len(pages) == 1


def test_nothing_is_overwritten_by_mistake(tmp_path):
    core, snapshot, page = hostile_core(), tmp_path / "before.json", tmp_path / "kept.html"
    run("--save", snapshot, core)
    saved = snapshot.read_bytes()
    page.write_text("kept")
    for command in f"report '{core}'", f"report {snapshot}", f"report {page} {page}", f"report {page} missing", "report":
        assert run("-c", command, core, status=2).stderr
    assert "No space left" in run("--report", "/dev/full", core, status=2).stderr
    assert (snapshot.read_bytes(), page.read_text()) == (saved, "kept")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["before.json", "kept.html"]
    assert ask(core, f"report {page} {snapshot}")["file"] == str(page)


def focused(page):
    return page.value("document.activeElement.getAttribute('aria-label')")


def widest(page):
    """The deepest frame that spans the graph."""
    return page.each(".frame", "node.style.width === '100%' && !node.matches('.above') && node.ariaLabel")


@in_browser
def test_sections_and_the_cycle(page):
    assert page.each("nav a") == ["Summary", "Memory", "Owners", "Leaks", "Growth", "Arenas", "Types"]
    assert page.each("#verdict h2")[0].startswith("Leaking: ")
    assert page.each(".ring > *")[:4] == ["shop::Connection", ".timer", "shop::RetryTimer", ".target"]
    assert len(page.each("#growth figure")) == 2


@in_browser
def test_a_few_lost_bytes_do_not_outrank_growth(browser, tmp_path):
    browser.open(report(tmp_path, *workloads.ruby("iseq_growth", 500)))
    assert browser.each("#verdict h2")[0].startswith("Growing")


@in_browser
def test_zoom_by_mouse(page):
    page.click(".frame", "shop::Listing")
    assert "shop::Listing" in next(filter(None, widest(page)))
    assert len(page.each(".frame.above")) == 2 and not any("shop::Page" in name for name in page.each(".frame"))
    page.click("button", "Reset zoom")
    assert not page.each(".frame.above")
    page.click("button", "By call site")
    assert any("cache_response" in name for name in page.each(".frame", "node.ariaLabel"))


@in_browser
def test_keyboard_alone(page):
    page.press("/", "Tab", "Tab", "Tab")
    assert focused(page).startswith("all used memory")
    page.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert "shop::Listing" in focused(page) and "shop::Listing" in page.each(".details .name")[0]
    page.press("Enter", "ArrowDown")
    assert "item_ids" in focused(page) and len(page.each(".frame.above")) == 2
    page.press("Backspace")
    assert "g_cache" in focused(page) and len(page.each(".frame.above")) == 1
    page.press("Escape")
    assert not page.each(".frame.above")


@in_browser
def test_search(page, server):
    page.press("/", *"listing")
    assert all("shop::Listing" in name for name in page.each(".frame.match", "node.ariaLabel"))
    owners = data_of(server)["owners"]
    share = 100 * sum(node["bytes"] for node in owners if "Listing" in node["name"]) / owners[0]["bytes"]
    assert float(re.search(r"([\d.]+)%", page.each("[role=status]")[0])[1]) == pytest.approx(share, abs=0.1)
    page.press("Enter")
    assert "shop::Listing" in next(filter(None, widest(page)))
    page.press(*"zz")
    assert page.each("[role=status]") == ["No match"]


@in_browser
def test_types_sort_and_filter(page, server):
    def counts():
        return [int(text.replace(",", "")) for text in page.each("#types td:nth-child(4)")]

    everything = sorted(row["count"] for row in data_of(server)["types"])
    page.click("#types .more")
    page.click("#types th button", "Count")
    assert counts() == everything[::-1]
    page.press("Enter")
    assert counts() == everything
    page.click("#types input")
    page.press(*"retrytimer")
    assert page.each("#types td.name") and all("RetryTimer" in name for name in page.each("#types td.name"))


@in_browser
def test_themes_and_narrow_windows(browser, server):
    def brightness():
        return int(re.search(r"\d+", browser.value("getComputedStyle(document.body).backgroundColor"))[0])

    browser.open(server, width=360, theme="dark")
    assert brightness() < 50
    assert browser.value("document.documentElement.scrollWidth") <= 360
    browser.click("#theme")
    assert brightness() > 200


@in_browser
def test_markup_stays_text(browser, tmp_path):
    browser.open(report(tmp_path, "--with-contents", hostile_core(), hostile_core()), width=360)
    text = browser.value("document.querySelector('main').textContent + document.title")
    for markup in "</script><img src:x onerror:alert(1)>", "<!--<script>", "<svg onload=alert(2)>", "SECRET-DATA":
        assert markup in text + str(browser.each(".frame", "node.ariaLabel"))
    assert "\u202e" not in text
    assert not browser.each("img, svg[onload]") and len(browser.each("script")) == 2
    assert browser.value("document.documentElement.scrollWidth") <= 360


@in_browser
def test_a_doubtful_core_never_looks_clean(browser, tmp_path):
    browser.open(report(tmp_path, corrupt_core(), status=3))
    assert browser.each("#verdict h2") == ["The heap is corrupt: 1 finding"]
    assert browser.each("#corruption .badge") == ["overflow"]
    cut = tmp_path / "cut"
    cut.write_bytes(hostile_core().read_bytes()[:100_000])
    browser.open(report(tmp_path, cut, status=3))
    assert browser.each("#verdict h2") == ["Cannot tell"] and not browser.each(".good")


@in_browser
def test_thousands_of_small_owners_can_be_reached(browser, tmp_path):
    source = tmp_path / "many.c"
    names = [f"global_{number}_{'x' * 300}" for number in range(6000)]
    source.write_text("#include <stdio.h>\n#include <stdlib.h>\n" + "".join(f"void *{name};\n" for name in names) +
                      "int main(void) {\n" + "".join(f"{name} = malloc(100);\n" for name in names) +
                      'puts("ready"); fflush(stdout); return getchar(); }\n')
    path = report(tmp_path, core_of([build(source)]))
    assert path.stat().st_size < 2_500_000
    browser.open(path)
    browser.click(".frame", "smaller)")
    assert len(browser.each(".frame")) > 200
