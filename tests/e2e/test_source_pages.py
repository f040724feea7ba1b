"""The annotated sources of the HTML report."""
import html
import os
import re
import shutil
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC
from support.menu import COVERAGE, build, collect
from support.output import tracefile
from support.tools import PROFKEEP, run

SOURCE = """int pick(int a, int b) {
\t/* </td><script>é */ return a && b ? 10 : 20;
}
int never(void) { return 0; }
int main(void) { return pick(1, 0) + pick(0, 0) - 40; }
"""


def page(name):
    return Path(f"html/source{os.path.abspath(name)}.gcov.html")


def rows(name):
    """The cells of each line after its number and its tests, as markup."""
    found = re.findall(r'<tr id="L\d+"(.*?)</tr>', page(name).read_text(), re.S)
    return [re.split(r"<td[^>]*>", row)[3:] for row in found]


def make_report(compiler, content, flags=None):
    Path("pick.c").write_bytes(content)
    build(compiler, "pick", "pick.c", flags)
    collect("./pick")
    return run(PROFKEEP, "report", "out", "--html", "html", "--lcov", "all.info")


@pytest.mark.parametrize("compiler", [CLANG, GCC])
@pytest.mark.parametrize("content", [
    SOURCE.encode(), SOURCE.encode("utf-8-sig"), SOURCE.encode("latin-1"), SOURCE[:-1].encode(),
    SOURCE.replace("\n", "\r\n").encode(), SOURCE.replace("\n", "\r").encode()
], ids=["plain", "bom", "latin-1", "no-final-newline", "crlf", "cr"])
def test_each_line_has_its_text_and_its_count(work, compiler, content):
    make_report(compiler, content)
    lines = tracefile("all.info")[str(work / "pick.c")]
    assert (lines[2], lines[4]) == (2, 0)
    assert [(count, html.unescape(re.sub("<.*?>", "", text)))
            for _, count, text in rows("pick.c")] == [
        (str(lines.get(number, "")), text) for number, text in enumerate(SOURCE.splitlines(), 1)]
    assert rows("pick.c")[1][0] == "3/4" and "<script>" not in page("pick.c").read_text()
    assert "<i>/* &#60;/td&#62;" in rows("pick.c")[1][2] and "<b>return</b>" in rows("pick.c")[4][2]


def test_regions_and_conditions_are_shown(work):
    make_report(CLANG, SOURCE.encode(), [*COVERAGE, "-fcoverage-mcdc"])
    branches, conditions, count, text = rows("pick.c")[1]
    assert (branches, conditions, count) == ("3/4", "0/2", "2")
    assert re.findall("<mark>(.*?)</mark>", text) == ["<span>10</span>"]
    back = re.search(r'<a href="([^"#]+)"', page("pick.c").read_text())[1]
    assert (page("pick.c").parent / back).resolve() == work / "html/index.html"


def test_a_bad_source_costs_only_its_page(work):
    names = ["good.c", "gone.c", "pipe.c", "n" * 242 + ".c", "short.c"]
    for number, name in enumerate(names):
        Path(name).write_text(f"int {f'f{number}' if number else 'main'}(void) {{\n return 0;\n}}")
    build(CLANG, "all", names[0], [*COVERAGE, *names[1:]])
    collect("./all")
    Path("gone.c").unlink()
    Path("pipe.c").unlink()
    os.mkfifo("pipe.c")
    Path("short.c").write_text("")
    result = run(PROFKEEP, "report", "out", "--html", "html")
    assert "gone.c gets no source page" in result.stderr and "2 more" in result.stderr
    front = Path("html/index.html").read_text()
    assert all(name in front for name in names) and front.count('<a href="source') == 2
    assert len(rows("good.c")) == 3 and "has been edited" in page("short.c").read_text()
    Path("out/sources.json").unlink()
    run(PROFKEEP, "report", "out", "--html", "html")
    assert "is shorter than" in page("short.c").read_text()


def test_a_page_says_from_where_its_source_was_edited(work):
    make_report(GCC, SOURCE.encode())
    os.mkdir("moved")
    for text, lines in [(SOURCE.replace("\n", "\r\n") + "// more\n", []),
                        (SOURCE.replace("int never", "\nint never"), ["4"])]:
        Path("moved/pick.c").write_text(text)
        run(PROFKEEP, "report", "out", "--html", "html", "--path-map", ".=moved")
        markup = page("moved/pick.c").read_text()
        assert re.findall(r'edited since.*?href="#L(\d+)"', markup) == lines


def test_a_new_report_leaves_no_old_page_and_removes_nothing_else(work):
    Path("old").mkdir()
    Path("old/gone.c").write_text("int gone(void) { return 0; }\n")
    make_report(CLANG, SOURCE.encode(), [*COVERAGE, "old/gone.c"])
    assert page("old/gone.c").exists() and Path("html/profkeep-assets/tests.js").exists()
    shutil.copy("html/index.html", "html/changes.html")
    shutil.copytree("html/source", "elsewhere")
    Path("html/source/link").symlink_to(work / "elsewhere")
    others = [Path("html", name) for name in ("source/mine.c.gcov.html", "profkeep-assets/my.js")]
    for path in others:
        path.write_text("mine " * 100)

    run(PROFKEEP, "run", "--no-bpf", "-o", "out", "--", "./pick")
    run(PROFKEEP, "report", "out", "--html", "html", "--exclude", "old")
    assert {Path(folder, name) for folder, _, names in os.walk("html") for name in names} == {
        *others, page("pick.c"), Path("html/index.html"),
        *(Path("html/profkeep-assets", name) for name in ("report.css", "report.js"))}
    assert not page("old/gone.c").parent.exists()
    assert Path(f"elsewhere{work}/old/gone.c.gcov.html").exists()

    os.truncate("out/processes.jsonl", 5)
    run(PROFKEEP, "report", "out", "--html", "html", status=125)
    assert page("pick.c").exists()


def test_labels_that_cannot_be_read_cost_only_the_tests(work):
    make_report(CLANG, SOURCE.encode())
    assert "<th>Tests" in page("pick.c").read_text()
    os.truncate("out/labels.bin", 10)
    assert "shows no tests" in run(PROFKEEP, "report", "out", "--html", "html").stderr
    assert "No tests are shown" in Path("html/index.html").read_text()
    assert "<th>Tests" not in page("pick.c").read_text()
