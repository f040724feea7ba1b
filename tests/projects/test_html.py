"""The HTML report in Chromium, used with the mouse and the keyboard as a reader would."""
import json
import os
import shutil
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import pytest

from support import large_run
from support.browser import Browser
from support.compilers import CLANG, GCC
from support.menu import COVERAGE, runtime_flags
from support.output import tracefile
from support.tools import PROFKEEP, PROGRAMS, need, run

MENU, SUM, TOOL = "src/menu.cc", "src/util/sum.c", "src/util/tool.rs"
ODD_FILE = os.fsdecode(b"odd #?%41 '\"<i>\xe9/index.html")
ODD_SHOWN = "odd #?%41 '\"<i>é/index.html"
ODD_TEST = "</script><img src=x onerror=alert(1)>\"'\\&#?%41"
ODD_CODE = 'int main(void) { return !"</script><!-- <img src=x>' + "x" * 5000 + '"; }'
NAMES = "#tree tbody th > :last-child"
LISTED = "#tests li bdi"
CURRENT = "tr[aria-current] td:first-child"


class Project:
    def __init__(self, root):
        self.root = root
        self.front = root / "html/index.html"

    def run(self, *command):
        return run(*command, cwd=self.root).stdout

    def page(self, source, folder="html"):
        return self.root / f"{folder}/source{self.root}/{source}.gcov.html"

    def line(self, source, word):
        lines = (self.root / source).read_text().splitlines()
        return next(str(n) for n, text in enumerate(lines, 1)
                    if text.endswith((f"// {word}", f"/* {word} */")))

    def build_sum(self):
        self.run(need(GCC), "--coverage", SUM, "-o", "sum", *runtime_flags("--gcc"))

    def counts(self, *options):
        """{source: {line: count}}, as a tracefile has them."""
        info = self.run(PROFKEEP, "report", "out", *options, "--lcov", "-")
        path = self.root / f"{os.getpid()}.info"
        path.write_text(info)
        return {os.path.relpath(source, self.root): lines
                for source, lines in tracefile(path).items()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """C++ by clang, C by GCC and Rust, under the labels "hot" and "cold"; and odd names."""
    made = Project(tmp_path_factory.mktemp("project").resolve())
    shutil.copytree(PROGRAMS / "html/src", made.root / "src")
    (made.root / ODD_FILE).parent.mkdir()
    (made.root / ODD_FILE).write_text(ODD_CODE)
    made.run(need(CLANG.replace("clang", "clang++")), *COVERAGE, "-fcoverage-mcdc", MENU,
             "-o", "menu", *runtime_flags())
    made.run(CLANG, *COVERAGE, "-xc", ODD_FILE, "-xnone", "-o", "odd", *runtime_flags())
    made.run(need("rustc"), "-Cinstrument-coverage", TOOL, *runtime_flags("--rust"))
    made.build_sum()
    made.run(PROFKEEP, "run", "--no-bpf", "--label-env", "TEST", "-o", "out", "--", "sh", "-c",
             'for t in hot cold; do for p in menu sum tool; do TEST=$t ./$p $t; done; done; '
             'TEST="$0" ./odd', ODD_TEST)
    made.run(PROFKEEP, "report", "out", "--html", "html")
    return made


@pytest.fixture(scope="module")
def chromium():
    with Browser() as started:
        yield started


@pytest.fixture
def browser(chromium):
    """After each test: nothing was logged, and all that was loaded lies in a report's folder."""
    chromium.emulate()
    chromium.requests.clear()
    chromium.complaints.clear()
    yield chromium
    assert not chromium.complaints
    for url in map(urlsplit, chromium.requests):
        path = Path(os.fsdecode(unquote_to_bytes(url.path)))
        assert url.scheme == "file" and path.is_file()
        assert any((folder / "profkeep-assets").is_dir() for folder in path.parents)


def numbers(browser, selector):
    return [int(text) for text in browser.texts(f"{selector} > td:first-child")]


def test_the_tree_has_totals_and_folds(project, browser):
    browser.open(project.front)
    assert browser.texts(NAMES) == [ODD_SHOWN.split("/")[0] + "/", "index.html", "src/", "util/",
                                    "sum.c", "tool.rs", "menu.cc"]
    files = json.loads(project.run(PROFKEEP, "report", "out", "--json"))["files"]
    rows = browser.each("#tree tbody tr", "[e.cells[0].textContent, "
                        "[...e.querySelectorAll('small')].map(s => s.textContent)]")
    for name, cells in rows[2:]:
        inside = [file for file in files if file["path"].startswith(f"{project.root}/{name}")]
        assert cells == ["/".join(str(sum(file[kind][part] for file in inside))
                                  for part in ("hit", "total"))
                         for kind in ("lines", "functions", "branches", "regions", "conditions")]

    browser.click("#tree button", "util/")
    assert browser.texts(NAMES)[2:] == ["src/", "util/", "menu.cc"]
    assert browser.value("document.activeElement.ariaExpanded") == "false"
    browser.follow("#tree a", "menu.cc")
    browser.go_back()
    assert browser.texts(NAMES)[2:] == ["src/", "util/", "menu.cc"]
    browser.open(project.page(SUM))
    browser.follow("h1 a", "util")
    assert browser.value("document.activeElement.textContent") == "util/"


def test_sorting_and_search(project, browser):
    browser.open(project.front)
    browser.click("#tree-bar button", "List")
    browser.click("#tree thead button", "Uncovered")
    assert browser.texts(NAMES)[:2] == ["menu.cc", "sum.c"]
    for order in "ascending", "descending":
        browser.click("#tree thead button", "Branches")
        assert browser.each("[aria-sort]", "[e.textContent, e.ariaSort]") == [["Branches", order]]
        shares = browser.each("#tree td:nth-child(5) b", "parseFloat(e.textContent) || null")
        assert shares[2:] == [None, None]
        assert shares[:2] == sorted(set(shares[:2]), reverse=order == "descending")

    browser.press("/", *"UTIL .c")
    assert browser.texts("#tree tbody th") == [SUM]
    assert browser.texts(".status") == ["1 file: 8 of 9 lines ran"]
    browser.press("?")
    assert browser.texts(".status") == ["No file matches."] and not browser.texts("dialog")
    browser.open(project.front, "?find=tool")
    browser.press("/")
    browser.load_by(lambda: browser.press("Enter"))
    assert browser.texts("h1") == [TOOL]


@pytest.mark.parametrize("source", [MENU, SUM, TOOL])
def test_each_line_has_its_count_and_its_tests(project, browser, source):
    """A label's own report evaluates whole modules, and so is an independent answer."""
    counts = project.counts()[source]
    reached = {test: [line for line, count in project.counts("--label", test)[source].items()
                      if count] for test in ("cold", "hot")}
    assert reached["cold"] != reached["hot"]
    browser.open(project.page(source))
    assert browser.each("tr[id] td:last-child", "e.textContent") == \
        (project.root / source).read_text().splitlines()
    assert dict(browser.each(".ran, .missed", "[+e.id.slice(1), "
                             "+e.cells[e.cells.length - 2].textContent]")) == counts
    colours = browser.each("tr[id] td:last-child, tr[id] td:last-child *",
                           "getComputedStyle(e).color")
    assert len(set(colours)) >= 5
    assert browser.texts(LISTED) == ["cold", "hot"]
    for line in range(1, max(counts) + 1):
        browser.press("j")
        tests = [test for test in reached if line in reached[test]]
        assert browser.texts(LISTED) == (tests if line in counts else ["cold", "hot"])
        assert browser.texts(f"#L{line} td:nth-child(2)") == [str(len(tests) or "")]
    browser.press("Escape")
    for test in reached:
        browser.click("#tests li button", test)
        assert numbers(browser, "tr.reached") == reached[test]


def test_one_test_is_followed_from_page_to_page(project, browser):
    hot = {source: sum(map(bool, lines.values()))
           for source, lines in project.counts("--label", "hot").items()}
    browser.open(project.front)
    browser.press("t", *"ho", "Enter")
    browser.until("document.querySelector('#tree.has-test')")
    assert dict(browser.each("#tree tbody tr:not(.folder)", "[e.cells[0].textContent, "
                             "+e.lastElementChild.textContent]")) == \
        {source: count for source, count in hot.items() if count}
    browser.follow("#tree a", "sum.c")
    assert browser.texts(".chip") == [f"hot{hot[SUM]} lines"]
    browser.press("L", "L", "L", "L")
    assert browser.texts(CURRENT) == [project.line(SUM, "hot")]
    browser.press("Escape")
    assert not browser.texts("tr.reached, .chip")


def test_keys_go_to_uncovered_lines(project, browser):
    missed = [str(line) for line, count in project.counts()[MENU].items() if not count]
    browser.open(project.page(MENU))
    for line in [*missed, missed[0]]:
        browser.press("n")
        assert browser.texts(CURRENT) == [line]
    browser.press("p")
    assert browser.value("location.hash") == f"#L{missed[-1]}"
    assert browser.texts(".position") == [f"{len(missed)} of {len(missed)} uncovered lines"]
    for keys, word in ("N", "first-missed"), ("N", "second-missed"), ("B", "partial"):
        browser.press(keys)
        assert browser.texts(CURRENT) == [project.line(MENU, word)]
    assert " ran 2 times" in browser.texts(".status")[0]
    assert browser.texts(".outcomes :not(.drop)") == ["column 6, false: 2"]
    assert browser.texts(".outcomes .drop")[-1] == "column 18: never shown to decide the result"
    assert numbers(browser, ".excluded") == [int(project.line(MENU, "LCOV_EXCL_LINE"))]

    browser.open(project.page(MENU), f"#L{project.line(MENU, 'last-missed')}")
    browser.click("#code-bar button", "Next")
    assert browser.texts(CURRENT) == [project.line(MENU, "second-missed")]
    browser.press("?")
    assert "npNext and previous uncovered line" in browser.texts("dialog tr")
    browser.press("Escape")
    assert not browser.texts("dialog")
    browser.load_by(lambda: browser.press("u"))
    assert browser.texts("h1") == ["Coverage report"]


def test_dark_follows_the_system_until_it_is_switched(project, browser):
    def is_dark():
        ground = browser.value("getComputedStyle(document.body).backgroundColor")
        return int(ground[4:].split(",")[0]) < 128

    browser.open(project.front)
    assert not is_dark()
    browser.emulate(scheme="dark")
    assert is_dark()
    browser.click("#theme")
    browser.follow("#tree a", "sum.c")
    assert not is_dark()
    browser.press("d")
    assert is_dark()
    browser.emulate(scheme="light")
    assert not is_dark()


def test_odd_names_stay_text(project, browser):
    browser.open(project.front)
    browser.click("#tests li button", ODD_TEST)
    browser.until("document.querySelector('#tree.has-test')")
    browser.follow("#tree a", "index.html")
    assert browser.texts("h1") == [ODD_SHOWN] and browser.texts(".chip bdi") == [ODD_TEST]
    assert browser.texts("tr.reached td:last-child") == [ODD_CODE]
    assert not browser.each("img", "1")
    browser.follow("h1 a")
    assert browser.value("document.activeElement.textContent") + "index.html" == ODD_SHOWN


def test_the_policy_stops_markup_that_got_in(project, browser):
    browser.open(project.front)
    browser.value("""new Promise(done => {
      addEventListener("securitypolicyviolation", () => done());
      document.body.append(Object.assign(document.createElement("script"), {text: "got = 1"}));
    })""")
    assert browser.value("window.got") is None and browser.complaints
    browser.complaints.clear()


def test_counts_can_be_read_without_scripts(project, browser):
    browser.emulate(scripts=False)
    browser.open(project.front)
    assert browser.texts("#tree tbody th")[-4:] == [MENU, "src/util/", SUM, TOOL]
    assert not browser.texts("button, input, aside")
    browser.follow("#tree a", "sum.c")
    assert browser.texts(".missed > :nth-last-child(2)") == ["0"]


def test_a_narrow_window_has_it_all_within_reach(project, browser):
    browser.emulate(width=360, height=700)
    for page in project.front, project.page(ODD_FILE), project.page(MENU):
        browser.open(page)
        assert browser.value("document.body.scrollWidth - document.body.clientWidth") == 0
    assert not browser.texts(LISTED)
    browser.click(f"#L{project.line(MENU, 'lambda')} [data-set]")
    assert browser.texts(LISTED) == ["hot"]


def test_a_screen_reader_gets_names_and_states(project, browser):
    for page in project.front, project.page(MENU):
        browser.open(page)
        nodes = [(node["role"]["value"], node.get("name", {}).get("value", ""))
                 for node in browser.call("Accessibility.getFullAXTree")["nodes"]
                 if not node["ignored"]]
        assert {"main", "navigation", "table", "columnheader", "status"} <= dict(nodes).keys()
        assert all(name for role, name in nodes if role in ("button", "link", "searchbox"))
    assert ("cell", "never ran: 0") in nodes


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """sum.c ran as "hot" and "cold" in the base. Then it grew, and ran as "hot" and "mild"."""
    made = Project(tmp_path_factory.mktemp("changed").resolve())
    shutil.copytree(PROGRAMS / "html/src", made.root / "src")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in ["init"], ["add", "."], ["commit", "-m", "base"]:
        made.run(*git, *command)
    for output, tests in ("base", "hot cold"), ("out", "hot mild"):
        if output == "out":
            text = (made.root / SUM).read_text().replace(
                "\treturn sum == 0;", "\tif (sum > 9)\n\t\tsum = 9; /* <new> */\n\treturn !sum;")
            (made.root / SUM).write_text(text.replace("#include", "\n#include"))
            (made.root / "src/notes.txt").write_text("new\n")
            made.run(*git, "add", "src")
        made.build_sum()
        made.run(PROFKEEP, "run", "--no-bpf", "--label-env", "TEST", "-o", output, "--", "sh", "-c",
                 f"for t in {tests}; do TEST=$t ./sum $t; done")
    return made


def test_the_view_of_a_diff(changed, browser):
    changed.run(PROFKEEP, "report", "out", "--diff", "HEAD", "--html", "html")
    new = int(changed.line(SUM, "<new>"))
    browser.open(changed.front)
    assert browser.texts(".totals .ratio")[0] == "Changed lines66.7% 2/3"
    browser.follow("nav a", "Changes")
    assert browser.texts(".removed") == ["return sum == 0;"]
    assert numbers(browser, ".added") == [2, new - 1, new, new + 1]
    assert browser.each(".others li", "e.textContent") == ["src/notes.txt"]
    assert browser.texts(LISTED) == ["hot", "mild"]
    for _ in range(2):  # The context has an uncovered line too, which is not the change's.
        browser.press("n")
        assert browser.texts(CURRENT) == [str(new)]
    browser.load_by(lambda: browser.press("Enter"))
    assert browser.texts(CURRENT) == [str(new)] and browser.texts("h1") == ["sum.c"]
    assert numbers(browser, ".added") == [2, new - 1, new, new + 1]
    assert len(numbers(browser, ".ran")) == 9


def test_gains_and_losses_against_a_base(changed, browser):
    changed.run(PROFKEEP, "report", "out", "--diff", "HEAD", "--base", "base", "--html", "both")
    for page in changed.root / "both/changes.html", changed.page(SUM, "both"):
        browser.open(page)
        assert set(browser.texts(".gained td:first-child")) == {changed.line(SUM, "mild")}
        assert set(browser.texts(".lost td:first-child")) == {changed.line(SUM, "cold")}
        assert browser.texts(".delta")[0] == "−7.1"  # from 8 of 9 lines to 9 of 11


def test_a_large_report_stays_usable(browser, tmp_path):
    labels = large_run.make(tmp_path, PROFKEEP)
    large = Project(tmp_path.resolve())
    large.run(PROFKEEP, "report", "out", "--html", "html")
    browser.open(large.front)
    assert browser.texts(NAMES) == ["src/", "long.h", "main.c"]
    browser.click("#tree-bar button", "Open all")
    assert browser.value("tree.rows.length") == 1 + large_run.FILES + large_run.FOLDERS + 3
    browser.press("/", *"file4999")
    assert browser.texts("#tree tbody th") == [large_run.small_name(4999)]

    browser.open(large.front, "?test=Suite.Test9999")
    browser.until("document.querySelector('#tree.has-test')")
    browser.follow("#tree a", "long.h")
    functions = [n for n in range(large_run.LONG_FUNCTIONS)
                 if n % large_run.RUNS in labels["Suite.Test9999"]]
    assert browser.each("tr.reached", "+e.id.slice(1)") == \
        [5 * n + line for n in functions for line in (1, 2, 4, 5)]
    browser.press("p")
    assert browser.texts(CURRENT) == ["19998"]
    assert 0 < browser.value("L19998.getBoundingClientRect().top") < 900
    browser.press("j")
    expected = sorted(name for name, runs in labels.items() if large_run.RUNS - 1 in runs)
    assert browser.texts("#tests h2") == [f"{len(expected)} tests reach line 19999"]
    while browser.texts("#tests .more"):
        browser.click("#tests .more")
    assert browser.texts(LISTED) == expected
