"""Files that cannot be collected as they are, or whose profile is not where its user will look."""
import os
from pathlib import Path

import pytest

from support.compilers import CLANG, NEW_CLANG, OLD_CLANG, OLD_LLVM, raw_version
from support.runs import COVERAGE, LINKED, ROUTES, UNLINKED, name_of
from support.tools import need, run

HUNDRED_HITS = """void hit(void) {}
int main(void) { for (int i = 0; i < 100; i++) hit(); return 0; }
"""


def compile_hits(compiler, *flags):
    Path("main.c").write_text(HUNDRED_HITS)
    run(need(compiler), "main.c", "-o", "program", *flags)


def remove_section_headers():
    run(need(f"llvm-objcopy-{OLD_LLVM}"), "--strip-sections", "program")


@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_an_llvm_file_without_section_headers_is_a_loss(work, shop, route):
    compile_hits(OLD_CLANG, *COVERAGE, *(shop.flags() if route.linked else []))
    remove_section_headers()
    output = shop.collect(route, "./program", complete=False)
    if route.root:
        [loss] = output.run["losses"]
        assert loss["cause"] == "unsupported-module" and "no section headers" in loss["detail"]


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
def test_a_gcc_file_without_section_headers_is_collected(work, shop, route):
    flags = shop.flags("--gcc") if route.linked else []
    compile_hits("gcc", "--coverage", "-fuse-ld=lld", *flags)
    remove_section_headers()
    assert len(shop.collect(route, "./program").run["modules"]) == 1
    assert "100:    1:void hit" in run(need("gcov"), "--stdout", "program-main.gcda").stdout


def test_clangs_own_gcov_is_refused_without_section_headers_too(work, shop):
    compile_hits(OLD_CLANG, "--coverage")
    remove_section_headers()
    [loss] = shop.collect(UNLINKED, "./program", complete=False).run["losses"]
    assert "no section headers" in loss["detail"]


def test_a_plain_file_without_section_headers_stays_plain(work, shop):
    compile_hits(OLD_CLANG)
    remove_section_headers()
    assert shop.collect(UNLINKED, "./program").run["modules"] == []


@pytest.mark.parametrize("route, linker, flags", [
    (LINKED, OLD_CLANG, []), (UNLINKED, CLANG, ["-s"]),
    (UNLINKED, OLD_CLANG, ["-m32", "-s"])])
def test_mixed_compilers_are_named_and_the_fix_helps(work, shop, route, linker, flags):
    Path("main.c").write_text("void hit(void); int main(void) { hit(); return 0; }")
    Path("hit.c").write_text("void hit(void) {}")
    flags = [*COVERAGE, *flags, *(shop.flags() if route.linked else [])]
    run(need(OLD_CLANG), *flags, "-c", "main.c")
    run(need(CLANG), *flags, "-fPIC", "-c", "hit.c")
    run(linker, *flags, "main.o", "hit.o", "-o", "program")
    if raw_version(OLD_LLVM) == 8:
        # The stock runtime may crash on such records.
        [loss] = shop.collect(route, "./program", complete=False, status=None).run["losses"]
        assert loss["cause"] == "unsupported-module"
        assert "mixes compilers" in loss["detail"] and "shared library of its own" in loss["detail"]
    else:
        # The records of LLVM 18 to 22 are alike here, so what is complete must be right.
        output = shop.collect(route, "./program", complete=None)
        assert not output.run["complete"] or "FNDA:1,hit\n" in run(
            shop.profkeep, "report", output.path, "--lcov", "-").stdout

    run(CLANG, *flags, "-shared", "hit.o", "-o", work / "hit.so")
    run(OLD_CLANG, *flags, "main.o", work / "hit.so", "-o", "program")
    assert len(shop.collect(route, "./program", out="apart").profiles) == 2


@pytest.mark.parametrize("route, compiler, flags", [
    *((route, CLANG, []) for route in ROUTES),
    (UNLINKED, OLD_CLANG, ["-s"]), (UNLINKED, NEW_CLANG, ["-s", "-no-pie"])])
def test_a_built_in_path_that_gets_no_file_is_noted(work, shop, route, compiler, flags):
    compile_hits(compiler, f"-fprofile-generate={work}/pgo", *flags,
                 *(shop.flags() if route.linked else []))
    output = shop.collect(route, "./program")
    [note] = [note for note in output.run["notes"] if note["cause"] == "built-in-path-unused"]
    assert f"{work}/pgo/default_%m.profraw got no file" in note["detail"]
    assert output.profiles[0].name in note["detail"] and not os.path.exists("pgo")


@pytest.mark.parametrize("flag, prefix, written", [
    ("-fprofile-generate", [], None),
    ("-fprofile-instr-generate=own.profraw", ["env", "-i"], "own.profraw"),
    ("-fprofile-instr-generate=own.profraw", ["env", "LLVM_PROFILE_FILE=chosen"], "chosen"),
])
def test_no_note_unless_profkeep_took_a_chosen_path_away(work, shop, flag, prefix, written):
    compile_hits(OLD_CLANG, flag)
    output = shop.collect(UNLINKED, *prefix, "./program")
    assert "built-in-path-unused" not in output.causes("notes")
    assert not written or os.path.exists(written)


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
@pytest.mark.parametrize("flags", [[], ["-s", "-static-pie"]])
def test_counting_nothing_is_a_loss_unless_main_is_plain(work, shop, route, flags):
    Path("early.c").write_text("#include <unistd.h>\n"
                               "__attribute__((constructor)) static void leave(void) { _exit(0); }")
    Path("driver.c").write_text("int main(void) { return 0; }")
    run(need(OLD_CLANG), "-fPIC", "-c", "early.c", "driver.c")
    flags = [*COVERAGE, *flags, *(shop.flags() if route.linked else [])]
    compile_hits(OLD_CLANG, *flags, "early.o")
    assert shop.collect(route, "./program", complete=False).causes() == {"counted-nothing"}
    compile_hits(OLD_CLANG, *flags, "-Dmain=unused", "driver.o")
    assert shop.collect(route, "./program", out="plain").causes() == set()
