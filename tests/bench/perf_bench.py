"""`profkeep perf` on many node functions, beside perf record and inject. Exits 1 on a miss."""
import os
import sys

import meter
from harness import HERE, PROFKEEP, SCRATCH, check, compare, empty_scratch, need_root

FUNCTIONS = 40_000
ROUNDS = 3
MAX_TIME_RATIO = 0.20
MAX_FILES = 2000
MAX_MIB = 200
# The first word is a folder for perf's build-id cache, which would otherwise be the user's own.
RECORD_AND_INJECT = ('perf --buildid-dir "$0" record -q -k mono -o raw.data "$@" && '
                     'perf --buildid-dir "$0" inject --jit -i raw.data -o perf.data')


def node(count, *options):
    return ["node", *options, HERE / "many_functions.js", count]


def left_files():
    """How many files the last run left, and their MiB on disk. A hard link counts once."""
    found = [path.stat() for path in SCRATCH.rglob("*") if path.is_file()]
    blocks = {status.st_ino: status.st_blocks for status in found}
    return len(found), sum(blocks.values()) / 2048


def judge(title, value, limit, form):
    print(f"{title}: {value:{form}} (target {limit:{form}}{'' if value <= limit else ': MISSED'})")
    return value <= limit


def main():
    need_root()
    os.environ["HOME"] = str(SCRATCH)
    peer, ours = "perf record, perf inject", "profkeep perf"
    times = compare(f"{FUNCTIONS:,} node functions", {
        peer: ["sh", "-c", RECORD_AND_INJECT, SCRATCH / "cache", *node(FUNCTIONS, "--perf-prof")],
        "node alone": node(FUNCTIONS),
        "node --perf-prof alone": node(FUNCTIONS, "--perf-prof"),
        ours: ["sh", "-c", '"$@" 2>log', "sh", PROFKEEP, "perf", "--", *node(FUNCTIONS)],
    }, ROUNDS)
    print((SCRATCH / "log").read_text(), end="")
    files, disk_mib = left_files()
    met = judge("time, as a share of perf's", times[ours] / times[peer], MAX_TIME_RATIO, ".2f")
    met &= judge(f"files, which take {disk_mib:.0f} MiB", files, MAX_FILES, "d")

    empty_scratch()
    command = [str(word) for word in node(10 * FUNCTIONS)]
    status, (_, peak_mib) = meter.run_with_agent(["perf"], command, cwd=SCRATCH)
    if status or "jitted-" not in check("perf", "report", "-q", "--sort", "dso", "-i",
                                        SCRATCH / "perf.data"):
        sys.exit("the large run failed, or has no names")
    met &= judge(f"the agent's peak MiB for {10 * FUNCTIONS:,} functions", peak_mib, MAX_MIB, ".0f")
    empty_scratch()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
