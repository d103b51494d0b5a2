"""The HTML report in real browsers."""
import functools
import re
import subprocess

import pytest
from support import browser as browsers
from support.heapcore import need_program
from support.programs import build, core_of, phase_cores
from support.reports import cut_core, cycles_core, data_of, report, server_series, stale_core, trouble_core
from support.shared_cores import corrupt_core, hostile_core

pytestmark = pytest.mark.unsanitized
only_in_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # Firefox cannot emulate media

# The texts that stick out of their card or the window, or that an element cuts off. Frames are as wide as their bytes.
OVERFLOWING = """[...document.querySelectorAll("body *:not(script, .frame, .frame *, svg *, .map *)")].filter(node => {
    const box = node.getBoundingClientRect(), limit = (node.parentElement.closest(".card") || document.body).getBoundingClientRect();
    const isCut = getComputedStyle(node).overflowX !== "visible" && node.scrollWidth > node.clientWidth + 1 && !node.matches(".bar");
    return box.width && (isCut || box.left < limit.left - 1 || box.right > limit.right + 1);
}).map(node => node.outerHTML.slice(0, 100))"""
# The texts whose contrast is below the 4.5 of WCAG's level AA. A canvas turns any colour into numbers.
FAINT = """(() => {
    const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const luminance = colors => {
        for (const color of ["white", ...colors]) { pen.fillStyle = color; pen.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(part => part / 255)
            .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = node => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
    return [...document.querySelectorAll("body *:not(:disabled)")]
        .filter(node => node.offsetWidth && [...node.childNodes].some(child => child.data && child.data.trim()))
        .filter(node => {
            const ratio = luminance(behind(node)) / luminance([...behind(node), getComputedStyle(node).color]);
            return Math.max(ratio, 1 / ratio) < 4.5;
        }).map(node => node.outerHTML.slice(0, 100));
})()"""


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.full)])
def browser(request, tmp_path_factory):
    need_program({"firefox": "firefox-esr"}.get(request.param, request.param))
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("profile")) as running:
        yield running


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Writes each report once."""
    @functools.cache
    def write(name):
        folder = tmp_path_factory.mktemp(name)
        arguments = {
            "server": lambda: server_series(folder),
            "steady": lambda: 2 * [trouble_core("hoard")],
            "clean": lambda: 2 * [trouble_core("spread")],
            "cycles": lambda: [cycles_core()],
            "hostile": lambda: ["--with-contents", hostile_core(), hostile_core()],
            "corrupt": lambda: [corrupt_core()],
            "stale": lambda: [stale_core()],
            "cut": lambda: [cut_core(folder)],
            "jemalloc": lambda: [trouble_core("holes", {"LD_PRELOAD": "libjemalloc.so.2"})],
            "trimmed": lambda: phase_cores([build("workloads/fragmented.c", "-O2", "-g"), 3000], 2)[1:],
        }.get(name, lambda: [trouble_core(name)])()
        return report(folder, *arguments, status=3 if name in ("corrupt", "cut") else (0, 3) if name == "stale" else 0)

    return write


@pytest.fixture
def page(browser, reports):
    browser.open(reports("server"))
    yield browser
    browser.assert_clean()


def focused(page):
    return page.value("document.activeElement.getAttribute('aria-label')")


def widest(page):
    """The first frame that spans the graph, below those that lead to it."""
    return next(filter(None, page.each(".frame", "node.style.width === '100%' && !node.matches('.above') && node.ariaLabel")))


def matches(page):
    return page.each(".frame.match", "node.ariaLabel")


def legend(page):
    return dict(zip(page.each("#memory .legend li", "node.childNodes[1].data"), page.each("#memory .legend strong")))


def megabytes(text):
    number, unit = text.split()
    return float(number) * {"B": 1e-6, "kB": 1e-3, "MB": 1}[unit]


def test_the_first_screen_answers(page):
    assert re.fullmatch(r"shop::g_cache \(global\) grows by 5\.\d MB an hour", page.each("#verdict h2")[0])
    assert re.search(r"What to do: .*To see more: heapcore -c top core-2", page.each("#verdict")[0])
    [leak] = page.each("#verdict li a")
    assert "cycles of shop::Connection" in leak
    for width, height in (1200, 700), (390, 844):
        page.resize(width, height)
        assert page.value("document.getElementById('verdict').getBoundingClientRect().bottom") < height
    page.click("#verdict li a")
    assert page.value("document.querySelector(':target').id") == "leaks"


def test_the_page_stands_alone(page, reports):
    process = data_of(reports("server"))["process"]
    assert page.each("nav a") == ["Summary", "Growth", "Leaks", "Owners", "Memory", "Arenas", "Types", "About"]
    heading, about = page.each("#summary .heading")[0], page.each("#about")[0]
    for fact in process["taken_at"][:19].replace("T", " "), "3 snapshots over 30 min", process["build"][:12], "glibc's malloc":
        assert fact in heading
    assert page.each("#snapshots td[data-title=After]") == ["", "10 min", "20 min"]
    assert {"doubtful", "probably", "red underline"} <= set(page.each("#about dt"))
    assert process["build"] in about and "heapcore -c 'explain ADDRESS' core-2" in about
    assert "red underline" in page.each("#owners .heading")[0] and "is a command of heapcore's" in page.each("#leaks")[0]
    assert all(page.each("main a", "Boolean(document.querySelector(node.hash))"))


def test_growth_opens_by_owner(page):
    assert page.each("#growth-owners .opener")[:2] == ["shop::g_cache (global)", "(leaked)"]
    assert len(page.each("#growth figure")) == 2
    assert page.each("#growth-owners .part .name")[0].startswith("std::string at shop::g_cache[*].second.html")
    page.click(".opener", "g_cache")
    assert not any("g_cache" in name for name in page.each("#growth-owners .part"))
    page.press("Enter")
    assert any("g_cache" in name for name in page.each("#growth-owners .part"))


def test_a_steady_process_says_so(browser, reports):
    browser.open(reports("steady"))
    assert browser.each("#verdict h2")[0].startswith("g_kept (global) holds the most")
    assert "Nothing grows" in browser.each("#verdict li.good")[0]
    browser.open(reports("clean"))
    assert browser.each("#verdict.good h2") == ["Nothing is lost, and nothing grows to speak of"]
    assert browser.each("#verdict li .badge") == ["Largest owner"]


def test_cycles_are_drawn_as_they_are(browser, reports):
    browser.open(reports("cycles"))
    assert ["Session", ".transport", "Transport", ".watcher", "Watcher", ".owner"] in browser.each(
        ".ring", "[...node.children].map(part => part.textContent)")
    assert sorted(browser.each(".ring", "['.block', '.gap'].map(part => node.querySelectorAll(part).length)")) == [
        [1, 0], [3, 0], [5, 0], [6, 1]]


def test_an_arena_that_is_half_free_is_painted_so(browser, reports):
    browser.open(reports("lost-holes"))
    colors = browser.each(".map > *", "node.style.getPropertyValue('--color')")
    halves = [color for color in colors if re.fullmatch(r"linear-gradient\(to top, var\(--red\) 0 [45]\d%, var\(--free\) 0\)", color)]
    assert len(halves) > 0.95 * len(colors)


def test_the_bar_shows_what_was_trimmed_and_what_was_cut_off(browser, reports):
    browser.open(reports("trimmed"))
    assert megabytes(legend(browser)["Free, given back or never touched"]) > 10 > 1 > megabytes(legend(browser)["Free but resident"])
    assert browser.each("#verdict.good .label")[0].startswith("Nothing is lost")
    browser.open(reports("cut"))
    assert megabytes(legend(browser)["Unreadable"]) > 5 > 0.1 > megabytes(legend(browser)["Overhead"])
    assert sum("unreadable" in title for title in browser.each(".map > *", "node.title")) > 300


def test_another_allocator(browser, reports):
    browser.open(reports("jemalloc"))
    assert "jemalloc" in browser.each("#summary .heading")[0] and browser.each("#verdict .label") == ["Fragmentation"]
    assert browser.each("#classes td")[0] == "1,024-byte blocks of jemalloc"


def test_a_doubtful_core_never_looks_clean(browser, reports):
    browser.open(reports("corrupt"))
    assert browser.each("#verdict h2")[0].startswith("The program crashed") and "SIGABRT" in browser.each("#crash")[0]
    assert browser.each("#verdict li a")[0] == "The heap is corrupt: overflow"
    assert browser.each("#corruption .badge") == ["overflow"] and not browser.each(".good")
    browser.open(reports("cut"))
    assert browser.each("#verdict h2")[0].startswith("Cannot tell") and not browser.each(".good")


def test_a_crash_has_its_block_and_its_stack(browser, reports):
    browser.open(reports("stale"), width=390)
    assert browser.each("#verdict h2") == ["The program crashed: use after free"]
    crash = browser.each("#crash")[0]
    for part in "Use after free in timeout_of", "struct session at 0x", "freed", "probably from open_session", ".current of the struct server":
        assert part in crash
    assert any(frame.startswith("timeout_of (in_c.c:") for frame in browser.each("#crash ol li"))
    assert browser.value(OVERFLOWING) == []


def test_zoom_by_mouse(page):
    page.click(".frame", "shop::Listing")
    assert "shop::Listing" in widest(page)
    assert len(page.each(".frame.above")) == 2 and not any("shop::Page" in name for name in page.each(".frame"))
    page.click("button", "Reset zoom")
    assert not page.each(".frame.above")
    page.click("button", "By call site")
    assert any("cache_response" in name for name in page.each(".frame", "node.ariaLabel"))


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
    assert not page.each(".frame.above") and focused(page).startswith("all used memory")


def test_search(page, reports):
    page.press("/", *"listing")
    assert matches(page) and all("shop::Listing" in name for name in matches(page))
    owners = data_of(reports("server"))["owners"]
    share = 100 * sum(node["bytes"] for node in owners if "Listing" in node["name"]) / owners[0]["bytes"]
    assert float(re.search(r"([\d.]+)%", page.each("[role=status]")[0])[1]) == pytest.approx(share, abs=0.1)
    page.press("Enter")
    assert "shop::Listing" in widest(page)
    page.press(*"zz")
    assert page.each("[role=status]") == ["No match"]
    page.press("Escape")
    assert not page.each(".frame.above, .frame.faded") and page.each("#owners input", "node.value") == [""]


def test_search_while_zoomed_finds_paths_and_cycles(page):
    for text, found in ("Page.html", ".html"), ("[*].second.html", ".html"), ("Timer.target", "cycle of shop::Connection"):
        page.click(".frame", "shop::Listing")
        page.press("/", *text)
        assert matches(page) and all(found in name for name in matches(page))
        page.press("Escape")


def test_types_sort_and_filter(page, reports):
    def counts():
        return [int(text.replace(",", "")) for text in page.each("#types td[data-title=Count]")]

    everything = sorted(row["count"] for row in data_of(reports("server"))["types"])
    page.click("#types .more")
    page.click("#types th button", "Count")
    assert counts() == everything[::-1]
    page.press("Enter")
    assert counts() == everything
    page.click("#types th button", "Share")
    shares = page.each("#types .share > *", "parseFloat(node.style.width)")
    assert shares == sorted(shares, reverse=True) and counts() != everything
    page.click("#types input")
    page.press(*"retrytimer")
    assert page.each("#types td.name") and all("RetryTimer" in name for name in page.each("#types td.name"))


def brightness(browser):
    return int(re.search(r"\d+", browser.value("getComputedStyle(document.body).backgroundColor"))[0])


def test_the_chosen_theme_outlasts_a_reload(page, reports):
    for is_dark in True, False:
        page.click("#theme")
        page.open(reports("server"), theme=None)
        assert (brightness(page) < 50) == is_dark


@only_in_chromium
def test_the_theme_follows_the_system(page, reports):
    try:
        page.emulate(system_theme="dark")
        page.open(reports("server"), theme=None)
        assert brightness(page) < 50
    finally:
        page.emulate()


@pytest.mark.parametrize("name", ["server", "steady"])  # between them, they have every kind of badge
def test_all_text_has_contrast(browser, reports, name):
    browser.open(reports(name), theme="dark")
    browser.each(".more:not([hidden])", "node.click()")
    assert browser.value(FAINT) == []
    browser.click("#theme")
    assert browser.value(FAINT) == []


@pytest.mark.parametrize("name", ["server", "cycles", "hostile", "jemalloc"])
def test_nothing_overflows_at_any_width(browser, reports, name):
    browser.open(reports(name))
    browser.each(".more:not([hidden])", "node.click()")
    for width in 320, 390, 880:
        browser.resize(width, 844)
        assert browser.value(OVERFLOWING) == []
        assert browser.value("document.documentElement.scrollWidth") <= width


@only_in_chromium
@pytest.mark.parametrize("name", ["server", "cycles", "hostile"])
def test_nothing_overflows_or_fades_on_paper(browser, reports, name):
    margins = 2 * 12 / 25.4
    browser.open(reports(name), theme="dark")
    browser.emulate("print")
    try:
        for width, height in browsers.PAPERS.values():
            browser.resize(int(96 * (width - margins)), int(96 * height))
            assert browser.value(OVERFLOWING) == []
        assert browser.value(FAINT) == []
        assert int(re.search(r"\d+", browser.value("getComputedStyle(document.body).color"))[0]) < 50
    finally:
        browser.emulate()


@pytest.mark.parametrize("paper", ["Letter", pytest.param("A4", marks=pytest.mark.full)])
def test_a_printout_has_every_column_and_says_what_it_leaves_out(browser, reports, paper, tmp_path):
    need_program("pdftotext")
    browser.open(reports("server"), theme="dark")
    browser.click("#growth-owners .more")  # the table then runs onto a second page
    browser.print(tmp_path / "report.pdf", paper)
    printed = subprocess.run(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], capture_output=True, text=True, check=True).stdout
    types = sorted(data_of(reports("server"))["types"], key=lambda row: -row["bytes"])
    assert len(re.findall(r"Change\W+An hour +Trend +Owner +Course +Now +Count", printed)) == printed.count("Course") > 0
    assert re.search(rf"{types[0]['count']:,} +~\d+ B +reachable +debug info", printed)
    assert f"Not printed: {len(types) - 12} more rows" in printed and "its parts are not" in printed


def test_markup_stays_text(browser, reports):
    browser.open(reports("hostile"))
    text = browser.value("document.querySelector('main').textContent + document.title")
    for markup in "</script><img src:x onerror:alert(1)>", "<!--<script>", "<svg onload=alert(2)>", "SECRET-DATA":
        assert markup in text + str(browser.each(".frame", "node.ariaLabel"))
    assert "\u202e" not in text
    assert not browser.each("img, svg[onload]") and len(browser.each("script")) == 2


def test_thousands_of_small_owners_can_be_reached(browser, tmp_path):
    source = tmp_path / "many.c"
    names = [f"global_{number}_{'x' * 300}" for number in range(6000)]
    source.write_text("#include <stdio.h>\n#include <stdlib.h>\n" + "".join(f"void *{name};\n" for name in names) +
                      "int main(void) {\n" + "".join(f"{name} = malloc(100);\n" for name in names) +
                      'puts("ready"); fflush(stdout); return getchar(); }\n')
    path = report(tmp_path, core_of([build(source)]))
    assert path.stat().st_size < 2_500_000
    browser.open(path)
    browser.press("/", *"global_77_")
    assert ["smaller)" in name for name in browser.each(".frame.hides")] == [True]
    browser.click(".frame", "smaller)")
    assert len(browser.each(".frame")) > 200
