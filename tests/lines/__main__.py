"""Runs random programs that fork and die under profkeep, and compares its counts with the truth.

    make lines                        100 programs for each compiler, at -O0 -g
    make lines COUNT=1000 SEED=2 ARGS='--toolchain clang,rustc --build O0,O2'
    make lines ARGS='--toolchain gcc --ending kill,exit --company none'    no forks
    make lines ARGS='--toolchain gcc --route linked --only 17'    replay one, and keep its files
    PROFKEEP_BUILD=DIR PYTHONPATH=tests python3 -m lines --help            with another build

It fails unless every program is exact at -O0 -g, 95% are at -O2 -g, and no line is ever lost.
Binaries are kept in build/lines, so a second run with the same seed does not compile.
"""
import argparse
import multiprocessing
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from support.compilers import LLVM

from . import workshop
from .endings import COMPANIES, ENDINGS
from .table import Table, describe, show_failure
from .trial import ROUTES, Batch, BatchResult, try_batch

BATCH_SIZE = 50
MAIN_TOOLCHAINS = "clang,clang++,rustc,gcc,g++"


def some_of(names: Collection[str]) -> Callable[[str], tuple[str, ...]]:
    def parse(text: str) -> tuple[str, ...]:
        chosen = tuple(names if text == "all" else text.split(","))
        if not set(chosen) <= set(names):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(names)}, or all")
        return chosen
    return parse


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make lines ARGS=", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="endings:\n" + "\n".join(f"  {way:13}{text}" for way, text in ENDINGS.items()))
    add = parser.add_argument
    add("--count", type=int, default=100, help="programs for each toolchain and build")
    add("--seed", type=int, default=1)
    for option, names, default in (("toolchain", workshop.toolchains(), MAIN_TOOLCHAINS),
                                   ("build", workshop.BUILDS, "O0"),
                                   ("route", ROUTES, "unlinked,linked"),
                                   ("ending", ENDINGS, "all")):
        add(f"--{option}", type=some_of(names), default=default,
            help=f"some of {','.join(names)} (default: {default})")
    add("--company", choices=COMPANIES, default="any",
        help="none: no forks; finish: children and threads are not ended or parked")
    add("--llvm", type=int, default=LLVM, metavar="VERSION", help="the version of clang")
    add("--only", type=int, metavar="NUMBER", help="run this program alone, and keep its files")
    add("--show", type=int, default=3, metavar="N", help="print the first N failures")
    add("--brief", action="store_true", help="print failures without their source")
    add("--audit", action="store_true", help="list what the stock tools have wrong in rehearsals")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    if min(options.count, options.jobs) < 1:
        parser.error("--count and --jobs must be at least 1")
    if os.geteuid() != 0 and options.route != ("no-bpf",):
        parser.error("every route but no-bpf needs root")
    for name in options.toolchain:
        if not shutil.which(compiler := workshop.toolchains(options.llvm)[name].compiler):
            parser.error(f"{compiler} is not installed; run 'make setup', or use --toolchain")
    return options


def batches(options: argparse.Namespace) -> Iterator[Batch]:
    """The routes take turns, and batches are made small enough for each route to get one."""
    size = min(BATCH_SIZE, -(-options.count // len(options.route)))
    ranges = [range(start, min(start + size, options.count))
              for start in range(0, options.count, size)]
    if options.only is not None:
        ranges = [range(options.only, options.only + 1)]
    for name in options.toolchain:
        for build in options.build:
            for turn, numbers in enumerate(ranges):
                yield Batch(workshop.toolchains(options.llvm)[name], build,
                            options.route[turn % len(options.route)], options.seed, numbers,
                            options.ending, options.company, options.only is not None)


def replay_options(options: argparse.Namespace) -> str:
    """The options on which a program depends, besides those that name its batch."""
    return ((f" --ending {','.join(options.ending)}" if options.ending != tuple(ENDINGS) else "")
            + (f" --company {options.company}" if options.company != "any" else "")
            + (f" --llvm {options.llvm}" if options.llvm != LLVM else ""))


def show_audit(outcome: BatchResult) -> None:
    counts: Counter[str] = Counter()
    examples = {}
    for judge in (result.judge for result in outcome.results):
        for fault in judge.left_out:
            line = judge.lines[fault.item.number]
            key = f"{fault.item.what} {fault.kind} ({line.kind})"
            counts[key] += 1
            examples[key] = f"line {fault.item.number}, {describe(fault._replace(view='stock'))}"
    items = sum(len(result.judge.items) for result in outcome.results)
    print(f"\n{outcome.batch.toolchain.name} {outcome.batch.build} in {outcome.folder}: "
          f"{items} items are judged")
    for key, count in counts.most_common():
        print(f"{count:6} {key}, as at {examples[key]}")


def main() -> int:
    options = read_options()
    table, shown, start = Table(), 0, time.monotonic()
    findings: set[str] = set()
    is_replay = options.only is not None
    detail = "brief" if options.brief else "all" if is_replay else "faults"
    with multiprocessing.Pool(options.jobs) as pool:
        for outcome in pool.imap(try_batch, batches(options)):
            table.add(outcome)
            findings.update(f"{outcome.batch.toolchain.name} {outcome.batch.route}: "
                            f"{finding.split()[0]}" for finding in outcome.losses)
            if options.audit:
                show_audit(outcome)
            for result in outcome.results:
                if is_replay or result.faults and not result.is_unverified and shown < options.show:
                    show_failure(outcome, result, replay_options(options), detail)
                    shown += 1
            if is_replay:
                print(f"files: {outcome.folder} (build.sh, batch.sh, program, out)")
        pool.close()
        pool.join()
    workshop.remove_old_folders()
    table.show()
    if findings:
        print("losses and notes:", "; ".join(sorted(findings)))
    print(f"seed {options.seed}: {time.monotonic() - start:.0f} s, "
          f"{sum(os.times()[:4]):.0f} s of CPU")
    if missed := table.missed_targets():
        print("missed the targets:", "; ".join(missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
