"""Where killed processes were: in processes.jsonl, `profkeep tree` and the HTML report."""
import html
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.compilers import GXX, LLVM
from support.runs import COVERAGE
from support.tools import PROFKEEP, PROGRAMS, need, need_root, run

CLANGXX = f"clang++-{LLVM}"
SOURCE = PROGRAMS / "report" / "killed.cc"
THREADS = PROGRAMS / "report" / "killed.rs"
# The line, signal, number of processes and function of each death.
PLACES = [(number, match[1], int(match[2]), match[3])
          for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
          if (match := re.search(r"// (SIG\w+) (\d+) (\S+)", text))]


def build(compiler, *flags, name="src/killed.cc"):
    Path(name).parent.mkdir()
    shutil.copy(SOURCE, name)
    run(need(compiler), *flags, name, "-o", "killed")


def collect(*options):
    need_root()
    run(PROFKEEP, "run", "--strict", "-o", "out", *options, "--", "./killed")


def tree_rows():
    """The number of processes, the signal and the place of each row that has a place."""
    rows = re.findall(r"^ *(\d+x?) .* (SIG\w+) .*killed at: (.*?)(?:  hot:.*)?$",
                      run(PROFKEEP, "tree", "out").stdout, re.M)
    return [(int(who[:-1]) if "x" in who else 1, signal, place) for who, signal, place in rows]


def marks(page):
    """The text of the mark on each line of a source's page that has one."""
    rows = re.findall(r'<tr id="L(\d+)"(.*?)</tr>', page.read_text(errors="replace"), re.S)
    return {int(number): mark[1] for number, row in rows
            if (mark := re.search(r'class="death"><strong>&times; (\w+ killed \d+)', row))}


def links():
    front = Path("html/index.html").read_text()
    return [html.unescape(link) for link in re.findall(r'href="([^"]*#L\d+)"', front)]


@pytest.mark.parametrize("compiler, flags", [(CLANGXX, [*COVERAGE, "-O2"]), (GXX, ["--coverage"])],
                         ids=["clang", "gcc"])
def test_the_place_is_the_innermost_line_of_the_program_itself(work, compiler, flags):
    build(compiler, "-g", *flags)
    collect()
    # GCC's debug information has only the plain name of a static function.
    scope = "server::" if compiler == CLANGXX else ""
    assert tree_rows() == [(count, signal, f"src/killed.cc:{line} in {scope}{function}")
                           for line, signal, count, function in PLACES]
    first = json.loads(run(PROFKEEP, "tree", "out", "--json").stdout)["processes"][1]["killed_at"]
    assert (Path(first["file"]), first["line"]) == (work / "src/killed.cc", PLACES[0][0])

    collect("--append")
    os.rename("src", "moved")
    run(PROFKEEP, "report", "out", "--html", "html", "--path-map", f"{work}/src={work}/moved")
    page = f"source{work}/moved/killed.cc.gcov.html"
    assert links() == [f"{page}#L{line}" for line, *_ in PLACES]
    assert marks(Path("html", page)) == {line: f"{signal} killed {2 * count}"
                                         for line, signal, count, _ in PLACES}


def test_without_debug_information_the_place_is_a_function(work):
    build(CLANGXX, *COVERAGE, "-static")
    collect()
    assert tree_rows()[0] == (3, "SIGKILL", "main")
    run(PROFKEEP, "report", "out", "--html", "html")
    assert "build with -g" in Path("html/index.html").read_text() and not links()


def test_an_odd_name_stays_text_and_finds_its_page(work):
    name = os.fsdecode(b"<b>\xe9\x1b/killed.cc")
    build(CLANGXX, *COVERAGE, "-g", f"-ffile-prefix-map={work}=.", name=name)
    collect()
    assert tree_rows()[0][2].startswith("<b>??/killed.cc:")
    run(PROFKEEP, "report", "out", "--html", "html")
    assert b"<b>\xe9" not in Path("html/index.html").read_bytes()
    assert len(marks(Path(f"html/source{work}/{name}.gcov.html"))) == len(PLACES)


def test_a_test_is_placed_in_its_own_thread_and_not_in_the_harness(work):
    run(need("rustc"), "-g", "--test", "-Cinstrument-coverage", THREADS, "-o", "killed")
    need_root()
    run(PROFKEEP, "run", "-o", "out", "--", "./killed", "--test-threads=2", status=137)
    assert tree_rows() == [(1, "SIGKILL", f"{THREADS}:8 in killed::hangs")]
