"""The gcov toolchains find the block in which a process ended. tests/lines tries many more."""
import re
from pathlib import Path

import pytest
from support import gcov
from support.compilers import CLANG, GCC, GXX
from support.llvm_oracle import read_tracefile
from support.runs import UNLINKED
from support.tools import PROFKEEP, PROGRAMS, need, run

STOPS = gcov.SOURCES / "stops.cc"
CASES = "before-loop in-loop after-either in-branch in-lambda exec"
TRUE_LINES = {number: int(match[1]) for number, text in enumerate(STOPS.read_text().split("\n"), 1)
              if (match := re.search(r"/\* (\d+) \*/", text))}


def collect(shop, script, **options):
    return shop.collect(UNLINKED, "sh", "-c", f"ulimit -c 0; {script}; true", **options)


def report(source):
    return read_tracefile(run(PROFKEEP, "report", "out", "--lcov", "-").stdout)[str(source)]


def lines_of_all_cases(shop, compiler, *flags):
    run(need(compiler), "--coverage", "-fno-exceptions", *flags, STOPS, "-o", "program")
    collect(shop, f"for case in {CASES}; do ./program $case; done")
    lines = report(STOPS).lines
    return {number: lines.get(number) for number in TRUE_LINES}


@pytest.mark.parametrize("compiler, level", [(GXX, "-O0"), (GXX, "-O2"), (CLANG, "-O0")])
def test_lines_are_true(shop, work, compiler, level):
    assert lines_of_all_cases(shop, compiler, level, "-g") == TRUE_LINES


@pytest.mark.parametrize("compiler", [GXX, CLANG])
def test_without_debug_information_no_line_is_lost(shop, work, compiler):
    lines = lines_of_all_cases(shop, compiler)
    assert [number for number, count in TRUE_LINES.items() if lines[number] < count] == []


@pytest.mark.parametrize("options", [[], ["--raw"]], ids=["mended", "raw"])
def test_fork_and_exec_double_no_call_and_show_no_error_path(shop, work, options):
    source = PROGRAMS / "lines" / "cases.c"
    error_paths = [gcov.line_with(source, f"fail({number})") for number in range(1, 5)]
    run(need(GCC), "--coverage", "-g", source, "-o", "program")
    run("./program", "launch")
    [data] = Path().glob("*.gcda")
    stock = gcov.report(data)
    data.unlink()

    collect(shop, "./program launch", options=options)
    whole = report(source)
    assert whole.function_counts["launch"] == gcov.calls(data, function="launch") == 10
    assert whole.lines[gcov.line_with(source, "execve(words[0]")] == 10
    for lines in whole.lines, gcov.line_counts(source.name, data):
        assert [lines[number] for number in error_paths] == [0] * 4
    if options:
        assert gcov.report(data) == stock


def test_a_call_that_gcc_allows_for_needs_no_debug_information(shop, work):
    gcov.build("unlinked")
    output = collect(shop, "./program 1 kill")
    assert (output.causes("notes"), output.run["modules"][0]["mended"]) == (set(), [])
