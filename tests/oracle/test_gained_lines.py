"""A real program: googletest running its own death tests."""
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.compilers import OLD_LLVM
from support.runs import COVERAGE, LINKED, UNLINKED, line_counts, merged_text
from support.tools import need, run

SOURCES = Path("/usr/src/googletest/googletest")


def test_death_tests(shop, work):
    if not SOURCES.exists():
        pytest.skip("googletest is not installed")
    clang = [need(f"clang++-{OLD_LLVM}"), *COVERAGE, "-pthread"]
    parts = ["src/gtest-all.cc", "src/gtest_main.cc", "test/googletest-death-test-test.cc"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda part: run(*clang, f"-I{SOURCES}", f"-I{SOURCES}/include", "-c",
                                       SOURCES / part), parts))
    # One binary under names of one length, so that every run takes the same paths.
    run(*clang, *work.glob("*.o"), "-o", "plain")
    run(*clang, *work.glob("*.o"), *shop.flags(), "-o", "wired")
    options = ["--gtest_print_time=0", "--gtest_random_seed=1"]

    run("./plain", *options, env={"LLVM_PROFILE_FILE": f"{work}/stock/%m.profraw"})
    run(need(f"llvm-profdata-{OLD_LLVM}"), "merge", *work.glob("stock/*"), "-o", "stock.profdata")
    stock = {line for line, count in line_counts("stock.profdata", "plain").items()
             if 0 < count < 2 ** 63}

    environment = {"LLVM_PROFILE_FILE": "/dev/null"}
    linked = shop.collect(LINKED, "./wired", *options, out="linked", env=environment)
    unlinked = shop.collect(UNLINKED, "./plain", *options, out="unlinked", env=environment)
    for output, program in (linked, "wired"), (unlinked, "plain"):
        counts = output.lines(program)
        covered = {line for line, count in counts.items() if count}
        assert max(counts.values()) < 2 ** 63
        assert stock - covered == set()
        assert len(covered - stock) > 100
    assert merged_text(linked.profiles) == merged_text(unlinked.profiles)
