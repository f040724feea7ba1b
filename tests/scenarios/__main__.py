"""Runs random scenarios under profkeep, and compares the results with the true counts."""
import argparse
import functools
import multiprocessing
import os
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

from . import workshop
from .generator import BATCH_SIZE, draw_batch
from .rules import repair
from .scenario import ROUTES, TOOLCHAINS, compiler_of, family_of, parse
from .shrinker import SHARED_SETTINGS, is_like, shrink
from .table import Table, show_result
from .trial import Bench, Result
from .verdict import FAILURES

# Now and then a batch is split from the start, so that the program is profkeep's own command.
SPLIT_EVERY = 40


def toolchains_named(text):
    """For a list such as gcc,clang-19."""
    chosen = []
    for name in text.split(","):
        matches = [tool for tool in TOOLCHAINS if name in (tool, family_of(tool))]
        if not matches:
            raise argparse.ArgumentTypeError(f"{name} is none of {', '.join(TOOLCHAINS)}")
        chosen += matches
    return chosen


def routes_named(text):
    if not set(text.split(",")) <= set(ROUTES):
        raise argparse.ArgumentTypeError(f"the routes are {', '.join(ROUTES)}")
    return text.split(",")


def batch_written(text):
    try:
        batch = tuple(repair(parse(part)) for part in text.split("+"))
    except ValueError as error:
        raise argparse.ArgumentTypeError(error)
    builds = {tuple(getattr(scenario, name) for name in ("toolchain", *SHARED_SETTINGS))
              for scenario in batch}
    if len(builds) > 1 or len(batch) > BATCH_SIZE:
        raise argparse.ArgumentTypeError(f"a batch is up to {BATCH_SIZE} scenarios of one build")
    return batch


def read_options():
    parser = argparse.ArgumentParser(prog="make scenarios ARGS=", description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=1000, help="how many scenarios")
    add("--seed", type=int, default=1)
    add("--toolchain", type=toolchains_named, default=TOOLCHAINS,
        help="such as gcc,clang-19,clang-gcov")
    add("--route", type=routes_named, default=ROUTES, help=f"some of {','.join(ROUTES)}")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--alone", action="store_true", help="give each scenario a run of its own")
    add("--show", type=int, default=10, metavar="N", help="print the first N failures")
    add("--shrink", type=int, metavar="N", help="shrink N failures (default: 3; none in a replay)")
    add("--tries", type=int, default=1, metavar="N",
        help="in a replay or a shrink, run up to N times for a failure that needs luck")
    add("--replay", type=batch_written, metavar="TEXT", help="run this scenario alone")
    add("--keep", type=Path, metavar="FOLDER", help="make this folder, and leave a replay in it")
    options = parser.parse_args()

    if options.shrink is None:
        options.shrink = 0 if options.replay else 3
    if min(options.count, options.jobs, options.tries) < 1:
        parser.error("--count, --jobs and --tries must be at least 1")
    if options.keep and (not options.replay or options.keep.exists()):
        parser.error("--keep needs --replay, and a folder that does not exist yet")
    if os.geteuid() != 0:
        parser.error("the scenarios need root")
    for tool in [options.replay[0].toolchain] if options.replay else options.toolchain:
        if not shutil.which(compiler_of(tool)):
            parser.error(f"{tool} is not installed; run 'make setup', or use --toolchain")
    return options


def try_numbered_batch(bench, options, number):
    batch = draw_batch(options.seed, number, options.toolchain, options.route)
    batch = batch[:options.count - number * BATCH_SIZE]
    if options.alone or number % SPLIT_EVERY == SPLIT_EVERY - 1:
        return bench.try_alone(batch)
    return bench.try_batch(batch)


def run_all(bench, options):
    """Returns the failures."""
    table, failures, start = Table(), [], time.monotonic()
    numbers = range((options.count + BATCH_SIZE - 1) // BATCH_SIZE)
    with multiprocessing.Pool(options.jobs) as pool:
        for results in pool.imap(functools.partial(try_numbered_batch, bench, options), numbers):
            for result in results:
                table.add(result)
                if result.verdict.outcome in FAILURES:
                    failures.append(result)
                    if len(failures) <= options.show:
                        show_result(result)
        pool.close()
        pool.join()
    table.show()
    cpu_ms = 1000 * sum(os.times()[:4]) / options.count
    print(f"seed {options.seed}: {time.monotonic() - start:.0f} s, {cpu_ms:.0f} ms of CPU each")
    return failures


def replay(bench, options):
    """Returns the failures."""
    if options.keep:
        options.keep.mkdir(parents=True)
        verdict = bench.try_in(options.replay, options.keep.resolve())
    else:
        for _ in range(options.tries):
            verdict = bench.try_together(options.replay)
            if verdict.outcome in FAILURES:
                break
    result = Result(options.replay, verdict)
    show_result(result)
    return [result] if verdict.outcome in FAILURES else []


def shortest_form(bench, tries, failure):
    verdicts = {failure.batch: failure.verdict}

    def still_fails(batch):
        for _ in range(tries):
            verdicts[batch] = bench.try_together(batch)
            if is_like(Result(batch, verdicts[batch]), failure):
                return True
        return False

    batch = shrink(failure.batch, still_fails)
    return Result(batch, verdicts[batch])


def most_varied(failures):
    """Puts one failure of each kind first, the worst kinds ahead."""
    seen, ranks = Counter(), {}
    for failure in sorted(failures, key=lambda failure: len(failure.batch)):
        scenario, verdict = failure.batch[0], failure.verdict
        kind = (family_of(scenario.toolchain), scenario.route, verdict.outcome, verdict.causes)
        seen[kind] += 1
        ranks[failure] = (seen[kind], FAILURES.index(verdict.outcome))
    return sorted(ranks, key=ranks.get)


def main():
    options = read_options()
    workshop.cache_dir()
    with Bench() as bench:
        failures = replay(bench, options) if options.replay else run_all(bench, options)
        if failures and options.shrink:
            print("\nThe shortest forms:", flush=True)
            shorten = functools.partial(shortest_form, bench, options.tries)
            with multiprocessing.Pool(options.jobs) as pool:
                for result in pool.imap(shorten, most_varied(failures)[:options.shrink]):
                    show_result(result)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
