"""Reads what a run has left: the ledgers, profkeep's report, and the .gcda files in place."""
import json
import os
import struct
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support.tools import PROFKEEP

from .leaves import LEAVES, leaf_in
from .scenario import MODULES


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


def run_gcov(toolchain, pairs):
    """gcov's account of each pair of a .gcda and a .gcno file, in their order."""
    with tempfile.TemporaryDirectory() as links:
        for number, (data, notes) in enumerate(pairs):
            os.symlink(data, f"{links}/{number}.gcda")
            os.symlink(notes, f"{links}/{number}.gcno")
        names = [f"{number}.gcda" for number in range(len(pairs))]
        result = subprocess.run([toolchain.replace("gcc", "gcov"), "--json-format", "--stdout",
                                 *names], cwd=links, capture_output=True, text=True)
    if result.returncode or result.stderr:
        raise Unreadable(f"gcov failed: {result.stderr.strip()}")
    accounts = {account["data_file"]: account
                for account in map(json.loads, result.stdout.splitlines())}
    return [accounts[name] for name in names]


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
        for file in account["files"]:
            for function in file["functions"]:
                if function["execution_count"]:
                    counts[slot][folder, function["name"]] += function["execution_count"]
    return counts
