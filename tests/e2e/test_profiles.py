"""What the collected profiles say, through llvm-profdata, llvm-cov and the optimizer."""
import re

import pytest
from support.compilers import CLANG, LLVM, NEW_LLVM, OLD_LLVM
from support.runs import (COVERAGE, LINKED, ORDINARY, TREE, UNLINKED, merged_text, name_of)
from support.tools import need, run

both_routes = pytest.mark.parametrize("route", [ORDINARY, UNLINKED], ids=name_of)
IR = ["-O1", "-fprofile-generate"]


@both_routes
def test_ten_children_down_two_branches(shop, work, route):
    output = shop.collect(route, shop.build(TREE / "forks.c", linked=route.linked), "ten_children")
    text = output.show("--function=choose", "--counts")
    assert "Function count: 10" in text and "Block counts: [5, 5]" in text


@both_routes
@pytest.mark.parametrize("version", [OLD_LLVM, NEW_LLVM])
def test_lines_around_forks(shop, work, route, version):
    program = shop.build(TREE / "forks.c", linked=route.linked, version=version)
    output = shop.collect(route, program, "around_forks")
    counts = output.lines(program, version)
    assert max(counts.values()) < 100  # a negative count shows as 18.4E
    for number, line in enumerate((TREE / "forks.c").read_text().splitlines(), 1):
        if match := re.search(r"/\* = (\d+) \*/", line):
            true, shown = int(match[1]), counts["forks.c", number]
            assert (shown > 0) == (true > 0) and shown <= true + 4, line
    assert any("child_in_the_else" in name for name in output.run["modules"][0]["mended"])

    raw = shop.collect(route, program, "around_forks", options=["--raw"]).lines(program, version)
    assert max(raw.values()) > 2 ** 63


@both_routes
@pytest.mark.parametrize("version, flags", [
    (OLD_LLVM, COVERAGE), (OLD_LLVM, IR), (LLVM, [*COVERAGE, "-fcoverage-mcdc"]), (NEW_LLVM, IR),
    (NEW_LLVM, [*COVERAGE, "-fcoverage-mcdc"]),
    (NEW_LLVM, [*IR, "-mllvm", "-pgo-function-entry-coverage"]),
    (LLVM, [*COVERAGE, "-mllvm", "-enable-single-byte-coverage"]),
], ids=["old", "old-ir", "mcdc", "new-ir", "new-mcdc", "new-entry", "byte"])
def test_equals_the_stock_profile(shop, work, route, version, flags):
    stock, program = (shop.build(TREE / "values.c", linked=linked, version=version,
                                 instrument=flags) for linked in (False, route.linked))
    run(stock, "clean", env={"LLVM_PROFILE_FILE": "stock.raw"})
    output = shop.collect(route, program, "clean")
    assert merged_text(output.profiles, version) == merged_text(["stock.raw"], version)


@both_routes
def test_targets_add_up_across_processes_and_layouts(shop, work, route):
    program = shop.build(TREE / "values.c", "-pie", linked=route.linked, instrument=IR,
                         version=LLVM)
    output = shop.collect(route, "sh", "-c", '"$0" forked; "$0" forked', program)
    text = merged_text(output.profiles, LLVM)
    assert "often:54000" in text and "seldom:6000" in text


@both_routes
def test_a_killed_run_drives_pgo(shop, work, route):
    program = shop.build(TREE / "values.c", linked=route.linked, instrument=IR, version=LLVM)
    profile = shop.collect(route, program, "killed", status=137).merge(LLVM)
    remarks = run(need(CLANG), "-D_GNU_SOURCE", "-O1", f"-fprofile-use={profile}", "-c",
                  "-Werror=profile-instr-out-of-date", "-Rpass=pgo-icall-prom", TREE / "values.c")
    assert "Promote indirect call to often with count 9000 out of 10000" in remarks.stderr


@pytest.mark.parametrize("route, pattern", [
    (ORDINARY, "own.profraw"), (UNLINKED, "own-%m.profraw"), (UNLINKED, "own.profraw"),
    (UNLINKED, None)], ids=["linked", "unlinked-merging", "unlinked-appending", "unlinked"])
