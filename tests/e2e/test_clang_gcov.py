"""clang's --coverage: exact counts in the report and in the .gcda files, on every route."""
import shutil
from pathlib import Path

import pytest
from support.clang_gcov import build, by_llvm_cov, calls, link_flags
from support.compilers import GCC, LLVM, LLVMS, NEW_LLVM, OLD_CLANG, OLD_LLVM
from support.gcov import SOURCES
from support.gcov_oracle import assert_equal, by_profkeep
from support.runs import COVERAGE, LINKED, ORDINARY, ROUTES, UNLINKED, name_of
from support.tools import PROFKEEP, need, run

KILLED = 137
HITS = "void hit(void) {}\n"

by_route = pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)


def collect(shop, route, script, **options):
    return shop.collect(route, "sh", "-c", f"{script}; true", **options)


def reported(*options, function="hit"):
    return sum(count for (_, name), count in by_profkeep("out", *options).functions.items()
               if name == function)


def losses(output):
    return " ".join(f"{loss['cause']}: {loss['detail']}" for loss in output.run["losses"])


@pytest.mark.parametrize("version", [OLD_LLVM, NEW_LLVM])
@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_every_way_to_end_keeps_the_counts_and_the_earlier_file(work, shop, route, version):
    """Each count is a bit of its own, so the sum shows which was lost or repeated."""
    build(route, version=version)
    run("./program", "1")
    Path("program.gcda").chmod(0o666)
    collect(shop, route, "./program 2; ./program 4 kill; ./program 8 exec 16 kill;"
            "./program 32 no-exec 64 no-exec 128 kill; ./program 256 fork 512 kill join 1024;"
            "./program 2048 dump 4096 dump 8192; ./program 16384 fork 32768 join 65536 kill")
    assert (reported(), calls(version=version)) == (131070, 131071)
    # clang's runtime merges by position, so it must find each record where it would have put it.
    assert not run("./program", "1").stderr
    assert calls(version=version) == 131072


@pytest.mark.parametrize("route, version, flags", [
    (UNLINKED, OLD_LLVM, "-O2 -s -fno-pic -no-pie"),
    (UNLINKED, LLVM, "-Oz -s -static -Wl,--gc-sections"),
    (UNLINKED, NEW_LLVM, "-O2 -s -flto -fuse-ld=lld -fprofile-update=atomic -fcf-protection"),
    (UNLINKED, NEW_LLVM, "-O1 -fsanitize=address"),
    (LINKED, OLD_LLVM, "-O2 -s -flto=thin -fuse-ld=lld -Wl,--gc-sections"),
    (LINKED, LLVM, "-O2 -s -static -fuse-ld=gold"),
], ids=name_of)
def test_other_builds(work, shop, route, version, flags):
    linker = f"-fuse-ld=lld-{version}"
    build(route, *flags.replace("-fuse-ld=lld", linker).split(), version=version)
    output = collect(shop, route, "./program 1 fork 2 join 4 no-exec 8 kill")
    assert (reported(), calls(version=version)) == (15, 15)
    # None of these builds has debug information for the calls that the kill leaves open.
    assert output.causes("notes") <= {"unverified-lines"}


@by_route
def test_a_library_that_is_closed_and_a_vfork_that_searches_the_path(work, shop, route):
    Path("hits.c").write_text(HITS)
    build(route, "-shared", "-fPIC", source=work / "hits.c", name="hits.so")
    build(route, source="closes.c")
    collect(shop, route, "PATH=/no/such:/nor/this:$PATH ./program ./hits.so")
    assert (reported(), calls("hits.so.gcda")) == (3, 3)
    assert reported(function="own_hit") == 3


@by_route
def test_the_prefix_follows_clangs_rules(work, shop, route):
    """Unlike libgcov, it knows no patterns, and strips nothing without a prefix."""
    build(route)
    collect(shop, route, "GCOV_PREFIX_STRIP=1 ./program 1 kill;"
            "export GCOV_PREFIX=a%p GCOV_PREFIX_STRIP=99; ./program 2; ./program 4 kill")
    shutil.copy("program.gcno", "a%p")
    assert (calls(), calls("a%p/program.gcda")) == (1, 6)


@pytest.mark.parametrize("version, level", [*((version, "-O0") for version in LLVMS[:-1]),
                                            (NEW_LLVM, "-O2")])
def test_counts_equal_llvm_covs(work, shop, version, level):
    """llvm-cov reads what clang's runtime writes in a run without profkeep."""
    Path("build").mkdir()
    # llvm-cov lists only the lines that a file has, and #line directives name others.
    Path("generated.y").write_text("\n" * 1000)
    for source in SOURCES.glob("tricky*"):
        Path(source.name).write_text(source.read_text() + "\n" * 1000)
    for name in "tricky_main", "tricky_part":
        run(need(f"clang++-{version}"), "--coverage", level, *link_flags(), "-c",
            f"{name}.cc", "-o", f"build/{name}.o")
    run(f"clang++-{version}", "--coverage", *Path("build").glob("*.o"), *link_flags(),
        "-o", "build/tricky")
    run("build/tricky")
    first = by_llvm_cov(Path("build").glob("*.gcda"), version)
    run("build/tricky")
    whole = by_llvm_cov(Path("build").glob("*.gcda"), version)
    run(PROFKEEP, "run", "--no-bpf", "-o", "out", "--", "sh", "-c",
        "PROFKEEP_LABEL=first build/tricky; build/tricky")
    shutil.rmtree("build")
    assert_equal(by_profkeep("out", "--include", "*"), whole)
    assert_equal(by_profkeep("out", "--include", "*", "--label", "first"), first)
    line = next(line for (path, line), count in first.lines.items()
                if count and path.endswith("tricky_part.cc"))
    assert run(PROFKEEP, "who", "out", f"tricky_part.cc:{line}").stdout.split()[0] == "first"


