"""What a report leaves out: marked lines, exception branches, and Cargo's tests."""
import json
import os
import shutil
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC, GCOV, GXX
from support.menu import COVERAGE, build, collect, runtime_flags
from support.output import tracefile
from support.summary import records, report, summary
from support.tools import PROFKEEP, need, run

MARKED = """\
/* Déjà vu. */
int unused(int a) /* GCOVR_EXCL_FUNCTION */
{
    return a ? 1 : 2;
}
int main(int count, char **words)
{
    if (count > 5 && words) /* LCOV_EXCL_LINE */
        return 1; // GCOV_EXCL_LINE
    /* GCOVR_EXCL_START */
    if (count > 6)
        return 2; /* LCOV_EXCL_START LCOV_EXCL_STOP */
    count++;
    count--; /* GCOVR_EXCL_STOP */
    if (count > 7 && words) /* LCOV_EXCL_BR_LINE */
        return 3;
    /* LCOV_EXCL_BR_START */
    count += count > 8 ? count : 0;
    /* LCOV_EXCL_BR_STOP */
    if (count > 9) /* GCOVR_EXCL_BR_WITHOUT_HIT: 1/2 */
        return 4;
    if (count > 10 && words)
        return 5;
    return 0; } /* LCOV_EXCL_LINE */
"""
EXCLUDED = {2, 3, 4, 5, 8, 9, 10, 11, 12, 13, 24}
SAVED = {"plain": MARKED.encode(), "latin": MARKED.encode("latin-1").rstrip(),
         "windows": MARKED.replace("\n", "\r\n").encode("utf-8-sig"),
         "mac": MARKED.replace("\n", "\r").encode()}


def lines(key, *options):
    return [int(fields[0]) for fields in records(key, "out", *options)]


@pytest.mark.parametrize("compiler, flags", [(GCC, None), (CLANG, [*COVERAGE, "-fcoverage-mcdc"])])
def test_markers_exclude_every_kind_of_item_however_the_source_is_saved(work, compiler, flags):
    for name, text in SAVED.items():
        Path(f"{name}.c").write_bytes(text)
        build(compiler, name, f"{name}.c", flags)
    collect(*(f"./{name} one" for name in SAVED))
    files = summary("out")
    assert list(files.values()) == [files["plain.c"]] * len(SAVED)
    one = ["--include", "plain.c"]
    assert set(lines("DA", *one)) == set(lines("DA", *one, "--no-markers")) - EXCLUDED
    assert 14 in lines("DA", *one)
    assert lines("BRDA", *one) == [20, 22, 22, 22, 22]
    assert records("FNDA", "out", *one) == [["1", "main"]]
    if compiler == CLANG:
        everything = summary("out", "--no-markers")["plain.c"]
        assert (files["plain.c"]["conditions"], everything["conditions"]) == ((0, 2), (0, 6))
        assert everything["regions"][1] - files["plain.c"]["regions"][1] == 13


def test_markers_are_those_of_the_run(work):
    source = Path("marked.c")
    source.write_text(MARKED)
    build(GCC, "marked", "marked.c")
    collect("./marked one")
    expected, everything = summary("out"), summary("out", "--no-markers")
    source.write_text("\n" + MARKED)
    assert summary("out", warning="marked.c have changed since the run") == expected
    os.utime("marked", (1, 1))
    collect("./marked one", directory="late")
    summary("late", warning="the source is newer than its build")
    assert summary("out", "late", warning="differ between the runs")["marked.c"]["lines"] == (
        everything["marked.c"]["lines"])
    source.unlink()
    assert summary("out") == expected

    # An earlier release kept no markers.
    Path("out/sources.json").unlink()
    assert summary("out", warning="marked.c are not known") == everything
    source.write_text(MARKED)
    os.utime(source, (0, 0))
    assert summary("out") == expected


def test_a_marker_that_cannot_be_followed_excludes_nothing(work):
    Path("bad.c").write_text("int other(void); // GCOVR_EXCL_FUNCTION\n"
                             "int main(int count, char **words) { // LCOV_EXCL_STOP\n"
                             "    if (count > 5) // GCOVR_EXCL_BR_WITHOUT_HIT: 1/4\n"
                             "        return 1; // LCOV_EXCL_START\n"
                             "    return 0; // LCOV_EXCL_BR_STOP\n"
                             "} // GCOVR_EXCL_BR_SOURCE\n")
    build(GCC, "bad", "bad.c")
    collect("./bad one")
    assert summary("out", warning="excludes nothing") == summary("out", "--no-markers")
    warnings = report("out").stderr
    for fault in ("1: GCOVR_EXCL_FUNCTION is not", "2: LCOV_EXCL_STOP has no START",
                  "3: GCOVR_EXCL_BR_WITHOUT_HIT does not", "4: LCOV_EXCL_START has no STOP",
                  "5: LCOV_EXCL_BR_STOP has no START"):
        assert f"{work}/bad.c:{fault}" in warnings


