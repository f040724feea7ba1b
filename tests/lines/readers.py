"""The counts that profkeep, llvm-cov and gcov show for a batch's source, by line number."""
import functools
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from support.llvm_oracle import rustc_reader
from support.tools import PROFKEEP, run

from .workshop import Toolchain


@dataclass
class Shown:
    lines: Counter[int] = field(default_factory=Counter)
    functions: Counter[int] = field(default_factory=Counter)
    branches: dict[int, list[int]] = field(default_factory=dict)

    def add_instance(self, line: int, branches: list[int]) -> None:
        """Adds the branches of one instance of a template to those of the others."""
        pairs = zip_longest(self.branches.get(line, []), branches, fillvalue=0)
        self.branches[line] = [sum(pair) for pair in pairs]


def is_batch_source(path: str) -> bool:
    return Path(path).stem == "program"


def read_tracefile(text: str) -> Shown:
    shown, function_lines, is_wanted = Shown(), {}, False
    for line in text.splitlines():
        key, _, value = line.partition(":")
        fields = value.split(",")
        if key == "SF":
            is_wanted = is_batch_source(value)
        elif not is_wanted:
            continue
        elif key == "DA":
            shown.lines[int(fields[0])] += int(fields[1])
        elif key == "FN":
            function_lines[fields[-1]] = int(fields[0])
        elif key == "FNDA":
            shown.functions[function_lines[fields[-1]]] += int(fields[0])
        elif key == "BRDA":
            shown.branches.setdefault(int(fields[0]), []).append(int(fields[3].strip("-") or 0))
    return shown


def by_profkeep(output: Path) -> Shown:
    return read_tracefile(run(PROFKEEP, "report", output, "--lcov", "-").stdout)


def by_labels(output: Path, labels: list[str]) -> Shown:
    """A label that profkeep does not know shows nothing as run."""
    while labels:
        result = run(PROFKEEP, "report", output, "--lcov", "-",
                     *(f"--label={label}" for label in labels), status=None)
        if not (unknown := re.search(r"no counts have the label '(\w+)'", result.stderr)):
            assert result.returncode == 0, result.stderr
            return read_tracefile(result.stdout)
        labels = [label for label in labels if label != unknown[1]]
    return Shown()


@functools.cache
def llvm_version(toolchain: Toolchain) -> int:
    return int(rustc_reader() if toolchain.language == "rust" else toolchain.compiler.split("-")[1])


def by_llvm_cov(version: int, folder: Path, profiles: list[Path]) -> Shown:
    merged = folder / "merged.profdata"
    run(f"llvm-profdata-{version}", "merge", *profiles, "-o", merged)
    return read_tracefile(run(f"llvm-cov-{version}", "export", "--format=lcov", "-j=1",
                              f"--instr-profile={merged}", folder / "program").stdout)


def by_gcov(gcov: str, data: Path) -> Shown:
    shown = Shown()
    for file in json.loads(run(gcov, "--json-format", "--stdout", "-b", data).stdout)["files"]:
        if not is_batch_source(file["file"]):
            continue
        for function in file["functions"]:
            shown.functions[function["start_line"]] += function["execution_count"]
        for line in file["lines"]:
            shown.lines[line["line_number"]] += line["count"]
            shown.add_instance(line["line_number"], [arc["count"] for arc in line["branches"]])
    return shown


def by_llvm_cov_gcov(version: int, data: Path) -> Shown:
    shown, line, calls = Shown(), 0, None
    listing = run(f"llvm-cov-{version}", "gcov", "--stdout", "-b", "-c", data, cwd=data.parent)
    for text in listing.stdout.splitlines():
        if match := re.match(r"function \S+ called (\d+)", text):
            calls = int(match[1])
        elif match := re.match(r" *(\d+|#####|-): *(\d+):", text):
            line = int(match[2])
            if match[1] != "-":
                shown.lines[line] += int(match[1].strip("#") or 0)
            if calls is not None:
                shown.functions[line] += calls
            calls = None
        elif match := re.match(r"branch +\d+ (?:taken (\d+))?", text):
            shown.branches.setdefault(line, []).append(int(match[1] or 0))
    return shown


def by_stock_tool(toolchain: Toolchain, folder: Path, profiles: list[Path]) -> Shown:
    """Reads the profiles, or else the .gcda file beside the binary."""
    if toolchain.files == "llvm":
        return by_llvm_cov(llvm_version(toolchain), folder, profiles)
    [data] = folder.glob("*.gcda")
    if toolchain.files == "gcc":
        return by_gcov(re.sub(r"gcc|g\+\+", "gcov", toolchain.compiler), data)
    return by_llvm_cov_gcov(llvm_version(toolchain), data)
