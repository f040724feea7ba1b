"""profkeep merge. tests/projects/test_many_shards.py has it at size."""
import json
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support.compilers import GCC, GCCS, GCOV, NEW_CLANG, NEW_LLVM
from support.menu import COVERAGE, SOURCES, build, collect, line_of, runtime_flags
from support.output import drop_line_tables, edit_run, tracefile
from support.runs import Output, merged_text
from support.shards import contents, merge, reports
from support.tools import PROFKEEP, ROOT, need, run

SHARDS = ["a", "b", "c", "d"]
OTHER = """
#include <profkeep/counters.h>
static int one(void) { return 0; }
static int two(void) { return 0; }
int main(int count, char **words)
{
    int (*volatile call)(void) = count > 1 && *words[1] == 'x' ? one : two;
    uint64_t *calls;

    profkeep_counter("calls", &calls);
    ++*calls;
    return call();
}
"""


@pytest.fixture(scope="module")
def built(common_dir):
    """Four shards of programs by both compilers, with kills, labels, MC/DC and an --append."""
    tree = common_dir / "merge"
    tree.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tree)
        build(GCC, "gcc")
        build(NEW_CLANG, "clang")
        Path("other.c").write_text(OTHER)
        build(NEW_CLANG, "mcdc", "other.c", [*COVERAGE, "-fcoverage-mcdc"])
        build(NEW_CLANG, "pgo", "other.c", ["-fprofile-generate"])
        collect("./gcc hot", "./clang cold", "./mcdc x", "./pgo x", directory="a")
        collect("./gcc cold", "./clang cold", "./mcdc y", "./pgo y", directory="b")
        collect("./clang salad", "./pgo x", directory="c")
        collect("./gcc salad", "./mcdc", directory="c", options=["--append"])
        collect("./gcc hot", "./clang hot", directory="d")
    return tree


@pytest.fixture
def shards(built, work):
    for name in SHARDS:
        shutil.copytree(built / name, name)
    return built


def hot(tree, *directories):
    """How often the line "hot" ran."""
    reports(*directories)
    return tracefile("all.info")[str(tree / "menu.c")][line_of("hot")]


def test_any_order_and_grouping_give_the_report_of_the_shards(shards):
    merge("flat", *SHARDS)
    merge("db", "d", "b")
    merge("cdb", "c", "db")
    merge("nested", "--from", "-", input="cdb\r\n\r\na")
    assert hot(shards, "flat") == 3
    assert json.loads(reports("flat")["json"])["conditions"] == {"hit": 2, "total": 2}
    for options in [], ["--label", "cold"]:
        assert reports("flat", *options) == reports("nested", *options) == reports(
            *SHARDS, *options)
    for command in ["tree", "--all", "{}"], ["who", "{}", "soup"]:
        flat, nested = (run(PROFKEEP, *(word.format(name) for word in command)).stdout
                        for name in ("flat", "nested"))
        assert flat == nested and "cold" in flat and "hot" in flat
    for name in "flat", "nested":
        run(PROFKEEP, "report", name, "--html", f"{name}.html")
    assert Path("flat/run.json").read_text() == Path("nested/run.json").read_text()

    result, parts = Output("nested"), [Output(name) for name in SHARDS]
    assert (result.run["complete"], result.run["runs"]) == (True, 5)
    assert result.run["killed"] == sum(part.run["killed"] for part in parts)
    assert len({(process["run"], process["id"]) for process in result.processes}) == sum(
        len(part.processes) for part in parts) == result.run["processes"]
    assert json.loads(Path("nested/counters.json").read_text())["counters"] == {"calls": 6}


def test_the_compilers_tools_read_the_result(shards):
    merge("all", *SHARDS)
    assert Output("all").lines(shards / "clang", NEW_LLVM)["menu.c", line_of("toss")] == 7
    values = merged_text(Path("all").glob("pgo-*.profraw"), NEW_LLVM)
    assert values == merged_text(Path().glob("[a-d]/pgo-*.profraw"), NEW_LLVM)
    assert "one:2\n" in values and "two:1\n" in values

    shutil.copy(shards / "menu.c", ".")
    shutil.copy(next(Path("all").glob("gcda/*/0.counts")), "x.gcda")
    shutil.copy(next(Path("all").glob("gcda/*.notes")), "x.gcno")
    assert re.search(r"^ +2: +\d+:.*/\* hot", run(need(GCOV), "-t", "x.gcda").stdout, re.M)


def test_stored_adjustments_are_kept(work):
    for name in "ab":
        shutil.copytree(ROOT / "tests/fixtures/adjustments", name)
    assert "copies of one run" in merge("all", "a", "b").stderr
    assert len(list(Path("all").glob("*.adjustments"))) == 2
    for options in [], ["--label", "one"], ["--label", "two"]:
        assert reports("all", *options) == reports("a", "b", *options)


