"""Reports of real programs against gcov's, which reads the files that libgcov itself wrote."""
from pathlib import Path

import pytest
from support import gcov
from support.compilers import GCC, OLD_GCC
from support.gcov_oracle import assert_equal, by_gcov, by_profkeep
from support.runs import UNLINKED
from support.tools import ROOT, need, run
from support.workbench import only_in_full

GOOGLETEST = Path("/usr/src/googletest/googletest")


def compare(compiler):
    """Returns gcov's counts."""
    theirs = by_gcov(Path("build").rglob("*.gcda"), compiler)
    assert_equal(by_profkeep("out", "--include", "*"), theirs)
    return theirs


@pytest.mark.parametrize("compiler", gcov.COMPILERS)
def test_googletest(shop, work, compiler):
    if not GOOGLETEST.exists():
        pytest.skip("googletest is not installed")
    parts = ["src/gtest-all.cc", "src/gtest_main.cc", "test/googletest-printers-test.cc",
             "samples/sample6_unittest.cc"]
    Path("build").mkdir()
    run(gcov.sibling(compiler, "g++"), "--coverage", "-w", f"-I{GOOGLETEST}",
        f"-I{GOOGLETEST}/include", "-pthread", *[GOOGLETEST / part for part in parts],
        "-o", "build/tests")
    shop.collect(UNLINKED, "build/tests", "--gtest_output=json:results.json", status=None)
    counts = compare(compiler)
    assert len(counts.lines) > 5000 and len(counts.functions) > 5000
    assert len(counts.branches) > 5000


# Early inlining, from -O1 on, gives many functions code on the same lines of a header.
@pytest.mark.parametrize("compiler, level", [*only_in_full(OLD_GCC, "-O0"), (GCC, "-O1")])
def test_profkeep(shop, work, compiler, level):
    program = work / "build" / "profkeep"
    run(need("make"), "-C", ROOT, f"BUILD={program.parent}", f"CC={need(compiler)}",
        f"CFLAGS={level} --coverage", program)
    gcov.build("linked", source="shapes.c")
    shop.collect(UNLINKED, "./program", out="inner")
    output = shop.collect(UNLINKED, program, "report", "inner", "--html", "pages", complete=False)
    # profkeep holds the name of the reset function, as a program would that looks it up.
    assert output.causes() == {"unseen-reset"}
    counts = compare(compiler)
    assert len(counts.lines) > 10000 and len(counts.branches) > 10000
