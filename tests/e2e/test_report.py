"""profkeep report."""
import json
import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.compilers import (CLANG, CLANGS, GCC, GCCS, GXX, LLVM, LLVMS, NEW_CLANG, NEW_LLVM,
                               OLD_CLANG, OLD_GCC, OLD_LLVM, raw_version)
from support.menu import COVERAGE, build, collect, line_of, runtime_flags
from support.output import drop_line_tables, edit_run, tracefile
from support.tools import PROFKEEP, need, need_root, run

BOTH = [CLANG, GCC]


def report(*arguments, **options):
    return run(PROFKEEP, "report", *arguments, **options)


def counts(*arguments, source="menu.c", **options):
    """How often the lines hot, cold, toss and never ran."""
    report(*arguments, "--lcov", "all.info", **options)
    lines = tracefile("all.info")[os.path.abspath(source)]
    return [lines[line_of(word)] for word in ("hot", "cold", "toss", "never")]


def failure(*arguments, **options):
    result = report(*arguments, status=125, **options)
    assert result.stdout == ""
    return result.stderr


def test_one_tracefile_covers_every_toolchain(work):
    compilers = [*CLANGS, *GCCS]
    for compiler in compilers:
        build(compiler, compiler)
    Path("main.rs").write_text("fn main() {\n    for _ in 0..3 {\n        print!(\"\");\n    }\n}")
    run(need("rustc"), "-Cinstrument-coverage", *run(PROFKEEP, "flags", "--rust").stdout.split(),
        "main.rs")
    collect("./main", *(f"./{name} {dish}" for name in compilers for dish in ("cold", "salad")))
    assert counts("out") == [0, 5, 35, 0]
    assert tracefile("all.info")[str(work / "main.rs")][3] == 3
    assert len(re.findall(r"^FNDA:5,(soup|salad)$", Path("all.info").read_text(), re.M)) == 2
    run(need("lcov"), "--summary", "all.info")


def test_the_summary_agrees_with_llvm_cov(work):
    build(NEW_CLANG)
    collect("./menu hot", "./menu salad")
    summary = json.loads(report("out", "--json", "--profdata", "all.profdata").stdout)
    theirs = json.loads(run(f"llvm-cov-{NEW_LLVM}", "export", "--summary-only", "menu",
                            "--instr-profile=all.profdata").stdout)["data"][0]["totals"]
    for kind in "lines", "functions", "branches", "regions":
        assert summary[kind] == {"hit": theirs[kind]["covered"], "total": theirs[kind]["count"]}
    assert summary["complete"] and summary["files"][0]["path"] == str(work / "menu.c")

    hit, total = summary["lines"]["hit"], summary["lines"]["total"]
    assert re.search(rf"^menu.c +{hit}/{total} +{100 * hit / total:.1f}% +3/4 +75.0%",
                     report("out").stdout, re.M)
    report("out", "--fail-under", repr(100 * hit / total))
    under = report("out", "--fail-under", 100 * hit / total + 0.001, status=1)
    assert "is under" in under.stderr and "Total" in under.stdout
    assert "from 0 to 100" in failure("out", "--fail-under", "many")
    assert report("out", "--lcov", "-").stdout.endswith("end_of_record\n")


@pytest.mark.parametrize("compiler", BOTH)
def test_a_label_shows_one_test(work, compiler):
    build(compiler)
    collect("./menu hot", "./menu hot", "./menu cold", "./menu salad")
    assert counts("out", "--label", "hot") == [2, 0, 0, 0]
    assert counts("out", "--label", "cold", "--label", "salad") == [0, 1, 7, 0]
    assert "no counts have the label 'tepid'" in failure("out", "--label", "tepid")


@pytest.mark.parametrize("compiler", BOTH)
def test_shards_from_other_machines_add_up(work, monkeypatch, compiler):
    for machine, dish in ("a", "hot"), ("b", "salad"):
        (work / machine).mkdir()
        monkeypatch.chdir(work / machine)
        build(compiler)
        collect(f"./menu {dish}")
    monkeypatch.chdir(work)
    Path("a").rename("here")
    Path("b").rename("elsewhere")
    options = ["--path-map", f"{work}/a=here", "--path-map", f"{work}/b/=here"]
    assert counts("here/out", "elsewhere/out", "./here/out", *options, "--binaries", "elsewhere",
                  source="here/menu.c") == [1, 0, 7, 0]


