"""Every sample gets the name that its code had at that moment, whichever source knows it."""
import re
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support.compilers import LLVM, NEW_LLVM, OLD_LLVM
from support.jit import (SOURCES, assert_in_loop, assert_named, assert_stacks, generated_samples,
                         need_x86, record, samples, source_lines)
from support.tools import need, need_root, run

FOREIGN = ["/usr/bin/python3", SOURCES / "foreign.py"]
SAMPLE = re.compile(r"^ *(\d+) +(\d+)\.(\d{9}): +[0-9a-f]+ (.*?) \((.*)\)$", re.M)


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need_x86()
    yield
    for pid in read_truth() if Path("truth").exists() else []:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def read_truth():
    calls = defaultdict(list)
    for line in Path("truth").read_text().splitlines():
        pid, start, end, name = line.split()
        calls[int(pid)].append((int(start), int(end), name))
    return calls


def compare_with_truth():
    """Counts the pairs of (true name, perf's name) among the samples in generated code."""
    calls, pairs = read_truth(), Counter()
    text = run("perf", "script", "--ns", "-G", "-F", "pid,time,ip,sym,dso").stdout
    for pid, seconds, fraction, name, file in SAMPLE.findall(text):
        if re.search("jitted-|anon|memfd|deleted|/tmp/perf-", file):
            time_ns, own = int(seconds + fraction), calls[int(pid)]
            start, end, true_name = own[bisect(own, (time_ns,)) - 1]
            assert start <= time_ns <= end
            pairs[true_name, name] += 1
    return pairs


@pytest.mark.parametrize("seed, options", [
    (1, []), (2, ["-g", "-e", "cpu-clock", "-e", "task-clock/freq=499,call-graph=no/"]),
    (3, ["--call-graph", "dwarf,1024", "--sample-cpu"])], ids=["flat", "two-events", "dwarf"])
def test_reuse_moves_protection_and_forks(seed, options):
    result = record(*FOREIGN, "churn", seed, 150, options=options)
    pairs = compare_with_truth()
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
    assert len(pairs) >= 50 and len(read_truth()) > 5
    assert f" {pairs.total()} of " in result.stderr and "100.0% have names" in result.stderr


def test_maps_memfds_cut_dumps_and_early_lines():
    result = record(*FOREIGN, "mixed")
    pairs = compare_with_truth()
    # A map's line is dated only to some milliseconds. The samples in that gap are called guesses.
    guess = "before_the_cut", "after_the_cut"
    assert "guess" in result.stderr or guess not in pairs
    certain = set(pairs) - {guess, ("before_the_cut", "before_the_cut")}
    assert sorted(certain) == sorted((name, name) for name in [
        "mapped_memfd", "mapped_plain", "ab", "stub_in_region", "early", "[unknown]",
        "named_later", "after_the_cut"])
    assert source_lines("early") == {"early.erl:3": pairs["early", "early"]}

    # The map is kept, and the one in /tmp is never read again, whoever writes it.
    pid, = read_truth()
    assert "mapped_memfd" in next(Path().glob(f"perf.data.jit/*/*perf-{pid}.map")).read_text()
    Path(f"/tmp/perf-{pid}.map").write_text("1000 7fffffffffff of_another_process\n")
    assert compare_with_truth() == pairs


@pytest.mark.parametrize("kind, right", [("late", {"stub", "new"}), ("inherited", {"new"})])
def test_every_wrong_name_from_a_map_is_called_a_guess(kind, right):
    result = record(*FOREIGN, kind)
    pairs = compare_with_truth()
    assert {true for true, shown in pairs if true == shown} >= right
    wrong = sum(count for (true, shown), count in pairs.items() if true != shown)
    assert int(re.search(r"(\d+) of the names are guesses", result.stderr)[1]) >= wrong > 0


def test_unnamed_code_in_a_deleted_file_is_counted():
    result = record(*FOREIGN, "deleted")
    pairs = compare_with_truth()
    assert set(pairs) == {("named", "named"), ("[unknown]", "[unknown]")}
    assert f" {pairs.total()} of " in result.stderr and "was changed" not in result.stderr


