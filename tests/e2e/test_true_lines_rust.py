"""True lines in Rust as people write it. tests/lines tries random programs."""
import re
from pathlib import Path

import pytest
from support import gcov
from support.llvm_oracle import read_tracefile, rustc_reader
from support.runs import UNLINKED, line_counts
from support.tools import PROFKEEP, PROGRAMS, need, run

SOURCE = PROGRAMS / "lines" / "cases.rs"
TRUTH = {number: (match[1], int(match[2]))
         for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
         if (match := re.search(r"// (\w+): (\d+)$", text))}
TRUE_LINES = {number: count for number, (_, count) in TRUTH.items()}
CASES = sorted({case for case, _ in TRUTH.values()})


def build(*flags, program=Path("program"), **more):
    run(need("rustc"), "--edition=2021", "-Cinstrument-coverage", *flags, SOURCE, "-o", program,
        **more)
    return program.resolve()


@pytest.fixture(scope="module")
def debug_program(tmp_path_factory):
    return build("-g", program=tmp_path_factory.mktemp("rust") / "program")


def collect(shop, program, *cases):
    script = "".join(f"{program} {case}; " for case in cases)
    return shop.collect(UNLINKED, "sh", "-c", f"ulimit -c 0; {script} true")


def report():
    return read_tracefile(run(PROFKEEP, "report", "out", "--lcov", "-").stdout)[str(SOURCE)]


def own_lines(counts):
    return {number: count for (name, number), count in counts.items() if name == SOURCE.name}


def notes(output):
    return [note["cause"] for note in output.run["notes"]]


def assert_no_line_is_lost(lines):
    assert [number for number, count in TRUE_LINES.items() if count and not lines[number]] == []
    assert all(0 <= count < 1000 for count in lines.values())


def test_every_line_is_true_and_the_stock_tool_loses_none(shop, work, debug_program):
    output = collect(shop, debug_program, *CASES)
    assert notes(output) == []
    lines = report().lines
    assert {number: lines[number] for number in TRUTH} == TRUE_LINES
    assert_no_line_is_lost(own_lines(output.lines(debug_program, rustc_reader())))


def test_commands_change_nothing_that_the_stock_tool_has_right(shop, work, debug_program):
    program, version = debug_program, rustc_reader()
    output = collect(shop, program, "commands")
    run(program, "commands", env={"LLVM_PROFILE_FILE": "stock.profraw"})
    run(need(f"llvm-profdata-{version}"), "merge", "stock.profraw", "-o", "stock.profdata")
    stock = own_lines(line_counts("stock.profdata", program, version))
    assert report().lines == stock
    assert own_lines(output.lines(program, version)) == stock


@pytest.mark.parametrize("flags", ["-g -O", ""], ids=["optimised", "no debug information"])
def test_other_builds_lose_no_line(shop, work, flags):
    program = build(*flags.split())
    output = collect(shop, program, *CASES)
    lines = report().lines
    assert_no_line_is_lost(lines)
    assert_no_line_is_lost(own_lines(output.lines(program, rustc_reader())))
    assert lines[gcov.line_with(SOURCE, "saving state")] == 0
    assert flags or "unverified-lines" in notes(output)


def test_an_open_loop_has_not_taken_its_exit_branch(shop, work):
    program = build("-g", "-Zcoverage-options=branch", env={"RUSTC_BOOTSTRAP": "1"})
    collect(shop, program, "server", "assert")
    branches = report().branches
    assert branches[gcov.line_with(SOURCE, "if request > 100")] == [0, 5]
    assert branches[gcov.line_with(SOURCE, "while number < count")] == [3, 0]
