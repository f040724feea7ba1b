"""profkeep beside the stock runtimes, on the shapes in shapes.py. Exits 1 if a count is wrong."""
import argparse
import json
import os
import re
import sys

import chart
import meter
from harness import CACHE, SCRATCH, check, empty_scratch, need_root
from shapes import GCC, SHAPES
from support import compilers

ROUNDS = int(os.environ.get("ROUNDS", 5))
OUTPUT = SCRATCH / "profkeep.out"
# Name: the kind of program, profkeep's options if it collects, and LLVM's file name if it does not.
SETUPS = {
    "stock": ("stock", None, "%m"),
    "floor": ("floor", None, None),
    "continuous": ("continuous", None, "%c%m"),
    "linked": ("linked", [], None),
    "no-bpf": ("linked", ["--no-bpf"], None),
    "unlinked": ("stock", [], None),
}


def work_count(shape):
    """How often work() ran, as the compiler's own tool reads it from the last run's files."""
    if shape.compiler is GCC:
        (SCRATCH / "main.gcno").symlink_to(shape.object_folder() / "main.gcno")
        report = json.loads(check(compilers.GCOV, "--json-format", "--stdout",
                                  SCRATCH / "main.gcda"))
        return sum(function["execution_count"] for file in report["files"]
                   for function in file["functions"] if function["name"] == "work")
    shown = "".join(check(f"llvm-profdata-{compilers.NEW_LLVM}", "show", "--function=work", profile)
                    for profile in OUTPUT.glob("*.profraw"))
    return sum(map(int, re.findall(r"Function count: (\d+)", shown)))


def run_once(shape, setup, command):
    """Starts with no profile. Returns the reading, and what was wrong with the run."""
    _, options, pattern = SETUPS[setup]
    environment = {**os.environ, "GCOV_PREFIX": str(SCRATCH), "GCOV_PREFIX_STRIP": "99"}
    if pattern:
        environment["LLVM_PROFILE_FILE"] = f"{SCRATCH}/{pattern}.profraw"
    empty_scratch()
    reading = meter.run(command, options, cwd=SCRATCH, env=environment)
    faults = {f"status {reading.status}"} if reading.status else set()
    if options is not None:
        faults |= meter.losses(OUTPUT)
        if (count := work_count(shape)) != shape.processes:
            faults.add(f"counted {count} of {shape.processes}")
    return reading, faults


def print_table(shape, readings, faults):
    medians = {setup: meter.median(rounds) for setup, rounds in readings.items()}
    base_name, base = next(iter(medians.items()))
    print(f"\n{shape.name}: {shape.processes} processes; medians, and shares of {base_name}\n"
          f"  {'':10} {'ms':>6} {'(range)':>13} {'share':>6} {'CPU ms':>7} {'share':>6} "
          f"{'agent ms':>9} {'peak MiB':>9}")
    for setup, median in medians.items():
        times = [reading.seconds * 1000 for reading in readings[setup]]
        spread = f"({min(times):.0f}-{max(times):.0f})"
        row = (f"  {setup:10} {median.seconds * 1000:6.0f} {spread:>13} "
               f"{median.seconds / base.seconds:6.2f} {median.cpu_seconds * 1000:7.0f} "
               f"{median.cpu_seconds / base.cpu_seconds:6.2f}")
        if median.agent_peak_mib:
            peak = max(reading.agent_peak_mib for reading in readings[setup])
            row += f" {median.agent_cpu_seconds * 1000:9.0f} {peak:9.0f}"
            row += "" if faults[setup] else "  exact"
        print(f"{row}  {', '.join(sorted(faults[setup]))}".rstrip(), flush=True)


def compare(shape, setups):
    """Runs the set-ups in turns. Returns the readings and the faults, both by set-up."""
    if shape.compiler is GCC:
        setups = [setup for setup in setups if setup != "continuous"]
    commands = {kind: shape.command(kind) for kind in {SETUPS[setup][0] for setup in setups}}
    readings = {setup: [] for setup in setups}
    faults = {setup: set() for setup in setups}
    for _ in range(ROUNDS):
        for setup in setups:
            reading, found = run_once(shape, setup, commands[SETUPS[setup][0]])
            readings[setup].append(reading)
            faults[setup] |= found
    if setups and ROUNDS:
        print_table(shape, readings, faults)
    return readings, faults


def shares_of_stock(readings):
    stock_seconds = meter.median(readings["stock"]).seconds
    return {setup: meter.median(rounds).seconds / stock_seconds
            for setup, rounds in readings.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"run only these of: {', '.join([*SHAPES, *SETUPS])}")
    names = parser.parse_args().names
    if unknown := set(names) - {*SHAPES, *SETUPS}:
        parser.error(f"no such workload or set-up: {', '.join(unknown)}")
    need_root()
    shapes = [name for name in SHAPES if name in names] or list(SHAPES)
    setups = [name for name in SETUPS if name in names] or list(SETUPS)
    results = {name: compare(SHAPES[name], setups) for name in shapes}
    if ROUNDS and not names:
        path = CACHE / "performance.svg"
        path.write_text(chart.draw({name: shares_of_stock(readings)
                                    for name, (readings, _) in results.items()}))
        print(f"\nthe chart is {path}")
    return int(any(any(faults.values()) for _, faults in results.values()))


if __name__ == "__main__":
    sys.exit(main())
