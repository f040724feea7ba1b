"""The report of a GCC build: equal to gcov's, and made from the output directory alone."""
import json
import shutil
from pathlib import Path

import pytest
from support import gcov
from support.gcov_oracle import assert_equal, by_gcov, by_profkeep
from support.tools import PROFKEEP, need, run

SOURCES = [gcov.SOURCES / "tricky_main.cc", gcov.SOURCES / "tricky_part.cc"]
MAIN = "int main(void)\n{\n\treturn 0;\n}\n"


def collect(*command, **options):
    run(PROFKEEP, "run", "--no-bpf", "-o", "out", "--", *command, **options)


def stored_objects():
    return json.loads(Path("out/run.json").read_text())["modules"][0]["objects"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", gcov.COMPILERS)
def test_counts_equal_gcovs(work, compiler, level):
    """gcov reads what libgcov writes in a run without profkeep."""
    Path("build").mkdir()
    run(gcov.sibling(compiler, "g++"), "--coverage", level, *SOURCES, *gcov.link_flags(),
        "-o", "build/tricky")
    run("sh", "-c", "build/tricky; build/tricky leave early")
    whole = by_gcov(Path("build").glob("*.gcda"), compiler)
    run("sh", "-c", "rm build/*.gcda; build/tricky")
    first = by_gcov(Path("build").glob("*.gcda"), compiler)
    collect("sh", "-c", "PROFKEEP_LABEL=first build/tricky; build/tricky leave early")
    shutil.rmtree("build")
    assert_equal(by_profkeep("out"), whole)
    assert_equal(by_profkeep("out", "--label", "first"), first)


@pytest.fixture
def moved_object(work):
    """two/objects/main.o, which was compiled in one/, as a compiler cache would hand it over."""
    Path("one/objects").mkdir(parents=True)
    Path("main.c").write_text(MAIN)
    run(need("gcc"), "--coverage", *gcov.link_flags(), "-c", work / "main.c",
        "-o", "objects/main.o", cwd="one")
    Path("one").rename("two")

    def link(program):
        Path(program).parent.mkdir(parents=True, exist_ok=True)
        run("gcc", "--coverage", "two/objects/main.o", *gcov.link_flags(), "-o", program)
        return work / program
    return link


@pytest.mark.parametrize("program", ["two/program", "two/objects/program", "two/bin/program"])
def test_moved_notes_are_found_beside_the_binary(moved_object, program):
    collect(moved_object(program))
    assert "notes" in stored_objects()[0]


def test_moved_notes_are_found_beside_the_written_file(work, moved_object):
    collect(moved_object("far/away/program"),
            env={"GCOV_PREFIX": str(work / "two/objects"), "GCOV_PREFIX_STRIP": "99"})
    assert "notes" in stored_objects()[0]


def test_moved_notes_are_found_by_the_report(work, moved_object):
    collect(moved_object("far/away/program"))
    assert "notes" not in stored_objects()[0]
    counts = by_profkeep("out", "--path-map", f"{work}/one=two")
    assert counts.functions == {(str(work / "main.c"), "main"): 1}


def test_notes_of_another_build_with_the_same_stamp_are_not_taken(work):
    build = [need("gcc"), "--coverage", "-frandom-seed=1", *gcov.link_flags(), "main.c", "-o", "p"]
    Path("main.c").write_text(MAIN)
    run(*build)
    Path("p").rename("older")
    Path("main.c").write_text("\n" + MAIN)
    run(*build)
    collect("./older")
    assert "notes" not in stored_objects()[0]
