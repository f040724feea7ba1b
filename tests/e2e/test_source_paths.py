"""From the names that compilers record to the files that a report shows."""
import json
import os
import shutil
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC
from support.menu import COVERAGE, runtime_flags
from support.output import tracefile
from support.tools import PROFKEEP, need, run

MAIN = "int main(void) {\n return 0;\n}\n"

pytestmark = pytest.mark.parametrize("compiler", [CLANG, GCC])


def write(path, text=MAIN):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def compile_in(folder, compiler, *arguments, known_as=None):
    """Compilers record the name that the shell knows the folder by."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    is_gcc = compiler.startswith("g")
    flags = ["--coverage", *runtime_flags("--gcc")] if is_gcc else COVERAGE + runtime_flags()
    run(need(compiler), "-w", *arguments, *flags, cwd=folder,
        env={"PWD": known_as or str(Path(folder).absolute())})


def collect(program):
    run(PROFKEEP, "run", "--no-bpf", "--label-env", "TEST", "-o", "out", "--", program,
        env={"TEST": "one"})


def reported(*options):
    """{path from the working directory: lines}. `who` must take each path as it is printed."""
    run(PROFKEEP, "report", "out", "--lcov", "all.info", *options)
    files = tracefile("all.info")
    maps = options if "--path-map" in options else ()
    for path, lines in files.items():
        line = max(lines, key=lines.get)
        assert run(PROFKEEP, "who", "out", f"{path}:{line}", *maps).stdout == "one\n"
    return {str(Path(path).relative_to(Path.cwd())): lines for path, lines in files.items()}


def test_a_header_with_two_names_is_one_file(work, compiler):
    Path("alias").symlink_to(".")
    write("u.h", "static inline int side(int x) {\n if (x)\n  return 1;\n return 2;\n}\n")
    write("a.c", '#include "u.h"\nint a(void) { return side(1); }\n')
    write("b.c", '#include "alias/u.h"\nint a(void);\nint main(void) { return a() + side(0) - 3; }')
    compile_in(".", compiler, "a.c", "b.c")
    collect("./a.out")
    files = reported()
    assert list(files) == ["a.c", "b.c", "u.h"]
    assert [files["u.h"][line] for line in (2, 3, 4)] == [2, 1, 1]
    assert run(PROFKEEP, "who", "out", "alias/u.h:3").stdout == "one\n"
    assert list(reported("--include", work / "alias/*.h")) == ["u.h"]
    Path("alias").unlink()
    assert reported() == files


def test_a_parent_is_taken_after_the_link(work, compiler):
    write("real/src/m.c")
    write("src/m.c", "/* another file, where the text of the path leads */\n")
    Path("real/build").mkdir()
    Path("build").symlink_to("real/build")
    compile_in("build", compiler, "../src/m.c")
    collect("build/a.out")
    assert list(reported()) == ["real/src/m.c"]


@pytest.mark.parametrize("mapped", ["=.", "/="])
def test_a_prefix_map_in_a_build_folder(work, compiler, mapped):
    write("src/m.c")
    compile_in("build/deep", compiler, f"-ffile-prefix-map={work}{mapped}", work / "src/m.c")
    collect("build/deep/a.out")
    assert list(reported()) == list(reported("--exclude", "build")) == ["src/m.c"]


@pytest.mark.parametrize("source", ["../src/m.c", "{link}/src/m.c"])
def test_the_recorded_name_of_the_build_is_gone(work, compiler, source):
    write("real/src/m.c")
    Path("link").symlink_to("real")
    compile_in("link/build", compiler, source.format(link=work / "link"))
    Path("link").unlink()
    collect("real/build/a.out")
    assert list(reported()) == ["real/src/m.c"]


def test_a_build_that_calls_its_folder_proc_self_cwd(work, compiler):
    write("project/m.c")
    write("m.c", "/* another file, in the folder where the report is made */\n")
    compile_in("project", compiler, "m.c", known_as="/proc/self/cwd")
    collect("project/a.out")
    assert list(reported()) == ["project/m.c"]


def test_a_deleted_dependency_is_not_taken_for_the_project(work, compiler):
    write("dependency/src/lib.c", "int theirs(void) {\n return 0;\n}\n")
    write("project/src/lib.c", "int theirs(void); int main(void) {\n return theirs();\n}\n")
    compile_in("dependency", compiler, "-c", "src/lib.c", "-o", work / "theirs.o")
    compile_in("project", compiler, "src/lib.c", work / "theirs.o")
    shutil.rmtree("dependency")
    collect("project/a.out")
    assert {name: lines[2] for name, lines in reported().items()} == {
        "dependency/src/lib.c": 1, "project/src/lib.c": 1}


def test_either_side_of_a_path_map_may_be_relative(work, compiler):
    write("old/m.c")
    compile_in("old", compiler, "m.c")
    collect("old/a.out")
    Path("old").rename("new")
    assert list(reported()) == ["old/m.c"]
    for old in "old", "./old/", f"../{work.name}/old", work / "old":
        assert list(reported("--path-map", f"{old}=new")) == ["new/m.c"]
    assert list(reported("--path-map", "ol=new")) == ["old/m.c"]


@pytest.mark.parametrize("name", [b"r\xe9%41", b"tab\t", b"both\t\xe9"])
def test_a_name_that_cannot_be_printed(work, compiler, name):
    write(f"tree/{os.fsdecode(name)}/m.c")
    os.symlink(name, b"tree/link")
    compile_in("tree", compiler, "link/m.c")
    collect("tree/a.out")
    before = run(PROFKEEP, "report", "out", "--json").stdout
    shutil.rmtree("tree")
    assert run(PROFKEEP, "report", "out", "--json").stdout == before
    path = json.loads(before)["files"][0]["path"]
    assert path == f"{work}/tree/{name.decode(errors='replace')}/m.c".replace("\ufffd", "?")
    for printed in path, path.replace("\t", "?"):
        assert run(PROFKEEP, "who", "out", f"{printed}:2").stdout == "one\n"


def test_a_missing_source_has_one_name_in_any_folder(work, compiler):
    write("tree/src/m.c")
    compile_in("tree", compiler, f"-ffile-prefix-map={work}/tree=.", work / "tree/src/m.c")
    shutil.rmtree("tree/src")
    collect("tree/a.out")
    here, there = (run(PROFKEEP, "report", work / "out", "--json", cwd=folder).stdout
                   for folder in (".", "tree"))
    path = json.loads(here)["files"][0]["path"]
    assert here == there and path.endswith("src/m.c")
    assert run(PROFKEEP, "who", "out", f"{path}:2").stdout == "one\n"


def test_one_name_for_two_files_is_pointed_out(work, compiler):
    for version in "v1", "v2":
        write(f"{version}/m.c", f"int {version}(void) {{ return 0; }}\n{MAIN}")
        Path("current").unlink(missing_ok=True)
        Path("current").symlink_to(version)
        compile_in("current", compiler, work / "current/m.c")
        collect("current/a.out")
        Path("out").rename(f"out-{version}")
    assert "different files" not in run(PROFKEEP, "report", "out-v1").stderr
    assert "different files under one name" in run(PROFKEEP, "report", "out-v1", "out-v2").stderr
