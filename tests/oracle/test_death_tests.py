"""googletest's death tests: each line that profkeep gains over the stock runtime really ran.

The witness is the same assembly, with one store to a shared file at the start of each row of its
line table. It owes nothing to counters, stacks or profkeep.
"""
import re
from collections import defaultdict
from pathlib import Path

import pytest
from support import gcov
from support.compilers import GXX, LLVM
from support.llvm_oracle import read_tracefile
from support.runs import COVERAGE, UNLINKED
from support.tools import PROFKEEP, PROGRAMS, need, run

GOOGLETEST = Path("/usr/src/googletest/googletest")
PARTS = ["src/gtest-all.cc", "src/gtest_main.cc", "test/googletest-death-test-test.cc"]
OPTIONS = ["--gtest_print_time=0", "--gtest_random_seed=1"]


def add_marks(assembly, marks):
    """`marks` numbers each (path, line). The store changes neither registers nor flags."""
    paths, pending, result = {}, [], []
    for text in assembly.splitlines():
        if match := re.match(r'\s+\.file\s+(\d+) (?:"([^"]*)" )?"([^"]*)"', text):
            paths[match[1]] = str(Path(match[2] or ".", match[3]).resolve())
        elif match := re.match(r"\s+\.loc\s+(\d+) (\d+)", text):
            pending = [marks.setdefault((paths[match[1]], int(match[2])), len(marks))]
        elif pending and re.match(r"\t[a-z]", text):
            # Before an instruction, and so after any label that leads to it.
            result.append(f"\tmovb $1, witness_marks+{pending.pop()}(%rip)")
        result.append(text)
    return "\n".join([*result, ""])


def witnessed_lines(link):
    """Returns the lines that have instructions, and those of them that ran."""
    marks = {}
    for path in list(Path().glob("*.s")):
        Path(f"{path.stem}.marked.s").write_text(add_marks(path.read_text(), marks))
    run("cc", "-c", PROGRAMS / "lines" / "witness.c")
    run(*link, "witness.o", *Path().glob("*.marked.s"), "-o", "twins")
    run("./twins", *OPTIONS, env={"WITNESS_FILE": str(Path("marks").resolve()),
                                  "LLVM_PROFILE_FILE": "/dev/null",
                                  "GCOV_PREFIX": str(Path("unused").resolve())})
    flags = Path("marks").read_bytes()
    return set(marks), {line for line, number in marks.items() if flags[number]}


def lines_run(tracefile):
    return {(path, number) for path, file in read_tracefile(tracefile).items()
            for number, count in file.lines.items() if 0 < count < 2 ** 63}


def by_stock_runtime(compiler):
    run("./tests", *OPTIONS, env={"LLVM_PROFILE_FILE": str(Path("stock/%m.profraw").resolve())})
    if compiler == GXX:
        return {(str(Path(file["file"]).resolve()), line["line_number"])
                for file in gcov.report(*Path().glob("*.gcda")) for line in file["lines"]
                if line["count"] > 0}
    run(f"llvm-profdata-{LLVM}", "merge", *Path("stock").iterdir(), "-o", "stock.profdata")
    return lines_run(run(f"llvm-cov-{LLVM}", "export", "--format=lcov", "--skip-functions",
                         "--instr-profile=stock.profdata", "tests").stdout)


def describe(lines):
    texts = defaultdict(list)
    for path, number in sorted(lines):
        texts[path] = texts[path] or Path(path).read_text().splitlines()
        yield f"{Path(path).name}:{number}: {texts[path][number - 1].strip()}"


@pytest.mark.parametrize("compiler", [f"clang++-{LLVM}", GXX])
def test_every_gained_line_ran(shop, work, compiler):
    if not GOOGLETEST.exists():
        pytest.skip("googletest is not installed")
    link = [need(compiler), *(["--coverage"] if compiler == GXX else COVERAGE), "-pthread"]
    for part in PARTS:
        run(*link, "-g", "-w", f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include", "-S",
            GOOGLETEST / part)
    run(*link, *Path().glob("*.s"), "-o", "tests")
    stock = by_stock_runtime(compiler)
    have_code, ran = witnessed_lines(link)

    output = shop.collect(UNLINKED, "./tests", *OPTIONS, complete=compiler != GXX,
                          env={"LLVM_PROFILE_FILE": "/dev/null"})
    # A test has a pthread_atfork() handler, and libgcov resets what that counts in a child.
    assert output.causes() <= {"unseen-reset"}
    shown = lines_run(run(PROFKEEP, "report", "out", "--include", GOOGLETEST, "--lcov", "-").stdout)
    gained = (shown - stock) & have_code
    print(f"{len(shown - stock)} lines gained, {len(gained)} of them with instructions")
    assert list(describe(gained - ran)) == []
    assert len(gained) > 30
    own = {line for line in stock & ran if line[0].startswith(str(GOOGLETEST))}
    assert list(describe(own - shown)) == []
