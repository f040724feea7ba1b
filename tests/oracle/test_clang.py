"""A real program's report against llvm-cov's, which reads the files that clang's runtime wrote."""
from pathlib import Path

import pytest
from support.clang_gcov import by_llvm_cov
from support.compilers import NEW_LLVM, OLD_LLVM
from support.gcov_oracle import assert_equal, by_profkeep
from support.runs import UNLINKED
from support.tools import need, run

GOOGLETEST = Path("/usr/src/googletest/googletest")


@pytest.mark.parametrize("version", [OLD_LLVM, NEW_LLVM])
def test_googletest(shop, work, version):
    if not GOOGLETEST.exists():
        pytest.skip("googletest is not installed")
    for part in "src/gtest-all.cc", "src/gtest_main.cc", "samples/sample6_unittest.cc":
        run(need(f"clang++-{version}"), "--coverage", "-w", f"-I{GOOGLETEST}",
            f"-I{GOOGLETEST}/include", "-c", GOOGLETEST / part)
    run(f"clang++-{version}", "--coverage", *Path().glob("*.o"), "-pthread", "-o", "tests")
    shop.collect(UNLINKED, "./tests", "--gtest_output=json:results.json")
    theirs = by_llvm_cov(Path().glob("*.gcda"), version)
    ours = by_profkeep("out", "--include", "*")
    # Older releases put the lines of included initializers in the including file, past its end,
    # where llvm-cov lists no branches.
    includer = GOOGLETEST / "src/gtest-all.cc"
    end = len(includer.read_text().splitlines())
    for key in [key for key in ours.branches if key[0] == str(includer) and key[1] > end]:
        del ours.branches[key]
    # gtest-all.cc forks, so clang leaves arcs out of its notes, and llvm-cov loses their counts.
    raised = [key for key, count in theirs.lines.items() if ours.lines[key] > count]
    assert 0 < len(raised) < len(theirs.lines) / 20
    for key in raised:
        theirs.lines[key] = ours.lines[key]
    assert_equal(ours, theirs)
    assert min(map(len, theirs)) > 2000