def test_counts_equal_llvm_covs_where_clang_has_no_spanning_tree(work, shop):
    """That is in an object that forks."""
    build(ORDINARY)
    steps = "./program 1 fork A=b 2 join cd . no-exec 3"
    run(*steps.split())
    expected = by_llvm_cov(["program.gcda"], OLD_LLVM)
    for route in LINKED, UNLINKED:
        build(route)
        collect(shop, route, steps)
        assert_equal(by_profkeep("out"), expected)


@by_route
def test_a_file_of_an_earlier_build_is_replaced_or_reported(work, shop, route):
    build(route, "-DRESETS")
    run("./program", "1")
    build(route)
    output = collect(shop, route, "./program 2", complete=route.linked)
    assert reported() == 2
    if route.linked:
        assert (output.causes("notes"), calls()) == ({"gcda-stale"}, 2)
    else:
        assert output.causes() == {"gcda-damaged"}


@by_route
def test_a_reset_is_kept_or_is_a_loss(work, shop, route):
    build(route, "-DRESETS", "-s")
    output = collect(shop, route, "./program 1 reset 2 dump reset 4 kill", complete=route.linked)
    if route.linked:
        assert (reported(), calls()) == (7, 7)
    else:
        assert output.causes() == {"unseen-reset"}


@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_code_that_cannot_be_read_leaves_clangs_runtime_in_charge(work, shop, route):
    """cld changes nothing here, and is an instruction that profkeep does not know."""
    flags = ["--coverage", *(link_flags() if route.linked else [])]
    Path("hits.c").write_text(HITS)
    Path("main.c").write_text("void hit(void); int main(void) { hit(); }")
    run(need(OLD_CLANG), *flags, "-S", "hits.c")
    text = Path("hits.s").read_text()
    Path("hits.s").write_text(text.replace("__llvm_gcov_writeout:", "__llvm_gcov_writeout: cld;"))
    run(OLD_CLANG, *flags, "main.c", "hits.s", "-o", "program")
    output = collect(shop, route, "./program", complete=False)
    assert "has a form that this profkeep cannot read" in losses(output)
    assert calls("hits.gcda") == 1


def test_other_machines_and_formats_are_refused_by_name(work, shop):
    Path("main.c").write_text("int main(void) {}")
    run(need(OLD_CLANG), "--coverage", "-m32", "main.c", "-o", "narrow")
    run(OLD_CLANG, "--coverage", "-Xclang", "-coverage-version=A93*", "main.c", "-o", "other")
    text = losses(collect(shop, UNLINKED, "./narrow; rm *.gcda; ./other", complete=False))
    assert "only for x86-64" in text and b"A93*".hex() in text


@by_route
def test_source_based_coverage_in_the_same_program_is_collected_too(work, shop, route):
    build(route, *COVERAGE)
    output = collect(shop, route, "./program 1 fork 2 join 4 kill")
    assert (output.hits(), calls()) == (7, 7)


def test_gccs_objects_in_the_same_program_are_refused(work, shop):
    Path("hits.c").write_text(HITS)
    Path("main.c").write_text("void hit(void); int main(void) { hit(); }")
    run(need(GCC), "--coverage", "-c", "hits.c")
    run(need(OLD_CLANG), "--coverage", "main.c", "hits.o", "-lgcov", "-o", "program")
    assert "mixes objects" in losses(collect(shop, UNLINKED, "./program", complete=False))


def test_an_object_without_the_flags_leaves_the_module_to_clangs_runtime(work, shop):
    build(UNLINKED)
    run(OLD_CLANG, "--coverage", "program.o", *link_flags(), "-o", "program")
    assert collect(shop, ORDINARY, "./program 3", complete=False).causes() == {"no-layout"}
    assert calls() == 3
    collect(shop, LINKED, "./program 1 fork 2 join 4 no-exec 8 kill")
    assert (reported(), calls()) == (15, 18)


def test_the_flags_for_other_instrumentation_do_not_pass_for_linking(work, shop):
    build(UNLINKED, *shop.flags())
    [loss] = collect(shop, ORDINARY, "./program 1", complete=False).run["losses"]
    assert "not linked" in loss["detail"] and "each compiler's option" in loss["fix"]


@pytest.mark.parametrize("step, cause, count", [("map", "gcda-unclear", None),
                                                ("die-in-dump", "killed-while-writing", 1),
                                                ("fork-at-exit", "unseen-reset", 2)])
def test_what_no_fact_settles_is_a_loss(work, shop, step, cause, count):
    build(UNLINKED, "-Wl,--wrap=munmap", source="doubts.c")
    run("./program", "nothing")
    assert collect(shop, UNLINKED, f"./program {step}", complete=False).causes() == {cause}
    assert count in (None, reported())