@pytest.mark.parametrize("resets", [False, True])
def test_the_stock_api_loses_and_repeats_nothing(shop, work, route, pattern, resets):
    program = shop.build(TREE / "worker.c", *["-DRESETS"] * resets, linked=route.linked)
    output = shop.collect(route, "sh", "-c", '"$0" use_stock_api; "$0" use_stock_api', program,
                          status=137, env={"LLVM_PROFILE_FILE": pattern} if pattern else {},
                          complete=route.linked or not resets)
    assert output.hits() == 2 * 19
    assert output.causes() <= {"unseen-reset"}
    assert bool(list(work.glob("own*"))) == bool(pattern and not route.linked)


@pytest.mark.parametrize("program_linked, library_linked",
                         [(True, True), (True, False), (False, True), (False, False)])
def test_a_library_loaded_again_and_again(shop, work, program_linked, library_linked):
    program = shop.build(TREE / "worker.c", linked=program_linked)
    output = shop.collect(LINKED, program, "reload", shop.library(linked=library_linked), 100,
                          status=137)
    assert output.hits() == 200
    assert len(output.profiles) == 2


@both_routes
def test_counts_from_before_the_constructor(shop, work, route):
    (work / "early.c").write_text("""
        void library_hits(long);
        static void early(void) { library_hits(4); }
        __attribute__((used, section(".preinit_array"))) static void (*entry)(void) = early;
        int main(void) { library_hits(1); }""")
    program = shop.build(work / "early.c", shop.padding(), TREE / "library.c", linked=route.linked)
    assert shop.collect(route, program).hits() == 5


@both_routes
def test_an_unknown_version_costs_no_other_module(shop, work, route):
    (work / "future.c").write_text("const long __llvm_profile_raw_version = 99;\n")
    future = shop.library(work / "future.c", linked=route.linked)
    output = shop.collect(route, shop.build(TREE / "cases.c", linked=route.linked), "unloads",
                          future, status=137, complete=False)
    loss = next(loss for loss in output.run["losses"] if loss["cause"] == "unsupported-module")
    assert loss["module"] == str(future) and "99" in loss["detail"]
    assert output.hits() == 100


def test_a_damaged_file_costs_no_other_module(shop, work):
    content = bytearray(shop.library().read_bytes())
    content[0x28:0x30] = (2 ** 40).to_bytes(8, "little")  # where the section table is
    (work / "damaged.so").write_bytes(content)
    output = shop.collect(UNLINKED, shop.build(TREE / "cases.c"), "unloads", "./damaged.so",
                          status=137, complete=False)
    assert "damaged.so is a damaged ELF file" in output.result.stderr
    assert output.hits() == 100


def test_a_lent_region_starts_clean(shop, work):
    """Each process shows which memfd it has; the snapshot has the one before it taken back."""
    program = shop.build(TREE / "worker.c", shop.padding(100_000), linked=True)
    script = """for i in $(seq 20); do "$0" scatter $i 'grep -m1 memfd /proc/$PPID/maps'
                "$1" snapshot out; done"""
    output = shop.collect(LINKED, "sh", "-c", script, program, shop.profkeep)
    assert len({line.split()[4] for line in output.result.stdout.splitlines()}) < 20
    counts = re.search(r"Block counts: \[(.*)\]", output.show("--function=pad", "--counts"))[1]
    assert (output.hits(), set(counts.split(", "))) == (20, {"0", "1"})


@pytest.mark.parametrize("replace, hits", [("rm p; cp", 101), ("cp", 100)])
def test_a_linked_program_replaced_before_the_agent_looks(shop, work, replace, hits):
    old, new = (shop.build(TREE / name, linked=True) for name in ("worker.c", "cases.c"))
    output = shop.collect(ORDINARY, "sh", "-c", f"""kill -STOP $PPID
        cp {old} p; ./p count 1; {replace} {new} p; ./p returns
        kill -CONT $PPID""", complete=hits == 101)
    assert (output.hits(), output.causes()) == (hits, {"binary-gone"} if hits == 100 else set())