def test_like_functions_of_two_programs_keep_their_own_counts(work):
    for name in "ab":
        Path(f"{name}.c").write_text("int main(void)\n{\n\treturn 0;\n}\n")
        build(CLANG, name, f"{name}.c")
    build(CLANG)
    build(GCC, "stack", "menu.c")
    collect("./a", "./a", "./b")
    report("out", "--lcov", "all.info")
    assert {Path(name).name: lines[3] for name, lines in tracefile("all.info").items()} == {
        "a.c": 2, "b.c": 1}
    assert counts("out", "--object", "menu", "--object", "stack", "--object", "a") == [0, 0, 0, 0]
    assert "b.c" not in report("out", "--exclude", "b.*").stdout
    assert "a.c" not in report("out", "--include", "b.c").stdout
    assert "every source file is left out" in failure("out", "--exclude", work)


def test_what_unlinked_programs_wrote_without_bpf_is_reported(work):
    build(CLANG)
    run(CLANG, *COVERAGE, "menu.c", "-o", "unlinked")
    run(CLANG, *COVERAGE, "-xc", "-", "-o", "other", input="int main(void) { return 0; }")
    run(PROFKEEP, "run", "--no-bpf", "-o", "direct", "--", "./unlinked", "salad")
    Path("unlinked").rename("moved")
    assert counts("direct") == [0, 0, 7, 0]
    Path("moved").rename("unlinked")
    collect("./menu hot", "./unlinked hot", "./other && rm other")
    assert counts("out", "--object", "unlinked") == [2, 0, 0, 0]
    assert "left out 1 of the stock-" in report("out", "--object", "unlinked").stderr


def test_a_profile_for_pgo_suits_its_compiler(work):
    build(CLANG, flags=["-O1", "-fprofile-generate"])
    collect("./menu cold", "./menu salad")
    assert "use --profdata" in failure("out")
    report("out", "--profdata", "menu.profdata")
    ir = run(CLANG, "-O1", "-Werror", "-fprofile-use=menu.profdata", "-S", "-emit-llvm",
             "menu.c", "-o", "-").stdout
    assert '"function_entry_count", i64 2' in ir


def test_raw_versions_merge_into_one_profile(work):
    build(OLD_CLANG, "old")
    build(NEW_CLANG, "new")
    collect("./old salad", "./new salad")
    report("out", "--profdata", "all.profdata")
    shown = run(f"llvm-profdata-{NEW_LLVM}", "show", "--function=salad", "all.profdata").stdout
    assert "Function count: 2" in shown


def everything(directory, **options):
    """Each form of a run's report, and of one label's."""
    line = f"menu.c:{line_of('hot')}"
    return [run(PROFKEEP, *command, **options).stdout for command in (
        ["report", directory, "--lcov", "-"], ["report", directory, "--json"],
        ["report", directory, "--label", "hot", "--lcov", "-"], ["who", directory, line],
        ["who", directory, "box::Stack::push"], ["tree", directory])]


@pytest.mark.parametrize("c, cxx", [(OLD_CLANG, f"clang++-{NEW_LLVM}"), (OLD_GCC, GXX)])
def test_the_directory_alone_gives_the_same_report(work, monkeypatch, c, cxx):
    (work / "tree").mkdir()
    monkeypatch.chdir(work / "tree")
    build(c)
    build(cxx, "stack", "stack.cc")
    collect("./menu hot", "./menu salad", "./stack char")
    expected = everything("out")
    assert expected[3:5] == ["hot\n", "char\n"]
    monkeypatch.chdir(work)
    Path("tree/out").rename("out")
    shutil.rmtree("tree")
    assert everything("out", env={"PATH": str(work)}) == expected
    result = report("out", "--html", "html", env={"PATH": str(work)})
    assert "menu.c gets no source page" in result.stderr and Path("html/index.html").exists()


@pytest.mark.parametrize("compiler", BOTH)
def test_the_report_is_of_the_build_that_ran(work, compiler):
    build(compiler)
    collect("./menu hot")
    Path("menu").touch()
    assert report("out").stderr == ""
    Path("shifted.c").write_text("\n" + Path("menu.c").read_text())
    build(compiler, "menu", "shifted.c")
    assert f"{work}/menu has been rebuilt" in report("out").stderr
    assert counts("out") == counts("out", "--ignore-missing") == [1, 0, 0, 0]


