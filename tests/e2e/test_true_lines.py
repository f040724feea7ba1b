"""Lines before a fork count once, and lines after a death do not count. tests/lines tries more."""
import re
from pathlib import Path

import pytest
from support import gcov
from support.compilers import GCC, LLVM
from support.llvm_oracle import read_tracefile
from support.runs import COVERAGE, LINKED, ORDINARY, UNLINKED, name_of
from support.tools import PROFKEEP, PROGRAMS, need, run

SOURCE = PROGRAMS / "lines" / "cases.c"
SHARED_CODE = PROGRAMS / "lines" / "shared_code.cc"
OUT_OF_ORDER = PROGRAMS / "lines" / "out_of_order.cc"
CALLS = {"serve": 1, "spawn": 10, "start": 10, "launch": 10, "borrow": 10, "fail": 0}
CASES = ["server", "spawn", "start", "launch", "borrow", "step"]


def true_lines(*cases, source=SOURCE):
    """{line: count}, from the program's comments."""
    return {number: int(match[2]) for number, text in enumerate(source.read_text().splitlines(), 1)
            for match in re.finditer(r"/\* (\w+): (\d+) \*/", text) if match[1] in cases}


def line_of(text):
    return gcov.line_with(SOURCE, text)


def build(shop, compiler, route, *flags):
    if compiler == "clang":
        return shop.build(SOURCE, *flags, linked=route.linked, version=LLVM)
    run(need(GCC), "--coverage", SOURCE, *flags, *(gcov.link_flags() if route.linked else []),
        "-o", "program")
    return Path("program").resolve()


def collect(shop, route, program, *cases, options=()):
    """Each case has its name as its label."""
    script = "".join(f"PROFKEEP_LABEL={case} {program} {case}; " for case in cases)
    return shop.collect(route, "sh", "-c", f"{script} true", options=options)


def report(*options, source=SOURCE):
    return read_tracefile(run(PROFKEEP, "report", "out", "--lcov", "-", *options).stdout)[
        str(source)]


def assert_true(lines, *cases, source=SOURCE):
    expected = true_lines(*cases, source=source)
    assert expected and {number: lines.get(number) for number in expected} == expected


def who(text):
    return run(PROFKEEP, "who", "out", f"{SOURCE}:{line_of(text)}").stdout.split()


def unverified(output):
    return [note for note in output.run["notes"] if note["cause"] == "unverified-lines"]


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_reports_and_labels_are_true(shop, work, compiler, route):
    output = collect(shop, route, build(shop, compiler, route, "-g"), *CASES)
    assert not unverified(output)
    whole = report()
    assert_true(whole.lines, *CASES)
    assert {name: whole.function_counts[name] for name in CALLS} == CALLS
    assert whole.branches[line_of("if (fork() == 0)")] == [10, 10]
    assert sorted(whole.branches[line_of("if (!is_quiet)")]) == [0, 10]

    for case in CASES:
        assert_true(report("--label", case).lines, case)
    assert who("sigsuspend(") == ["server"]
    assert who("saving state") == who("sink = 2") == who("fail(4)") == []
    assert who("return 0") == sorted(set(CASES) - {"server", "step"})


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_the_stock_tools_lose_no_line(shop, work, compiler):
    program = build(shop, compiler, UNLINKED, "-g")
    output = collect(shop, UNLINKED, program, *CASES)
    if compiler == "clang":
        counts = {number: count for (_, number), count in output.lines(program, LLVM).items()}
    else:
        counts = gcov.line_counts(SOURCE.name, *work.glob("*.gcda"))
    assert all(0 <= count < 1000 for count in counts.values())
    # A .gcda can show the exec only along with some way on from there, and each is an error path.
    # Nor can it show a loop's step without its return.
    unshowable = [line_of("execve(words[0]"), line_of("i += raise")]
    assert [number for number, count in true_lines(*CASES).items()
            if count and not counts[number]] == (unshowable if compiler == "gcc" else [])
    assert compiler != "gcc" or counts[line_of("fail(4)")] == 0
    # No process took the else, so no mending may lead through it.
    assert counts[line_of("sink = 2")] == 0


def test_a_raw_run_has_a_true_report(shop, work):
    collect(shop, UNLINKED, build(shop, "clang", UNLINKED, "-g"), *CASES, options=["--raw"])
    assert_true(report().lines, *CASES)


def test_without_debug_information_whole_regions_are_corrected(shop, work):
    collect(shop, UNLINKED, build(shop, "clang", UNLINKED), *CASES)
    whole = report()
    assert {name: whole.function_counts[name] for name in CALLS} == CALLS
    assert_true(whole.lines, "server", "start")
    assert [number for number, count in true_lines(*CASES).items()
            if count and not whole.lines[number]] == []


def test_a_stack_that_is_too_deep_is_unverified(shop, work):
    output = collect(shop, UNLINKED, build(shop, "clang", UNLINKED, "-g"), "descend", "server")
    [note] = unverified(output)
    assert note["count"] == 1 and "deep" in note["detail"] and note["fix"]
    assert_true(report().lines, "descend", "server")


def test_a_kill_without_bpf_is_unverified(shop, work):
    output = collect(shop, ORDINARY, build(shop, "clang", ORDINARY, "-g"), "server")
    [note] = unverified(output)
    assert note["count"] == 1 and "BPF" in note["detail"]
    assert report().lines[line_of("sigsuspend(")] == 1


def collect_cxx(shop, source, level, *cases):
    run(need(f"clang++-{LLVM}"), level, "-g", *COVERAGE, source, "-o", "program")
    return collect(shop, UNLINKED, Path("program").resolve(), *cases)


def test_a_return_is_told_from_the_end_of_its_block(shop, work):
    assert not unverified(collect_cxx(shop, SHARED_CODE, "-O0", "early", "late", "spin"))
    for case in "early", "late", "spin":
        assert_true(report("--label", case, source=SHARED_CODE).lines, case, source=SHARED_CODE)


def test_what_the_optimiser_hides_is_unverified_and_loses_no_call(shop, work):
    output = collect_cxx(shop, SHARED_CODE, "-O2", "first", "second", "spin")
    [note] = unverified(output)
    assert note["count"] == 3 and "optimiser" in note["detail"]
    for case in "first", "second":
        assert_true(report("--label", case, source=SHARED_CODE).lines, case, source=SHARED_CODE)
    [place] = [process["killed_at"] for process in output.processes
               if process.get("label") == "spin"]
    assert place["line"] - gcov.line_with(SHARED_CODE, "i < rounds") in range(3)


def test_text_that_runs_out_of_order(shop, work):
    cases = "constants", "initialiser", "default", "label", "trap", "block"
    [note] = unverified(collect_cxx(shop, OUT_OF_ORDER, "-O0", *cases))
    assert note["count"] == 1 and "macro" in note["detail"]
    for case in cases:
        assert_true(report("--label", case, source=OUT_OF_ORDER).lines, case, source=OUT_OF_ORDER)