def test_a_jitdump_on_another_clock_is_reported_and_kept():
    found = re.search(r"which is now (\S+): its times are not CLOCK_MONOTONIC's",
                      record(*FOREIGN, "wall_clock").stderr)
    assert b"misdated" in Path(found[1]).read_bytes()


@pytest.mark.parametrize("kind", ["orc", "mcjit"])
def test_stacks_through_a_module_of_1500_functions(kind):
    """Their tables do not fit between them, and they have no frame pointers."""
    need_root()
    count = 1500
    Path("large.c").write_text("volatile long sum;\n" + "".join(
        f"__attribute__((noinline)) void leaf{n}(void) "
        f"{{ for (int i = 0; i < 200000; i++) sum += i + {n}; }}\n" for n in range(count)) +
        "__attribute__((noinline)) void all(void) {" +
        "".join(f"leaf{n}();" for n in range(count)) +
        "sum++; }\nint main(void) { all(); return sum == 1; }\n")
    run(need(f"clang-{LLVM}"), "-O1", "-g", "-S", "-emit-llvm", "large.c")
    record(need(f"lli-{LLVM}"), f"--jit-kind={kind}", "-O1", "large.ll",
           options=["--call-graph", "dwarf,512"])
    leaves = [sample for sample in generated_samples() if sample.frames[0].name not in
              ("all", "main")]
    assert len({sample.frames[0].name for sample in leaves}) > 100
    for sample in leaves:
        sample.frames[0] = sample.frames[0]._replace(name=sample.frames[0].name[:4])
    assert {sample.frames[0].name for sample in leaves} == {"leaf"}
    assert_stacks(leaves, "leaf", "all", "main")
    assert len(list(Path().glob("perf.data.jit/*/jitted-*"))) <= 2


def test_files_follow_the_samples_and_not_the_functions():
    Path("many.js").write_text(
        "let sum = 0;\nfor (let i = 0; i < 5000; i++)\n"
        "  sum += new Function('x', `for (let j = 0; j < 999; j++) x = x * ${i} + j | 0;"
        "return x`)(i);\n")
    record(need("node"), "--perf-prof", "--interpreted-frames-native-stack", "many.js",
           options=["-g"])
    frames = {frame for sample in samples() for frame in sample.frames if "jitted-" in frame.file}
    assert len(frames) > 200
    assert len([path for path in Path("perf.data.jit").rglob("*") if path.is_file()]) < 50


def test_node_s_own_jitdump(work):
    Path("app.js").write_text(
        "function hot(x) {\n  for (let i = 0; i < 100000; i++)\n"
        "    x = Math.imul(x, x) + 1 | 0;\n  return x;\n}\n"
        "let x = 3;\nfor (let i = 0; i < 4000; i++) x = hot(x + i);\n")
    known = run(need("node"), "--v8-options").stdout
    no_inlining = [f"--no-{name}" for name in ("turbo-inlining", "maglev-inlining")
                   if f"--{name} " in known]
    record("node", "--perf-prof", *no_inlining, "app.js")
    found = generated_samples()
    names = [sample.frames[0].name for sample in found]
    assert names.count("[unknown]") <= 0.01 * len(names)
    hottest = max(set(names), key=names.count)
    assert "hot" in hottest and names.count(hottest) > 100
    lines = source_lines(hottest)
    assert lines["app.js:2"] + lines["app.js:3"] >= 0.99 * names.count(hottest), lines
    assert not [*work.glob("jit*"), *work.glob(".debug")]


@pytest.mark.parametrize("version, kind, forks", [
    (OLD_LLVM, "orc", False), (LLVM, "orc", False), (NEW_LLVM, "orc", False),
    (LLVM, "orc", True), (NEW_LLVM, "mcjit", True)])
def test_lli(version, kind, forks):
    need_root()
    run(need(f"clang-{version}"), "-O1", "-g", "-S", "-emit-llvm", SOURCES / "hosted.c")
    record("sh", "-c", '"$@"; exit', "sh", need(f"lli-{version}"), f"--jit-kind={kind}",
           "hosted.ll", *["fork"] * forks, options=["--call-graph", "dwarf,1024"])
    found = [sample for sample in generated_samples() if sample.frames[0].name != "outer"]
    assert_named(found, "inner")
    assert_in_loop("inner", "hosted.c")
    assert_stacks(found, "inner", "outer", "main")
