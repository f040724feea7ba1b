"""clang 18 and 23 against their own stock runtimes, and against counts that the programs imply.

Nothing here needs llvm-cov or llvm-profdata 23. A program that is not position-independent has the
same addresses in every process, so profkeep's file must have the bytes of the stock runtime's.
"""
import re
from pathlib import Path

import pytest

from support.compilers import raw_version
from support.llvm_oracle import read_tracefile
from support.raw_profile import RawProfile
from support.runs import COVERAGE, ROUTES, UNLINKED, Route, merged_text, name_of
from support.tools import PROFKEEP, PROGRAMS, need, run

SOURCES = PROGRAMS / "llvm"
MCDC = [*COVERAGE, "-fcoverage-mcdc"]
IR = ["-O1", "-fprofile-generate"]
VTABLES = [*IR, "-fno-rtti", "-mllvm", "-enable-vtable-value-profiling"]

by_version = pytest.mark.parametrize("version", [18, 23])
by_route = pytest.mark.parametrize("route", ROUTES, ids=name_of)


def build(shop, version, route, source=SOURCES / "features.c", instrument=MCDC):
    return shop.build(source, "-no-pie", "-Wl,--build-id=none", version=version,
                      linked=route.linked, instrument=instrument)


def assert_same_profile(output, stock_file, version):
    [ours] = output.profiles
    assert RawProfile(ours).header["version"] & 0xff == raw_version(version)
    assert vars(RawProfile(ours)) == vars(RawProfile(Path(stock_file)))


def traced(source, *options):
    return read_tracefile(run(PROFKEEP, "report", "out", "--lcov", "-", *options).stdout)[
        str(source)]


@by_route
@pytest.mark.parametrize("version, source, instrument", [
    (18, "features.c", MCDC), (18, "features.c", IR),
    (23, "features.c", MCDC), (23, "features.c", IR), (23, "virtual.cc", VTABLES),
    (23, "features.c", [*COVERAGE, "-mllvm", "-enable-single-byte-coverage"]),
], ids=["18-mcdc", "18-ir", "23-mcdc", "23-ir", "23-vtables", "23-single-byte"])
def test_a_clean_exit_gives_the_stock_file(shop, work, route, version, source, instrument):
    program = build(shop, version, route, SOURCES / source, instrument)
    run(program, env={"LLVM_PROFILE_FILE": "stock.profraw"})
    assert_same_profile(shop.collect(route, program), "stock.profraw", version)


@by_version
def test_the_stock_runtimes_merges_are_not_counted_again(shop, work, version):
    program = build(shop, version, UNLINKED)
    output = shop.collect(UNLINKED, "sh", "-ec", f"{program}; {program}; {program}",
                          env={"LLVM_PROFILE_FILE": "stock/%m.profraw"})
    assert_same_profile(output, *Path("stock").iterdir(), version)


@by_route
@by_version
def test_appended_runs_add_up(shop, work, route, version):
    program = build(shop, version, route)
    for _ in range(2):
        run(program, env={"LLVM_PROFILE_FILE": "stock/%m.profraw"})
        output = shop.collect(route, program, options=["--append"])
    assert_same_profile(output, *Path("stock").iterdir(), version)


@by_version
def test_a_report_reads_the_stock_runtimes_file(shop, work, version):
    program = build(shop, version, UNLINKED)
    shop.collect(UNLINKED, program)
    copied = run(PROFKEEP, "report", "out", "--lcov", "-").stdout
    output = shop.collect(Route("without-bpf", False, False), program, out="own", complete=False)
    assert output.run["stock_files"] and re.search(r"^DA:\d+,[1-9]", copied, re.M)
    assert run(PROFKEEP, "report", "own", "--lcov", "-").stdout == copied


@by_route
@by_version
def test_lines_around_forks_are_true(shop, work, route, version):
    source = SOURCES / "forks.c"
    output = shop.collect(route, build(shop, version, route, source))
    lines = traced(source).lines
    marks = [(number, mark) for number, text in enumerate(source.read_text().splitlines(), 1)
             if (mark := re.search(r"/\* ([=~])(\d+) \*/", text))]
    assert marks and output.run["modules"][0]["mended"]
    for number, mark in marks:
        true = int(mark[2])
        assert lines[number] in ([true] if mark[1] == "=" else range(1, 2 * true + 1)), number


@by_route
@by_version
def test_labels_keep_the_counts_of_killed_processes(shop, work, route, version):
    source = work / "hits.c"
    source.write_text("#include <signal.h>\n#include <stdlib.h>\nvoid hit(void) {}\n"
                      "int main(int argc, char **argv)\n"
                      "{ for (int i = atoi(argv[1]); i--;) hit(); raise(SIGKILL); }\n")
    program = build(shop, version, route, source)
    shop.collect(route, "sh", "-c", f"{shop.profkeep} label few -- {program} 3; "
                 f"{shop.profkeep} label many -- {program} 40; true")
    assert [traced(source, *options).function_counts["hit"]
            for options in ([], ["--label", "few"], ["--label", "many"])] == [43, 3, 40]


@by_version
def test_counts_that_were_written_before_a_reset_are_kept(shop, work, version):
    """BPF must tell from the profile's header which module has written it."""
    source = work / "resets.c"
    source.write_text("""void hit(void) {}
        int __llvm_profile_write_file(void);
        void __llvm_profile_reset_counters(void);
        int main(void)
        {
            for (int i = 0; i < 30; i++) hit();
            __llvm_profile_write_file();
            __llvm_profile_reset_counters();
            hit();
        }""")
    shop.collect(UNLINKED, build(shop, version, UNLINKED, source), complete=None)
    assert traced(source).function_counts["hit"] == 31


def test_the_profile_for_pgo_is_merged_by_the_tool_of_its_version(shop, work):
    program = build(shop, 18, UNLINKED, instrument=IR)
    run(program, env={"LLVM_PROFILE_FILE": "stock.profraw"})
    shop.collect(UNLINKED, program)
    run(PROFKEEP, "report", "out", "--profdata", "all.profdata")
    # Values of equal count come in no set order.
    ours, stock = (sorted(merged_text([name], 18).splitlines())
                   for name in ("all.profdata", "stock.profraw"))
    assert ours == stock


def test_records_of_both_versions_in_one_module_are_refused(shop, work):
    Path("main.c").write_text("void hit(void); int main(void) { hit(); return 0; }")
    Path("hit.c").write_text("void hit(void) {}")
    run(need("clang-18"), *COVERAGE, "-c", "hit.c")
    run(need("clang-23"), *COVERAGE, "main.c", "hit.o", "-o", "program")
    output = shop.collect(UNLINKED, "./program", complete=False, status=None)
    assert "LLVM 18 to 22 and LLVM 23" in output.run["losses"][0]["detail"]


@pytest.mark.parametrize("part, linker", [(18, 19), (19, 18)])
def test_mcdc_of_two_versions_with_records_of_one_size_is_refused(shop, work, part, linker):
    Path("part.c").write_text("int both(int a, int b) { return a && b; }")
    Path("main.c").write_text("int both(int, int); int main(void) { return both(0, 1); }")
    run(need(f"clang-{part}"), *MCDC, "-c", "part.c")
    run(need(f"clang-{linker}"), *MCDC, "main.c", "part.o", "-o", "program")
    [loss] = shop.collect(UNLINKED, "./program", complete=False).run["losses"]
    assert loss["cause"] == "unsupported-module" and "LLVM 18 and LLVM 19" in loss["detail"]