def test_branches_for_exceptions_are_left_out_in_pairs(work):
    Path("throws.cc").write_text("""\
        struct guard { ~guard() {} };
        int call(int value) { if (value > 5) throw value; return value; }
        int main(int count, char **) {
            guard guard;
            call(count);
            if (call(count) > 3) // LCOV_EXCL_EXCEPTION_BR_LINE
                return 1;
            switch (count) {
            case 2: return 0;
            default: return 2; // GCOVR_EXCL_BR_SOURCE
            }
        }""")
    build(GXX, "throws", "throws.cc")
    collect("./throws one")
    assert lines("BRDA") == [2, 2, 6, 6, 8]
    assert records("BRDA", "out")[-1][-1] == "1"
    assert lines("BRDA", "--exception-branches") == [2, 2, 5, 5, 6, 6, 8]
    assert lines("BRDA", "--exception-branches", "--no-markers") == [2, 2, 5, 5, 6, 6, 6, 6, 8, 8]
    theirs = json.loads(run(GCOV, "-b", "--json-format", "--stdout", "throws.gcda").stdout)
    assert [line["line_number"] for line in theirs["files"][0]["lines"]
            for branch in line["branches"] if branch["throw"]] == [5, 6]


def test_a_program_is_no_configure_check_for_its_name_alone(work):
    for folder, name in ("mine", "conftest"), ("cmake", "cmTC_tool"), ("check", "conftest"):
        Path(folder).mkdir()
        Path(folder, f"{name}.c").write_text("int main(void) { return 0; }\n")
        run(need(GCC), "--coverage", f"{name}.c", *runtime_flags("--gcc"), "-o", name, cwd=folder)
    collect("mine/conftest one", "cmake/cmTC_tool two", "check/conftest three",
            "rm check/conftest check/conftest.c")
    expected = [[f"{work}/cmake/cmTC_tool.c"], [f"{work}/mine/conftest.c"]]
    assert records("SF", "out", "--object", ".") == expected
    assert report("out", "--object", ".").stderr == ""
    for folder in "mine", "cmake", "check":
        shutil.rmtree(folder)
    assert records("SF", "out") == expected


def test_cargos_tests_go_by_their_place_in_the_workspace(work):
    """rustc runs as Cargo would run it. tests/projects has the same with Cargo itself.

    A marker is here too, since rustc maps a function in pieces."""
    kept = ["src/main.rs", "src/contests.rs", "src/testsuite/a.rs", "src/build.rs"]
    left_out = ["tests/a.rs", "examples/a.rs", "member/benches/a.rs", "src/tests.rs",
                "src/io_tests.rs", "src/tests/a.rs", "build.rs", "vendor/crate/src/lib.rs",
                "target/debug/build/a/out/made.rs"]
    root = work / "tests/project"
    for name in [*kept, *left_out, "Cargo.toml", "member/Cargo.toml", "vendor/crate/Cargo.toml",
                 "vendor/crate/.cargo-checksum.json", "target/debug/.cargo-lock"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("pub fn f() {}\n")
    marked = "fn f(a: bool) { // GCOVR_EXCL_FUNCTION\n if a {\n f(false)\n }\n}\n"
    (root / "src/main.rs").write_text("fn main() {}\n" + marked + "".join(
        f'#[path = "../{name}"] mod m{number};\n'
        for number, name in enumerate(kept[1:] + left_out)))
    run(need("rustc"), "-Cinstrument-coverage", *runtime_flags("--rust"), "src/main.rs", cwd=root)
    run(PROFKEEP, "run", "--no-bpf", "-o", "out", root / "main")
    shutil.rmtree(root)
    assert lines("DA", "--include", "main.rs") == [1]
    for options, names in [([], kept), (["--cargo-tests"], kept + left_out),
                           (["--include", "examples"], ["examples/a.rs"]),
                           (["--include", "project/src"], kept), (["--include", "project"], kept)]:
        report("out", "--lcov", "all.info", *options)
        assert set(tracefile("all.info")) == {str(root / name) for name in names}
