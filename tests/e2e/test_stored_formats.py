"""A directory of every released format still opens. The binaries that they came from are gone."""
import json
import re
import shutil

import pytest
from support.compilers import OLD_LLVM, raw_version
from support.runs import Output
from support.tools import PROFKEEP, ROOT, run


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/fixtures/format-*")),
                         ids=lambda path: path.name)
def test_opens_and_takes_an_append(work, stored):
    shutil.copytree(stored, "out")
    for runs in 1, 2:
        output = Output("out")
        assert (output.run["runs"], output.run["complete"]) == (runs, True)
        # llvm-profdata reads only its own raw version, and these are 8.
        if raw_version(OLD_LLVM) == 8:
            assert output.hits() == 30
        assert json.loads((work / "out/counters.json").read_text())["counters"] == {"runs": 3}
        assert "./gcc x y" in run(PROFKEEP, "tree", "out").stdout
        # Without line tables, only the GCC module can be reported.
        calls = 60 if any(stored.glob("*.lines")) else 30
        assert f"FNDA:{calls},hit" in run(PROFKEEP, "report", "out", "--ignore-missing",
                                          "--lcov", "-").stdout
        result = run(PROFKEEP, "report", "out", "--label", "four", status=125)
        assert "no counts have the label" in result.stderr
        run(PROFKEEP, "run", "--no-bpf", "--append", "-o", "out", "true")


@pytest.mark.parametrize("label", ["one", "three"])
def test_labels_ask_for_the_binary_where_no_line_tables_were_stored(label):
    result = run(PROFKEEP, "report", ROOT / "tests/fixtures/format-1", "--label", label, status=125)
    assert "is gone" in result.stderr


def test_stored_line_tables_give_totals_and_labels(work):
    def calls_of_hit(*options):
        lcov = run(PROFKEEP, "report", "out", "--lcov", "-", *options).stdout
        assert "SF:/srv/sample/sample.c\n" in lcov
        return int(re.search(r"^DA:10,(\d+)$", lcov, re.M)[1])

    shutil.copytree(ROOT / "tests/fixtures/format-1-with-lines", "out")
    for _ in range(2):
        assert calls_of_hit() == 60
        assert [calls_of_hit("--label", label) for label in ("one", "two", "three")] == [10, 20, 30]
        assert run(PROFKEEP, "who", "out", "sample.c:10").stdout.split() == ["one", "three", "two"]
        run(PROFKEEP, "run", "--no-bpf", "--append", "-o", "out", "true")


def test_raw_versions_9_and_11_open_without_their_compilers(work):
    """clang 18 built the program that ran under the label one, and clang 23 the other."""
    shutil.copytree(ROOT / "tests/fixtures/raw-9-and-11", "out")
    assert sorted(module["raw_version"] for module in Output("out").run["modules"]) == [9, 11]
    for options, calls in ([], 30), (["--label", "one"], 10), (["--label", "two"], 20):
        assert f"FNDA:{calls},hit" in run(PROFKEEP, "report", "out", "--lcov", "-", *options).stdout


def test_both_formats_of_clangs_coverage_give_totals_and_labels(work):
    shutil.copytree(ROOT / "tests/fixtures/clang-gcov", "out")
    for options, calls in ([], 30), (["--label", "one"], 10), (["--label", "two"], 20):
        lcov = run(PROFKEEP, "report", "out", "--lcov", "-", *options).stdout
        assert "SF:/srv/sample/sample.c\n" in lcov and f"\nDA:10,{calls}\n" in lcov


def test_adjustments_give_true_lines(work):
    """clang built the program that ran under the label one, and GCC the other."""
    def counts(*options):
        lcov = run(PROFKEEP, "report", "out", "--lcov", "-", *options).stdout
        return [int(re.search(rf"^DA:{line},(\d+)$", lcov, re.M)[1]) for line in (10, 12, 20, 21)]

    shutil.copytree(ROOT / "tests/fixtures/adjustments", "out")
    for _ in range(2):
        assert counts() == [4, 4, 2, 0]
        assert counts("--label", "one") == counts("--label", "two") == [2, 2, 1, 0]
        assert "killed at: /srv/sample/stopped.c:20 in main" in run(PROFKEEP, "tree", "out").stdout
        run(PROFKEEP, "run", "--no-bpf", "--append", "-o", "out", "true")


def test_labels_of_version_1_take_an_append_with_adjustments(shop, work):
    shutil.copytree(ROOT / "tests/fixtures/format-1-with-lines", "out")
    program = shop.build("-g", ROOT / "tests/fixtures/stopped.c", linked=True)
    run(PROFKEEP, "run", "--no-bpf", "--append", "-o", "out", "env", "PROFKEEP_LABEL=new", program,
        status=139)
    assert run(PROFKEEP, "who", "out", "sample.c:10").stdout.split() == ["one", "three", "two"]
    assert "DA:12,2\n" in run(PROFKEEP, "report", "out", "--label", "new", "--lcov", "-").stdout


def test_a_merged_directory_opens_and_knows_its_origins(work):
    """Three shards each compiled stopped.c with GCC, and ran it under a label."""
    shutil.copytree(ROOT / "tests/fixtures/merged", "out")
    shutil.copytree("out", "copy")
    assert "skipped 1" in run(PROFKEEP, "merge", "-o", "again", "out", "copy").stderr
    for name in "out", "again":
        assert [origin["runs"] for origin in Output(name).run["origins"]] == [1, 1, 1]
        assert "DA:12,6\n" in run(PROFKEEP, "report", name, "--lcov", "-").stdout
        assert "DA:12,2\n" in run(PROFKEEP, "report", name, "--label=two", "--lcov", "-").stdout
        assert run(PROFKEEP, "who", name, "stopped.c:10").stdout.split() == ["one", "three", "two"]


def test_stored_objects_and_markers_need_no_tree():
    """GCC and clang each built a function that never ran. A marker excludes its line 4."""
    result = run(PROFKEEP, "report", ROOT / "tests/fixtures/never-run", "--lcov", "-")
    assert re.findall(r"^FNDA:(.*)", result.stdout, re.M) == ["0,by_gcc", "0,by_llvm", "1,main"]
    assert re.findall(r"^DA:(\d+),0", result.stdout, re.M) == ["1", "3", "5", "2", "3", "5", "6"]
