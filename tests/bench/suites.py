"""Part of git's and redis's own tests, with the stock runtime and under profkeep.

Tests do not run the same lines every time. So a line counts as gained only if it ran in every round
of a set-up and in no round of the stock runtime, and as lost only the other way round.
"""
import argparse
import os
import statistics
import subprocess
import sys
from typing import NamedTuple

import meter
from harness import CACHE, PROFKEEP, SCRATCH, check, empty_scratch, need_root
from projects import PROJECTS, lines_in_tracefile

ROUNDS = int(os.environ.get("ROUNDS", 3))
MAX_SECONDS = 600
RESULTS = CACHE / "suites"
OUTPUT = SCRATCH / "profkeep.out"
# Name: the project's tree, and profkeep's options if it collects.
SETUPS = {"stock": ("stock", None), "linked": ("linked", []), "unlinked": ("stock", [])}


class Round(NamedTuple):
    reading: meter.Reading
    passed: int
    failed: int
    lines: set
    losses: set


def collected_lines():
    tracefile = SCRATCH / "all.info"
    check(PROFKEEP, "report", OUTPUT, "--lcov", tracefile)
    return lines_in_tracefile(tracefile.read_text())


def run_once(project, setup, tests):
    kind, options = SETUPS[setup]
    tree, log = project.tree(kind), RESULTS / f"{project.name}-{setup}.log"
    environment = dict(os.environ)
    if options is None:
        environment["LLVM_PROFILE_FILE"] = f"{SCRATCH}/%m.profraw"
    command = ["timeout", "--signal=KILL", MAX_SECONDS, *project.command(tree, tests)]
    empty_scratch()
    project.forget_counts()
    with log.open("w") as output:
        reading = meter.run(command, options, cwd=SCRATCH, env=environment, stdout=output,
                            stderr=subprocess.STDOUT)
    lines = project.stock_lines() if options is None else collected_lines()
    sources = f"{project.tree('stock')}/"
    return Round(reading, *project.outcomes(log.read_text(errors="replace")),
                 {(path.removeprefix(sources), number) for path, number in lines
                  if path.startswith(sources)},
                 set() if options is None else meter.losses(OUTPUT))


def lines_only_in(rounds, others, path):
    """Lists those lines in a file, and returns their number."""
    lines = set.intersection(*(one.lines for one in rounds)).difference(
        *(other.lines for other in others))
    path.write_text("".join(f"{source}:{number}\n" for source, number in sorted(lines)))
    return len(lines)


def print_table(project, rounds):
    medians = {setup: meter.median(one.reading for one in done) for setup, done in rounds.items()}
    base_name, base = next(iter(medians.items()))
    print(f"\n{project.name}: medians, beside {base_name}; logs and lines are in {RESULTS}\n"
          f"  {'':9} passed failed  lines gained   lost   time s  CPU s  share  agent s  peak MiB")
    for setup, done in rounds.items():
        median, stem = medians[setup], RESULTS / f"{project.name}-{setup}"
        row = (f"  {setup:9} {min(one.passed for one in done):6} "
               f"{max(one.failed for one in done):6} "
               f"{statistics.median_low(len(one.lines) for one in done):6} "
               f"{lines_only_in(done, rounds[base_name], stem.with_suffix('.gained')):6} "
               f"{lines_only_in(rounds[base_name], done, stem.with_suffix('.lost')):6} "
               f"{median.seconds:8.1f} {median.cpu_seconds:6.1f} "
               f"{median.cpu_seconds / base.cpu_seconds:6.2f}")
        if median.agent_peak_mib:
            losses = set().union(*(one.losses for one in done))
            row += (f" {median.agent_cpu_seconds:8.1f}"
                    f" {max(one.reading.agent_peak_mib for one in done):9.0f}"
                    f"  {', '.join(sorted(losses)) or 'complete'}")
        if any(one.reading.status for one in done):
            row += "  (the tests failed or timed out)"
        print(row, flush=True)


def compare(project, setups, tests):
    """Runs the set-ups in turns. Returns whether every test passed and every run was complete."""
    for kind in {SETUPS[setup][0] for setup in setups}:
        project.build(kind)
    rounds = {setup: [] for setup in setups}
    for _ in range(ROUNDS):
        for setup in setups:
            rounds[setup].append(run_once(project, setup, tests or project.TESTS))
    if ROUNDS:
        print_table(project, rounds)
    return not any(one.reading.status or one.losses for done in rounds.values() for one in done)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"run only these of: {', '.join([*PROJECTS, *SETUPS])}")
    parser.add_argument("--tests", nargs="+", help="other tests of the project, as it names them")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*PROJECTS, *SETUPS}:
        parser.error(f"no such project or set-up: {', '.join(unknown)}")
    need_root()
    RESULTS.mkdir(parents=True, exist_ok=True)
    projects = [name for name in PROJECTS if name in arguments.names] or list(PROJECTS)
    setups = [name for name in SETUPS if name in arguments.names] or list(SETUPS)
    return 0 if all([compare(PROJECTS[name], setups, arguments.tests) for name in projects]) else 1


if __name__ == "__main__":
    sys.exit(main())
