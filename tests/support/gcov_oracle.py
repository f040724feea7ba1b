"""Comparing the report of a GCC build with what gcov makes of the same run's .gcda files."""
import json
import os
from collections import Counter, namedtuple
from pathlib import Path

from .gcov import sibling
from .tools import PROFKEEP, run

# Counters by (file, line), by (file, function name), and by (file, line, number of the branch).
Counts = namedtuple("Counts", "lines functions branches")


def by_gcov(data_files, compiler):
    """What gcov says of each object, added up. A count below 0 is taken as 0."""
    counts = Counts(Counter(), Counter(), Counter())
    result = run(sibling(compiler, "gcov"), "--json-format", "--stdout", "--branch-probabilities",
                 *data_files)
    assert not result.stderr
    for document in map(json.loads, result.stdout.splitlines()):
        for file in document["files"]:
            path = os.path.realpath(Path(document["current_working_directory"], file["file"]))
            for function in file["functions"]:
                counts.functions[path, function["name"]] += max(function["execution_count"], 0)
            for line in file["lines"]:
                counts.lines[path, line["line_number"]] += max(line["count"], 0)
                for number, branch in enumerate(line["branches"]):
                    counts.branches[path, line["line_number"], number] += max(branch["count"], 0)
    return counts


def by_profkeep(directory, *options):
    counts = Counts(Counter(), Counter(), Counter())
    run(PROFKEEP, "report", directory, "--lcov", "report.info", "--exception-branches", *options)
    for record in Path("report.info").read_text().splitlines():
        key, _, value = record.partition(":")
        fields = value.split(",")
        if key == "SF":
            path = os.path.realpath(value)
        elif key == "DA":
            counts.lines[path, int(fields[0])] += int(fields[1])
        elif key == "FNDA":
            counts.functions[path, fields[1]] += int(fields[0])
        elif key == "BRDA":
            counts.branches[path, int(fields[0]), int(fields[2])] += int(fields[3].strip("-") or 0)
    return counts


def assert_equal(ours, theirs):
    """Also tells an item with the count 0 from an item that is missing."""
    for kind, our_counts, their_counts in zip(Counts._fields, ours, theirs):
        differences = [(key, our_counts.get(key), their_counts.get(key))
                       for key in sorted({*our_counts, *their_counts})
                       if our_counts.get(key) != their_counts.get(key)]
        assert not differences[:20], f"{len(differences)} {kind} differ: (place, ours, gcov's)"
        assert any(their_counts.values())