def test_nothing_counts_twice(shards):
    Path("link").symlink_to("a")
    assert "skipped 2" in merge("all", "a", "./a/", "link").stderr
    assert hot(shards, "all") == 1
    for _ in range(2):
        merge("all", "all", *SHARDS)
        assert hot(shards, "all") == 3

    collect(f"{shards}/gcc hot", directory="all", options=["--append"])
    merge("all", "a", "all")
    assert hot(shards, "all") == 4
    assert run(PROFKEEP, "tree", "all", "--all").stdout.count("[hot]") == 4

    merge("ab", "a", "b")
    merge("bc", "b", "c")
    assert "ab already holds a part of bc" in merge("new", "ab", "bc", status=125).stderr
    collect(f"{shards}/gcc hot", directory="a", options=["--append"])
    assert "holds a part of a" in merge("ab", "ab", "a", status=125).stderr


def test_the_output_can_be_a_shard_or_hold_them(shards):
    Path("a/notes.txt").touch()
    for _ in range(2):
        merge("a", "a", "d")
        assert hot(shards, "a") == 3 and Path("a/notes.txt").exists()
    merge(".", "a", "b")
    assert hot(shards, ".") == 3
    merge("a", "d")
    assert hot(shards, "a") == 2 and not list(Path("a").glob("pgo-*"))


def test_one_incomplete_shard_makes_the_result_incomplete(shards):
    def loss(count, pid):
        return {"cause": "ring-full", "fix": "wait", "count": count,
                "detail": f"in {count} processes, it was full",
                "processes": [{"pid": pid, "name": "gcc"}]}

    edit_run("a", complete=False, losses=[loss(2, 7)])
    edit_run("b", complete=False, losses=[loss(3, 6)])
    edit_run("c", complete=False, finished=False)
    Path("c/processes.jsonl").unlink()
    assert "because of 3 of the 4" in merge("all", *SHARDS).stderr
    merge("again", "all")
    result = Output("again").run
    assert not result["complete"] and result["losses"][1]["cause"] == "unfinished-shard"
    assert result["losses"][0] == {**loss(5, 6), "processes": [
        {"pid": 6, "name": "gcc"}, {"pid": 7, "name": "gcc"}]}
    run(PROFKEEP, "report", "again", "--strict", status=125)
    assert "c is incomplete" in merge("new", "c", "d", "--strict", status=125).stderr


@pytest.mark.parametrize("pattern", [
    "run.json", "clang-*.profraw", "gcda/*/0.counts", "labels.bin", "processes.jsonl",
    "sources.json", "counters.json", "clang-*.lines", "gcda/*.notes", "gcda/*/layout"])
def test_a_damaged_shard_is_named_and_changes_nothing(shards, pattern):
    Path("b").rename("hurt")
    path = next(Path("hurt").glob(pattern))
    os.truncate(path, path.stat().st_size - 5)
    before = contents("c")
    for arguments in ["new", "hurt"], ["c", "a", "hurt", "c"]:
        result = merge(*arguments, status=None)
        # Of line tables, which are the same in each shard, one sound copy is enough.
        if result.returncode == 0 and "a" in arguments and re.search("lines|notes|layout", pattern):
            return
        assert result.returncode == 125 and "hurt" in result.stderr
    assert not Path("new").exists() and contents("c") == before


def test_a_failed_write_changes_nothing(shards):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    before = contents("a")
    assert "cannot write" in merge("a", *SHARDS, status=125, preexec_fn=limit_files).stderr
    assert contents("a") == before


def test_long_and_damaged_records_of_labels(shards):
    module = bytes.fromhex(Output("d").run["modules"][0]["id"])
    with open("d/labels.bin", "ab") as file:
        for size in 300_000, 2, 70_000:
            file.write(b"long\0" + module + size.to_bytes(4, "little") + bytes(size))
    labels = Path("d/labels.bin").read_bytes()
    edit_run("d", labels_bytes=len(labels))
    merge("all", "d")
    assert Path("all/labels.bin").read_bytes() == labels
    Path("d/labels.bin").write_bytes(labels[:-1] + b"\x80")
    assert "d/labels.bin is damaged" in merge("all", "d", status=125).stderr


def test_directories_of_every_release_merge(shards):
    stored = sorted(path.parent for path in ROOT.glob("tests/fixtures/*/run.json"))
    merge("all", *stored)
    assert reports("all", "--ignore-missing") == reports(*stored, "--ignore-missing")

    # To add up a module without line tables takes its binary.
    shutil.copytree(ROOT / "tests/fixtures/format-1", "old")
    assert "--binaries" in merge("all", "all", "old", status=125).stderr
    collect(f"{shards}/clang hot", directory="a")
    collect(f"{shards}/clang hot", directory="b")
    drop_line_tables("a")
    drop_line_tables("b")
    merge("all", "a", "b")
    assert hot(shards, "all") == 2 and list(Path("all").glob("*.lines"))


def test_what_unlinked_programs_wrote_is_kept(work):
    shutil.copy(ROOT / "tests/programs/report/menu.c", ".")
    run(need(NEW_CLANG), *COVERAGE, "menu.c", "-o", "menu")
    for name in "ab":
        collect("./menu hot", "mv menu away", directory=name)
        Path("away").rename("menu")
    merge("all", "a", "b")
    assert len(Output("all").run["stock_files"]) == 2
    assert hot(work, "all", "--object", "menu") == 2


