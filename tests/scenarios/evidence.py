"""Reads what a run has left: the ledgers, profkeep's report, and the .gcda files in place."""
import json
import os
import re
import struct
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support.tools import PROFKEEP

from .leaves import LEAVES, leaf_in
from .scenario import MODULES, family_of


class Unreadable(Exception):
    """A tool refused what the run has left."""


class Ledger(NamedTuple):
    failed_steps: int
    child_statuses: int
    calls: Counter  # by (module, leaf)


def read_ledger(path):
    keys = [(module, leaf) for module in MODULES for leaf in LEAVES]
    failed_steps, child_statuses, *calls = struct.unpack_from(f"{2 + len(keys)}Q",
                                                              path.read_bytes())
    return Ledger(failed_steps, child_statuses, +Counter(dict(zip(keys, calls))))


def read_report(output):
    """{leaf: count} in the report of an output directory."""
    result = subprocess.run([PROFKEEP, "report", output, "--lcov", "-"],
                            capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise Unreadable(f"profkeep report failed: {result.stderr.strip()}")
    counts = Counter()
    for line in result.stdout.splitlines():
        if line.startswith("FNDA:") and not line.startswith("FNDA:0,") and leaf_in(line):
            counts[leaf_in(line)] += int(line[len("FNDA:"):].split(",")[0])
    return counts


def leaf_files(stage):
    """(path, stem) of each .gcda file with leaves, but for those inside the chroot."""
    notes = stage.notes()
    for folder, subfolders, names in os.walk(stage.folder):
        if folder == str(stage.folder):
            subfolders[:] = set(subfolders) - {"own", "jail"}
        module = os.path.basename(folder)
        if "common.gcda" in names:
            yield Path(folder, "common.gcda"), "common"
        if "util.gcda" in names:
            stem = f"{module}/util"
            yield Path(folder, "util.gcda"), stem if stem in notes else "util"


def call_tool(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if result.returncode or result.stderr:
        raise Unreadable(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def calls_by_gcov(toolchain, links, names):
    text = call_tool(toolchain.replace("gcc", "gcov"), "--json-format", "--stdout", *names,
                     cwd=links)
    files = {account["data_file"]: account["files"]
             for account in map(json.loads, text.splitlines())}
    return [[(function["name"], function["execution_count"])
             for file in files[name] for function in file["functions"]] for name in names]


def calls_by_llvm_cov(toolchain, links, names):
    call_tool(toolchain.replace("clang-gcov", "llvm-cov"), "gcov", "-i", *names, cwd=links)
    return [[(name, int(count)) for count, name in re.findall(
        r"^function:\d+,(\d+),(.*)", Path(links, f"{name}.gcov").read_text(), re.M)]
        for name in names]


def run_gcov(toolchain, pairs):
    """For each pair of a .gcda and a .gcno file, in their order, a list of (function, calls)."""
    with tempfile.TemporaryDirectory() as links:
        for number, (data, notes) in enumerate(pairs):
            os.symlink(data, f"{links}/{number}.gcda")
            os.symlink(notes, f"{links}/{number}.gcno")
        read = calls_by_gcov if family_of(toolchain) == "gcc" else calls_by_llvm_cov
        return read(toolchain, links, [f"{number}.gcda" for number in range(len(pairs))])


def read_files_in_place(stages):
    """For each stage, {(folder, leaf): count}. The folder is the top of a tree of .gcda files."""
    found, pairs = [], []
    for stage in stages:
        notes = stage.notes()
        for path, stem in leaf_files(stage):
            # libgcov leaves an empty file when it is killed after creating it. That has no counts.
            if path.stat().st_size:
                found.append((stage.slot, path.parents[stem.count("/")]))
                pairs.append((path, notes[stem]))
    counts = [Counter() for _ in stages]
    accounts = run_gcov(stages[0].scenario.toolchain, pairs) if pairs else []
    for (slot, folder), account in zip(found, accounts):
        for name, calls in account:
            if calls:
                counts[slot][folder, name] += calls
    return counts
