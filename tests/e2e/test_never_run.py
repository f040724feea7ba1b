"""Code that was built and never ran: --object, and what an output directory keeps of it."""
import json
import linecache
import os
import shutil
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC, GCOV, LLVM, NEW_CLANG, OLD_CLANG, OLD_GCC
from support.menu import COVERAGE, collect, runtime_flags
from support.output import tracefile
from support.summary import records, report, summary
from support.tools import PROFKEEP, PROGRAMS, need, run

# For each way to build: the compiler, its flags, and the option of `profkeep flags`.
WAYS = {"gcc": (GCC, ["--coverage"], ["--gcc"]),
        "clang": (CLANG, [*COVERAGE, "-fcoverage-mcdc"], []),
        "clang-gcov": (CLANG, ["--coverage"], ["--clang-gcov"])}


def compile_with(way, *words):
    compiler, flags, runtime = WAYS[way]
    run(need(compiler), "-fno-exceptions", *flags, *words, *runtime_flags(*runtime))


@pytest.fixture(scope="module", params=WAYS)
def project(request, tmp_path_factory):
    """A library of which one member is linked, and two programs of which one has run."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(PROGRAMS / "never_run", folder / "src")
    (folder / "build").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder / "build")
        compile_with(request.param, "-c", "../src/used.cc", "../src/unused.cc", "../src/main.cc")
        run("ar", "rc", "libx.a", "used.o", "unused.o")
        run("ar", "rcT", "../thin.a", "used.o", "unused.o")
        compile_with(request.param, "main.o", "libx.a", "-o", "main")
        compile_with(request.param, "../src/tool.cc", "-o", "tool")
        Path("script").write_text("#!/bin/sh\n")
        Path("script").chmod(0o755)
        shutil.copy("/bin/true", "plain")
        collect("./main one", directory="../out")
        collect("true nothing", directory="../idle")
    return request.param, folder


@pytest.fixture
def way(project, monkeypatch):
    monkeypatch.chdir(project[1])
    return project[0]


def test_every_form_of_an_object_counts_the_same(way):
    ran, whole = summary("out"), summary("out", "--object", "build")
    assert set(whole) - set(ran) == {"unused.cc", "tool.cc"}
    assert whole["unused.cc"]["functions"] == whole["tool.cc"]["functions"] == (0, 1)
    assert whole["unused.cc"]["conditions"] == (0, 2 if way == "clang" else 0)
    assert [whole[name] for name in ("used.cc", "main.cc")] == [ran["used.cc"], ran["main.cc"]]
    forms = ["build/libx.a", "thin.a", "build/unused.o"]
    for form in forms + ([] if way == "clang" else ["build/unused.gcno"]):
        assert summary("out", "--object", form, "--object", "build/tool") == whole
    assert summary("out", *(f"--object={form}" for form in ["build", *forms])) == whole
    assert summary("out", "--object", "build/used.o", "--object", "build/main.o") == ran


def test_totals_are_those_of_the_compilers_own_tools(way, tmp_path):
    ours = summary("out", "--object", "build")
    if way == "clang":
        report("out", "--profdata", tmp_path / "all.profdata")
        files = json.loads(run(f"llvm-cov-{LLVM}", "export", "--summary-only", "--instr-profile",
                               tmp_path / "all.profdata", "build/main", "--object=build/unused.o"
                               ).stdout)["data"][0]["files"]
        theirs = {Path(file["filename"]).name: file["summary"] for file in files}
        for name in "main.cc", "used.cc", "unused.cc":
            for kind in "lines", "functions", "branches", "regions":
                assert ours[name][kind] == (theirs[name][kind]["covered"],
                                            theirs[name][kind]["count"])
        # For the header, llvm-cov takes the first function of each name, even a placeholder.
        assert ours["shared.h"]["functions"] == (2, 3)
        assert (ours["shared.h"]["lines"], ours["shared.h"]["branches"]) == ((6, 9), (2, 6))
    else:
        tool = GCOV if way == "gcc" else f"llvm-cov-{LLVM} gcov"
        text = run(need("gcovr"), "--gcov-executable", tool, "--root", "../src",
                   "--object-directory", ".", "--json", "-", ".", cwd="build").stdout
        theirs = {}
        # A newer gcovr lists a template's line once for each of its instances.
        for file in json.loads(text)["files"]:
            for line in file["lines"]:
                if not line.get("gcovr/noncode"):
                    place = file["file"], line["line_number"]
                    theirs[place] = theirs.get(place, 0) + line["count"]
        report("out", "--object", "build", "--lcov", tmp_path / "all.info")
        lines = {(Path(name).name, line): count
                 for name, file in tracefile(tmp_path / "all.info").items()
                 for line, count in file.items()}
        # Before its version 6, gcovr drops a line that has only a brace and never ran.
        for name, line in lines.keys() - theirs.keys():
            assert (lines.pop((name, line)), linecache.getline(f"src/{name}", line)) == (0, "}\n")
        assert lines == theirs


def test_a_run_of_nothing_and_a_label_have_the_totals_of_the_whole(way):
    whole = summary("out", "--object", "build")
    assert summary("out", "--object", "build", "--label", "one")["unused.cc"]["lines"] == (
        whole["unused.cc"]["lines"])
    idle = summary("idle", "--object", "build")
    assert idle == {name: {kind: (0, total) for kind, (_, total) in file.items()}
                    for name, file in whole.items()}
    report("idle", "--object", "build", "--fail-under", "1", status=1)


def test_what_is_no_object_is_refused_by_name(way, tmp_path):
    archive = Path("build/libx.a").read_bytes()
    (tmp_path / "cut.a").write_bytes(archive[:-100])
    (tmp_path / "cut.o").write_bytes(Path("build/unused.o").read_bytes()[:-100])
    (tmp_path / "text.gcno").write_text("not notes")
    (tmp_path / "plain").mkdir()
    shutil.copy("build/plain", tmp_path / "plain")
    shutil.copy("thin.a", tmp_path)
    for path, cause in [(tmp_path / "cut.a", "cut short"), (tmp_path / "cut.o", "damaged ELF"),
                        (tmp_path / "text.gcno", "is damaged"), ("absent.o", "No such file"),
                        (tmp_path / "thin.a", "is a thin archive: cannot open"),
                        ("src/main.cc", "is not an object"), ("src", "has no object"),
                        (tmp_path / "plain", "was built for coverage")]:
        assert cause in report("out", "--object", path, status=125).stderr


def write_function(name, function, blank_lines=0):
    Path(name).write_text("\n" * blank_lines + f"int {function}(void)\n{{\n\treturn 0;\n}}\n")


@pytest.mark.parametrize("compiler, flags, runtime", [
    (OLD_GCC, ["--coverage"], ["--gcc"]), (OLD_CLANG, COVERAGE, []), (NEW_CLANG, COVERAGE, [])])
def test_a_stale_object_adds_no_lines_unannounced(work, compiler, flags, runtime):
    for name in "main", "removed", "edited":
        write_function(f"{name}.c", name, blank_lines=20)
    Path("old").mkdir()
    run(need(compiler), *flags, "-c", "../main.c", "../removed.c", "../edited.c", cwd="old")
    for path in Path("old").iterdir():
        os.utime(path, (1, 1))
    Path("removed.c").unlink()
    write_function("main.c", "main")
    run(compiler, *flags, "main.c", *runtime_flags(*runtime), "-o", "main")
    collect("./main one")
    for warning in (f"never ran and is older than {work}/main.c", f"source {work}/removed.c",
                    f"never ran and may be older than {work}/edited.c"):
        files = summary("out", "--object", ".", warning=warning)
    assert files.pop("edited.c")["functions"] == (0, 1)
    assert files == summary("out")


def test_objects_for_link_time_optimisation_get_an_answer(work):
    collect("true nothing")
    for compiler, flags, name in [(GCC, ["--coverage"], "gcc"), (CLANG, ["--coverage"], "gcov"),
                                  (CLANG, COVERAGE, "clang")]:
        write_function(f"{name}.c", name)
        run(need(compiler), *flags, "-flto", "-c", f"{name}.c")
    run("ar", "rcS", "notes.a", "gcc.o", "gcov.o")
    assert set(summary("out", "--object", "notes.a")) == {"gcc.c", "gcov.c"}
    assert "clang.o holds bitcode" in report("out", "--object", "clang.o", status=125).stderr
    assert set(summary("out", "--object", ".", warning="holds bitcode")) == {"gcc.c", "gcov.c"}
    Path("gcc.gcno").unlink()
    assert "file for gcc.o in" in report("out", "--object", "notes.a", status=125).stderr


def test_functions_of_one_name_in_other_files_are_not_taken_for_those_that_ran(work):
    """clang names both static functions "io.c:step", and a linker keeps the lines of only one."""
    for folder in "abc":
        Path(folder).mkdir()
        Path(folder, "io.c").write_text("static int step(void) { return 0; }\n"
                                        f"int {folder}(void) {{ return step(); }}\n")
        run(need(CLANG), *COVERAGE, "-c", "io.c", cwd=folder)
    Path("main.c").write_text("int a(void), b(void); int main(void) { return a() + b(); }")
    run(CLANG, *COVERAGE, "main.c", "a/io.o", "b/io.o", *runtime_flags(), "-o", "main")
    collect("./main one")
    assert sorted(records("FNDA", "out", "--object", ".")) == [
        ["0", "c"], ["0", "step"], ["1", "a"], ["1", "b"], ["1", "main"], ["1", "step"]]


def test_programs_that_ran_share_a_header_without_a_placeholders_lines(work):
    for name, call in ("first", "sign(count) - 1"), ("second", "twice(count) - 2"):
        Path(f"{name}.cc").write_text(
            f'#include "shared.h"\nint main(int count, char **) {{ return {call}; }}\n')
        compile_with("clang", "-I", PROGRAMS / "never_run", f"{name}.cc", "-o", name)
    collect("./first one", "./second two")
    assert summary("out")["shared.h"]["lines"] == (6, 6)


def test_notes_that_the_run_missed_give_counts_and_not_zeros(work):
    write_function("main.c", "main")
    compile_with("gcc", "main.c", "-o", "main")
    Path("kept/notes").mkdir(parents=True)
    Path("main.gcno").rename("kept/notes/main.gcno")
    collect("./main one")
    assert summary("out", "--object", "kept")["main.c"]["lines"] == (2, 2)


def cover(script, compiler, *options):
    run(PROFKEEP, "cover", "--no-bpf", "-o", "out", *options, "--", "sh", "-ec", script,
        env={"CC": need(compiler)})
    entries = json.loads(Path("out/never-run.json").read_text())["objects"]
    assert {entry["file"] for entry in entries} == set(map(os.fspath, (
        path.relative_to("out") for path in Path("out").glob("never-run/*"))))
    return sorted(Path(entry["path"]).stem for entry in entries)


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_a_directory_keeps_what_never_ran_once_and_until_a_fresh_run(work, compiler):
    Path("tree").mkdir()
    for name in "main", "idle":
        write_function(f"tree/{name}.c", name)
    build = "cd tree; $CC -c main.c idle.c; ar rc x.a idle.o; $CC main.o x.a -o main; T=a ./main"
    assert cover(build, compiler, "--label-env", "T") == ["idle"]
    first = summary("out")
    assert (first["idle.c"]["functions"], first["main.c"]["functions"]) == ((0, 1), (1, 1))
    assert summary("out", "--object", "tree") == first
    for place, status in ("idle", 0), ("idle.c:3", 0), ("idle.c:9", 125), ("idler", 125):
        assert run(PROFKEEP, "who", "out", place, status=status).stdout == ""

    Path("tree/idle.c").write_text("\n" * 9 + "int idle(void) { return 0; }\n"
                                   "int marked(void) { return 0; } // LCOV_EXCL_LINE\n")
    shutil.copytree("out", "earlier")
    assert cover("cd tree; $CC -c idle.c", compiler, "--append") == ["idle"]
    assert records("DA", "out", "--include", "idle.c", "--no-markers") == [["10", "0"], ["11", "0"]]
    assert cover("cd tree; $CC -c idle.c", compiler) == ["idle", "main"]
    shutil.rmtree("tree")
    assert summary("out")["idle.c"]["lines"] == (0, 1)
    report("out", "--fail-under", "1", status=1)

    run(PROFKEEP, "run", "--no-bpf", "--append", "-o", "earlier", "true")
    assert summary("earlier") == first
    stored = next(Path("earlier/never-run").iterdir())
    stored.write_bytes(stored.read_bytes()[:-1])
    assert "cut short or damaged" in report("earlier", status=125).stderr
    stored.unlink()
    assert "half-copied" in report("earlier", status=125).stderr
    run(PROFKEEP, "run", "--no-bpf", "-o", "out", "true")
    assert list(Path("out").glob("never-run*")) == []