def test_a_directory_without_line_tables_needs_the_binary(work):
    build(CLANG)
    build(CLANG, "other", "stack.cc")
    collect("./menu hot", "./other")
    drop_line_tables("out")
    assert counts("out") == counts("out", "--label", "hot") == [1, 0, 0, 0]
    Path("kept").mkdir()
    shutil.copy("menu", "kept")
    Path("shifted.c").write_text("\n" + Path("menu.c").read_text())
    build(CLANG, "menu", "shifted.c")
    assert f"{work}/menu has been rebuilt" in failure("out")
    assert counts("out", "--binaries", "kept") == [1, 0, 0, 0]
    Path("menu").unlink()
    assert f"{work}/menu is gone" in failure("out")
    partial = report("out", "--ignore-missing")
    assert "leaving it out" in partial.stderr and "menu.c" not in partial.stdout


@pytest.mark.parametrize("compiler", BOTH)
def test_deleted_programs_count_unless_they_only_tried_the_compiler(work, compiler):
    build(compiler)
    Path("conftest.c").write_text("int main(void) { return 0; }\n")
    build(compiler, "conftest", "conftest.c")
    collect("./menu hot", "./conftest", "rm conftest.c")
    for name in "menu", "conftest":
        Path(name).unlink()
    assert counts("out") == [1, 0, 0, 0]
    assert list(tracefile("all.info")) == [str(work / "menu.c")]


@pytest.mark.parametrize("compiler", [f"clang++-{OLD_LLVM}", f"clang++-{NEW_LLVM}", GXX])
def test_the_branches_of_a_templates_instances_add_up(work, compiler):
    Path("sign.cc").write_text("template <class T> int sign(T x) {\n if (x > 0)\n  return 1;\n"
                               " return 0;\n}\nint main() { return sign(1) + sign(-1.0) - 1; }\n")
    build(compiler, "sign", "sign.cc")
    collect("./sign")
    assert json.loads(report("out", "--json").stdout)["branches"] == {"hit": 2, "total": 2}


def test_a_source_may_be_newer_than_its_object_and_have_any_name(work):
    Path("test_mismatch.c").write_text("int main(void) {\n return 0;\n}\n")
    build(GCC, "program", "test_mismatch.c")
    collect("./program")
    run("touch", "-d", "+1 hour", "test_mismatch.c")
    assert "DA:2,1\n" in report("out", "--lcov", "-").stdout


@pytest.mark.parametrize("edition", [2021, 2024])
def test_cargo_with_a_doctest(work, edition):
    need_root()
    Path("src").mkdir()
    Path("Cargo.toml").write_text(
        f'[package]\nname = "two"\nversion = "0.1.0"\nedition = "{edition}"\n')
    Path("src/lib.rs").write_text("/// ```\n/// two::two();\n/// ```\npub fn two() -> u8 { 2 }\n"
                                  "#[test]\nfn is_two() { assert_eq!(two(), 2) }\n")
    run(PROFKEEP, "run", "-o", "out", "--", need("cargo"), "test", "--offline",
        env={"RUSTFLAGS": "-Cinstrument-coverage", "RUSTDOCFLAGS": "-Cinstrument-coverage"})
    report("out", "--lcov", "all.info")
    assert list(tracefile("all.info")) == [str(work / "src/lib.rs")]
    assert tracefile("all.info")[str(work / "src/lib.rs")] == {4: 2, 6: 1}