@pytest.mark.parametrize("compiler", GCCS)
def test_shards_that_each_compiled_share_a_module(work, compiler):
    """The last has moved a line within a function, which only the notes show."""
    for name, dish in zip(SHARDS, ["hot", "cold", "hot", "salad"]):
        text = (SOURCES / "menu.c").read_text()
        if name == "d":
            text = text[:text.rindex("return")] + "\n" + text[text.rindex("return"):]
        Path("own.c").write_text(text)
        build(compiler, source="own.c")
        collect(f"./menu {dish}", directory=name)
    assert len({Output(name).run["modules"][0]["id"] for name in SHARDS}) == 4
    merge("flat", *SHARDS)
    merge("cb", "c", "b")
    merge("nested", "d", "cb", "a")
    for name in "flat", "nested":
        assert len(Output(name).run["modules"]) == 2
        assert run(PROFKEEP, "who", name, f"own.c:{line_of('hot')}").stdout == "hot\n"
    for options in [], ["--label", "cold"]:
        assert reports("flat", *options) == reports("nested", *options) == reports(
            *SHARDS, *options)


def test_an_append_keeps_the_lines_when_the_notes_are_gone(work):
    build(GCC)
    collect("./menu hot", directory="a")
    merge("all", "a")
    for notes in Path().glob("*.gcno"):
        notes.unlink()
    collect("./menu hot", directory="all", options=["--append"])
    assert hot(work, "all") == 2


def test_shards_of_two_checkouts_or_two_versions_get_a_warning(work, monkeypatch):
    def warnings(*arguments):
        return run(PROFKEEP, "report", *arguments).stderr

    for name, place, blank in ("a", "x", ""), ("b", "y", ""), ("c", "y", "\n"):
        (work / place / "src").mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(work / place / "src")
        Path("own.c").write_text(blank + (SOURCES / "menu.c").read_text())
        build(GCC, source="own.c")
        collect("./menu hot", directory=work / name)
    monkeypatch.chdir(work)
    shutil.rmtree("x")
    merge("ab", "a", "b")
    assert f"give --path-map {work}/x={work}/y\n" in warnings("ab")
    assert "same text" not in warnings("ab", "--path-map", "x=y")
    assert f"different versions of {work}/y/src/own.c," in warnings("b", "c")
    assert "different versions" not in warnings("ab")


def test_one_module_built_in_two_places_has_one_home(work, monkeypatch):
    for place in "xy":
        (work / place).mkdir()
    monkeypatch.chdir("y")
    build(NEW_CLANG, flags=[*COVERAGE, f"-ffile-prefix-map={work}/y=."])
    monkeypatch.chdir(work)
    shutil.copytree("y", "x", dirs_exist_ok=True)
    for name, place in ("a", "y"), ("b", "x"):
        collect(f"{place}/menu hot", directory=name)
    merge("all", "a", "b")
    assert reports("all") == reports("a", "b") == reports("b", "a")
    assert tracefile("all.info")[str(work / "x/menu.c")][line_of("hot")] == 2


def test_two_builds_with_one_stamp_and_one_name_for_two_files(work):
    for name, version in ("a", "v2"), ("b", "v1"):
        Path(version).mkdir()
        Path(version, "m.c").write_text("int main(void)\n{" + "\n" * int(version[1]) + "return 0;}"
                                        + (name == "a") * "\nvoid more(void) {}")
        Path("now").unlink(missing_ok=True)
        Path("now").symlink_to(version)
        run(need(GCC), work / "now/m.c", "--coverage", "-frandom-seed=1", *runtime_flags("--gcc"),
            "-o", "m")
        collect("./m", directory=name)
    assert "different files under one name" in merge("all", "a", "b").stderr
    assert reports("all") == reports("a", "b") == reports("b", "a")
    assert list(tracefile("all.info")) == [str(work / "v1/m.c")]


def test_code_that_never_ran_and_markers_are_kept(work):
    for name in "one", "two", "idle":
        Path(f"{name}.c").write_text(
            "int main(int count, char **words)\n{\n\tif (count > 5)\n"
            "\t\treturn 1; /* LCOV_EXCL_LINE */\n\treturn 0;\n}\n")
    for shard, program in ("a", "one"), ("b", "two"):
        Path(f"build-{shard}").mkdir()
        run(PROFKEEP, "cover", "--no-bpf", "-o", work / shard, "--", "sh", "-c",
            f"for p in one two idle; do {GCC} ../$p.c -o $p; done; ./{program}",
            cwd=f"build-{shard}")
        shutil.rmtree(f"build-{shard}")
    for source in Path().glob("*.c"):
        source.unlink()
    merge("all", "b", "a")
    assert reports("all") == reports("a", "b")
    assert {Path(path).stem: lines for path, lines in tracefile("all.info").items()} == {
        "one": {1: 1, 3: 1, 5: 1}, "two": {1: 1, 3: 1, 5: 1}, "idle": {1: 0, 3: 0, 5: 0}}
    os.truncate(next(Path("a/never-run").iterdir()), 10)
    assert "a/never-run/" in merge("all", "a", status=125).stderr
