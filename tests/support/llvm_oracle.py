"""Checks a report against llvm-cov, which reads the same .profraw file.

Lines and functions must equal llvm-cov's tracefile. llvm-cov adds up a template's instances for
lines only, so branches, regions and conditions are added up here from its JSON export, which
lists them for each instance. Where a file has no second instance, llvm-cov's totals must match too.
"""
import json
import os
import re
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from support.tools import PROFKEEP, need, run

from .compilers import LLVMS, NEW_LLVM, raw_version

CODE, EXPANSION = 0, 1  # kinds of region in llvm-cov's JSON
FIRST_TO_FOLD_ONE_OUTCOME = 20

Checked = namedtuple("Checked", "ours theirs compared")


class Traced:
    """One source file of a tracefile."""

    def __init__(self):
        self.lines = {}
        self.function_lines = {}
        self.function_counts = Counter()
        self.branches = defaultdict(list)


def read_tracefile(text):
    files = defaultdict(Traced)
    for line in text.splitlines():
        key, _, value = line.partition(":")
        fields = value.split(",")
        if key == "SF":
            file = files[os.path.realpath(value)]
        elif key == "DA":
            file.lines[int(fields[0])] = file.lines.get(int(fields[0]), 0) + int(fields[1])
        elif key == "FN":
            file.function_lines[without_file(fields[-1])] = int(fields[0])
        elif key == "FNDA":
            file.function_counts[without_file(fields[-1])] += int(fields[0])
        elif key == "BRDA":
            file.branches[int(fields[0])].append(0 if fields[3] == "-" else int(fields[3]))
    return {path: file for path, file in files.items() if file.lines}


def without_file(name):
    return re.split("[:;]", name)[-1]


class Summed:
    """One source file's items, over all instances. A key is the way to an item through macros."""

    def __init__(self):
        self.regions = Counter()
        self.branches = Counter()
        self.conditions = Counter()
        self.instances = Counter()

    def add_function(self, function):
        uses = {region[6]: region for region in function["regions"] if region[7] == EXPANSION}
        repeats = Counter()

        def key(kind, extent, file):
            way = (tuple(extent[:4]),)
            while file in uses:
                way, file = (tuple(uses[file][:4]), *way), uses[file][5]
            repeats[kind, way, file] += 1
            return way, file, repeats[kind, way, file]

        self.instances[tuple(function["regions"][0][:2])] += 1
        for region in function["regions"]:
            if region[7] == CODE:
                self.regions[key("region", region, region[5])] += region[4]
        for branch in function["branches"]:
            way, file, repeat = key("branch", branch, branch[6])
            for outcome in range(2 if file == 0 else 0):
                self.branches[way, repeat, outcome] += branch[4 + outcome]
        for decision in function.get("mcdc_records", []):
            verdicts = next(member for member in decision if isinstance(member, list))
            way = (*function["regions"][0][:2], *key("decision", decision, 0))
            for condition, is_covered in enumerate(verdicts):
                self.conditions[way, condition] += is_covered

    def branches_by_line(self):
        lines = defaultdict(list)
        for (way, _, _), count in self.branches.items():
            lines[way[0][0]].append(count)
        return lines


def ratio(counts):
    return {"hit": sum(count > 0 for count in counts), "total": len(counts)}


def llvm_ratio(summary):
    return {"hit": summary["covered"], "total": summary["count"]}


def check_branches(ours, expected, version):
    """From LLVM 20 on, the export lists an outcome that cannot happen, and its totals do not."""
    assert set(ours) == set(expected)
    for line, counts in expected.items():
        missing = Counter(counts) - Counter(ours[line])
        assert not Counter(ours[line]) - Counter(counts), f"line {line}"
        assert set(missing) <= ({0} if version >= FIRST_TO_FOLD_ONE_OUTCOME else set()), line


def export(output, program, version, namesakes):
    """llvm-cov's tracefile, its totals for each file, and its instances added up.

    Also the files to pass over, as they have code of a function that shares its name with another.
    """
    command = [need(f"llvm-cov-{version}"), "export", program,
               f"--instr-profile={output.merge(version)}"]
    traced = read_tracefile(run(*command, "--format=lcov").stdout)
    data = json.loads(run(*command, "--skip-expansions").stdout)["data"][0]
    totals = {os.path.realpath(file["filename"]): file["summary"] for file in data["files"]}
    summed = defaultdict(Summed)
    for function in data["functions"]:
        summed[os.path.realpath(function["filenames"][0])].add_function(function)
    ambiguous = {os.path.realpath(name) for function in data["functions"]
                 if function["name"] in namesakes for name in function["filenames"]}
    return traced, totals, summed, ambiguous


def report(output):
    """profkeep's tracefile, the files of its JSON report, and the namesakes that it warns of."""
    run(PROFKEEP, "report", output.path, "--include", "*", "--lcov", "ours.info")
    result = run(PROFKEEP, "report", output.path, "--include", "*", "--json")
    namesakes = re.findall(r"left out a function named (\S+),", result.stderr)
    assert result.stderr.count("left out") == len(namesakes), result.stderr
    files = {os.path.realpath(file["path"]): file for file in json.loads(result.stdout)["files"]}
    return read_tracefile(Path("ours.info").read_text()), files, namesakes


def check_report(output, program, version, has_namesakes=False):
    """Returns both tools' totals for each file, and how many items of each kind were compared."""
    ours, our_totals, namesakes = report(output)
    assert has_namesakes or not namesakes
    traced, totals, summed, ambiguous = export(output, program, version, namesakes)
    compared = Counter()
    assert set(ours) == set(traced)
    for path in sorted(set(traced) - ambiguous):
        file, reported, expected = ours[path], our_totals[path], traced[path]
        print(path)  # shown when an assertion fails
        assert file.lines == expected.lines
        assert file.function_lines == expected.function_lines
        assert file.function_counts == expected.function_counts
        check_branches(file.branches, summed[path].branches_by_line(), version)
        assert reported["regions"] == ratio(summed[path].regions.values())
        # The export does not say which conditions are constant, and so do not count.
        assert reported["conditions"]["hit"] == ratio(summed[path].conditions.values())["hit"]
        assert reported["conditions"]["total"] <= len(summed[path].conditions)
        compared.update(lines=len(file.lines), functions=len(file.function_lines),
                        branches=sum(map(len, file.branches.values())))
        if set(summed[path].instances.values()) == {1}:
            for kind in "regions", "branches":
                assert reported[kind] == llvm_ratio(totals[path][kind]), kind
            compared.update(totals=1)
    return Checked(our_totals, totals, compared)


def rustc_reader():
    """The version of the installed llvm-cov that reads what rustc writes."""
    major = int(re.search(r"LLVM version: (\d+)", run(need("rustc"), "-vV").stdout)[1])
    readers = [version for version in LLVMS if raw_version(version) == raw_version(major)]
    return max(readers, default=NEW_LLVM)