@pytest.mark.parametrize("compiler", BOTH)
def test_a_file_cut_short_gives_no_report(work, compiler):
    build(compiler)
    collect("./menu hot")
    module = json.loads(Path("out/run.json").read_text())["modules"][0]
    for path in [Path("out", name) for name in module["files"]]:
        whole = path.read_bytes()
        for size in {0, *range(8, len(whole) - 4, len(whole) // 80 * 4 + 4), len(whole) - 8}:
            path.write_bytes(whole[:size])
            assert "half-written" in failure("out"), (path, size)
        path.unlink()
        assert path.name in failure("out")
        path.write_bytes(whole)
    Path("out/sources.json").write_text('{"format": 1, "sour')
    assert "sources.json is half-written" in failure("out")


@pytest.mark.parametrize("command", [["report", "out"], ["who", "out", "main"], ["tree", "out"]])
def test_a_bad_directory_is_explained(work, command):
    def message():
        return run(PROFKEEP, *command, status=125).stderr

    assert "out does not exist" in message()
    Path("out").mkdir()
    assert "out has no run.json" in message()
    for text, cause in [('{"format": 1, "mod', "half-written"), ("[]", "damaged"),
                        ('{"format": 2}', "newer than this profkeep's (1); upgrade"),
                        ('{"format": 1, "modules": [{"id": 5}]}', "damaged")]:
        Path("out/run.json").write_text(text)
        assert cause in message()


def test_an_incomplete_run_says_so(work):
    build(CLANG)
    collect("./menu hot")
    assert report("out", "--strict").stderr == ""
    edit_run("out", complete=False, losses=[{"cause": "ring-full", "detail": "3 were dropped"}])
    assert "out is incomplete: 3 were dropped (ring-full)" in report("out").stderr
    edit_run("out", finished=False, losses=[])
    assert "still running, or was killed" in failure("out", "--strict")
    assert not json.loads(report("out", "--json").stdout)["complete"]


def test_a_missing_tool_names_its_package(work):
    build(CLANG)
    collect("./menu hot")
    bare = {"PATH": str(work), "RUSTUP_HOME": str(work)}
    command = ["out", "--profdata", "all.profdata"]
    readers = [version for version in LLVMS if raw_version(version) == raw_version(LLVM)]
    Path("llvm-profdata").symlink_to(need(f"llvm-profdata-{min(set(LLVMS) - set(readers))}"))
    assert f"install the package llvm-{LLVM}" in failure(*command, env=bare)
    report(*command, env={**bare, "LLVM_PROFDATA": need(f"llvm-profdata-{LLVM}")})

    rustup = Path("toolchains/stable/lib/rustlib/host/bin")
    rustup.mkdir(parents=True)
    (rustup / "llvm-profdata").symlink_to(need(f"llvm-profdata-{max(readers)}"))
    report(*command, env=bare)


def test_slow_work_shows_progress_and_stops_cleanly(work):
    build(CLANG)
    collect("./menu hot")
    Path("scratch").mkdir()
    Path("slow").write_text("#!/bin/sh\nexec sleep 200\n")
    Path("slow").chmod(0o755)
    terminal, follower = pty.openpty()
    env = {**os.environ, "LLVM_PROFDATA": "./slow", "TMPDIR": str(work / "scratch")}
    with subprocess.Popen([PROFKEEP, "report", "out", "--profdata", "all.profdata"],
                          stderr=follower, env=env) as child:
        os.close(follower)
        shown = b""
        while b"merging profiles" not in shown:
            shown += os.read(terminal, 100)
        child.terminate()
    os.close(terminal)
    assert child.returncode == -signal.SIGTERM and not os.listdir("scratch")


def test_a_stock_file_that_fits_two_programs_counts_once(work):
    for name, level in ("first", "-O0"), ("second", "-O1"):
        build(CLANG)
        run(CLANG, *COVERAGE, level, "-Wl,--build-id=none", "menu.c", "-o", name)
    run(PROFKEEP, "run", "--no-bpf", "-o", "out", "--", "./first", "hot")
    assert counts("out", "--object", "first", "--object", "second") == [1, 0, 0, 0]


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_functions_of_one_name_on_different_lines_count_apart(work, compiler):
    Path("two.c").write_text("#ifdef A\nint impl(void) { return 0; }\n#else\n"
                             "int impl(void) { return 1; }\n#endif\n"
                             "int main(void)\n{\n return CALL;\n}\n")
    for name, options in ("a", ["-DA", "-DCALL=impl()"]), ("b", ["-DCALL=0"]):
        flags = (["--coverage", *runtime_flags("--gcc")] if compiler == GCC
                 else COVERAGE + runtime_flags())
        run(need(compiler), *options, "two.c", *flags, "-o", name)
    collect("./a", "./b")
    summary = json.loads(report("out", "--json", "--lcov", "all.info").stdout)
    assert summary["functions"]["total"] == 3
    assert {line for line in Path("all.info").read_text().split() if "FNDA" in line} == {
        "FNDA:1,impl", "FNDA:0,impl@4", "FNDA:2,main"}
