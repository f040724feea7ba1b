"""The flame graph in Chromium, as an SVG file and as a web page."""
import pytest

from support.browser import Browser
from support.flame import read_boxes, samples_in
from support.jit import BINARIES, need_x86, record
from support.tools import PROFKEEP, run

HOSTILE = "</title></svg><img src=x onerror=alert(1)>]]>"
# The labels that can be seen.
LABELS = ".box:not(.hidden) text"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need_x86()
    made = tmp_path_factory.mktemp("flame")
    record(BINARIES / "showcase", "worker", "caller", "JS:*first(a)", "second", HOSTILE,
           options=["--flamegraph", "flame.svg"], cwd=made, env={"HOME": str(made)})
    run(PROFKEEP, "flamegraph", "flame.html", cwd=made)
    return made


@pytest.fixture(scope="module")
def browser():
    with Browser() as opened:
        yield opened


@pytest.fixture(params=["flame.svg", "flame.html"])
def page(request, folder, browser):
    browser.emulate()
    browser.requests.clear()
    browser.open(folder / request.param)
    yield browser
    assert browser.requests == [(folder / request.param).as_uri()]
    assert browser.complaints == []


def width_of(page, name):
    boxes = page.each(".box:not(.hidden)",
                      "[e.textContent, e.querySelector('rect').getBBox().width]")
    return max(width for text, width in boxes if text == name)


def test_zoom_and_back(page):
    whole = width_of(page, "all")
    assert whole > 1300 and width_of(page, "second") < 0.9 * whole
    page.click(".box.jit", "second")
    assert width_of(page, "second") == pytest.approx(whole) == width_of(page, "caller")
    assert "JS:*first(a)" not in page.texts(LABELS)
    page.click("#reset")
    assert "JS:*first(a)" in page.texts(LABELS)


def test_details_show_a_name_as_text(page):
    page.click(".box.jit", "</title>")
    page.call("Input.dispatchMouseEvent", type="mouseMoved", x=700, y=page.value(
        "[...document.querySelectorAll('.box.jit:not(.hidden)')].pop().getBBox().y + 5"))
    assert page.texts("#details")[0].startswith(f"{HOSTILE}\nJIT code\n")
    assert page.each("img", "1") == []


@pytest.mark.parametrize("query, names", [
    ("js:*first(", ["JS:*first(a)"]), ("^(shallow|deep)$", ["shallow"]), ("nothing(", [])])
def test_search(page, folder, query, names):
    boxes = read_boxes(folder / "flame.svg")
    page.press("/", *query)
    share = sum(samples_in(boxes, name) for name in names) / boxes[0].samples
    assert page.texts("#matched") == [f"matches {share:.2%}"]
    assert bool(page.each(".match", "1")) == bool(names)
    page.press("Escape")
    assert page.each(".match", "1") == []


def test_keys_move_and_zoom(page):
    page.press("ArrowDown")
    for _ in range(20):
        if not page.texts("#details")[0].startswith("around_call\n"):
            page.press("ArrowDown")
    page.press("ArrowDown", "Enter")
    assert len(page.each(".box.jit:not(.hidden)", "1")) == 2
    page.press("Escape")
    assert len(page.each(".box.jit:not(.hidden)", "1")) >= 4


@pytest.mark.parametrize("name", ["flame.svg", "flame.html"])
def test_without_scripts_it_is_a_picture_with_a_legend(folder, browser, name):
    browser.emulate(scripts=False)
    browser.open(folder / name)
    assert {"all", "main", "caller", "second"} <= set(browser.texts(LABELS))
    assert browser.texts("#legend text")[:4] == ["JIT code", "inlined JIT code", "native code",
                                                 "kernel"]
    assert len(set(browser.each("pattern[id$='0'] path", "e.getAttribute('d')"))) == 3
    assert browser.each("#search", "1") == []
