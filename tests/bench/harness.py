"""What the benchmarks share: their folders, and timing set-ups against each other."""
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("PROFKEEP_BUILD", HERE.parents[1] / "build"))
PROFKEEP = BUILD / "profkeep"
CACHE = BUILD / "bench"
SCRATCH = CACHE / "scratch"


def check(*command):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def need_root():
    if os.geteuid() != 0:
        sys.exit("the benchmarks need root, for BPF")
    os.environ.pop("SUDO_UID", None)


def flags(*options):
    return check(PROFKEEP, "flags", *options).split()


def repeat(count, *command):
    """The command that runs `command` that many times, two at a time, with the run's number."""
    driver = CACHE / "repeat"
    check("cc", "-O2", "-D_GNU_SOURCE", HERE / "repeat.c", "-o", driver)
    return [driver, count, *command]


def collected(*command, options=()):
    return [PROFKEEP, "run", "--quiet", "--strict", *options, "--", *command]


def empty_scratch():
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)


def measure(command):
    """Seconds, in an empty directory."""
    empty_scratch()
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], cwd=SCRATCH, check=True)
    return time.perf_counter() - start


def compare(title, setups, rounds):
    """Times {name: command} in turns. Prints and returns the medians.

    The first set-up is the one that the others are divided by.
    """
    times = {name: [] for name in setups}
    for _ in range(rounds):
        for name, command in setups.items():
            times[name].append(measure(command))
    medians = {name: statistics.median(values) for name, values in times.items()}
    base = next(iter(medians.values()))
    print(f"\n{title}")
    for name, median in medians.items():
        print(f"  {name:34} {median * 1000:9.1f} ms {median / base:7.2f}x"
              f"   ({min(times[name]) * 1000:.1f} to {max(times[name]) * 1000:.1f})", flush=True)
    return medians
