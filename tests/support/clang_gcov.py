"""Building with clang's --coverage, and reading its .gcda files through llvm-cov."""
import functools
import os
import re
from collections import Counter
from pathlib import Path

from .compilers import OLD_LLVM
from .gcov import SOURCES
from .gcov_oracle import Counts
from .tools import PROFKEEP, need, run


@functools.cache
def link_flags():
    return run(PROFKEEP, "flags", "--clang-gcov").stdout.split()


def build(route, *flags, source="steps.c", version=OLD_LLVM, name="program"):
    """Makes ./NAME, whose counts go to NAME.gcda."""
    flags = ["--coverage", *flags, *(link_flags() if route.linked else [])]
    run(need(f"clang-{version}"), *flags, "-w", "-c", SOURCES / source, "-o", f"{name}.o")
    run(f"clang-{version}", f"{name}.o", *flags, "-o", name)


def llvm_cov(*words, version):
    result = run(need(f"llvm-cov-{version}"), "gcov", "--stdout", "-b", "-c", *words)
    assert not result.stderr
    return result.stdout


def calls(file="program.gcda", version=OLD_LLVM):
    """How often hit() was called."""
    return int(re.search(r"^function hit called (\d+)", llvm_cov(file, version=version), re.M)[1])


def add_lines_and_functions(counts, file, version):
    """The listing omits what lies below its file's last line, or last line of code."""
    run(f"llvm-cov-{version}", "gcov", "--intermediate-format", file)
    for text in Path(f"{Path(file).name}.gcov").read_text().splitlines():
        if text.startswith("file:"):
            path = os.path.realpath(text[len("file:"):])
        elif match := re.match(r"lcount:(\d+),(\d+)", text):
            counts.lines[path, int(match[1])] += int(match[2])
        elif match := re.match(r"function:[1-9]\d*,(\d+),(.*)", text):
            counts.functions[path, match[2]] += int(match[1])


def by_llvm_cov(data_files, version):
    """What `llvm-cov gcov` says of each object, added up."""
    counts = Counts(Counter(), Counter(), Counter())
    for file in data_files:
        add_lines_and_functions(counts, file, version)
        for text in llvm_cov(file, version=version).splitlines():
            if match := re.match(r" +-: +0:Source:(.*)", text):
                path = os.path.realpath(match[1])
            elif match := re.match(r" *(\d+|#####): *(\d+):", text):
                line = int(match[2])
            elif match := re.match(r"branch +(\d+) (?:taken (\d+))?", text):
                counts.branches[path, line, int(match[1])] += int(match[2] or 0)
    return counts
