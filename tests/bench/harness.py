"""What the benchmarks share: the many-functions workload, and timing set-ups against each other."""
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("PROFKEEP_BUILD", HERE.parents[1] / "build"))
PROFKEEP = BUILD / "profkeep"
CACHE = BUILD / "bench"
SCRATCH = CACHE / "scratch"
ROUNDS = int(os.environ.get("ROUNDS", 9))
FUNCTIONS_PER_FILE = 2000


def check(*command):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def need_root():
    if os.geteuid() != 0:
        sys.exit("the benchmarks need root, for BPF")
    os.environ.pop("SUDO_UID", None)


def write_sources(folder, count):
    """Each function has five branches, and so six counters."""
    folder.mkdir(parents=True, exist_ok=True)
    branches = "".join(f"if (x & {1 << bit}) sink += {bit + 1}; " for bit in range(5))
    texts = {"table.c": "".join(f"int f{i}(int);\n" for i in range(count))
             + f"const int function_count = {count};\nint (*const functions[])(int) = {{"
             + "".join(f"f{i},\n" for i in range(count)) + "};\n"}
    for first in range(0, count, FUNCTIONS_PER_FILE):
        texts[f"part{first}.c"] = "static volatile int sink;\n" + "".join(
            f"int f{i}(int x) {{ {branches}return x; }}\n"
            for i in range(first, first + FUNCTIONS_PER_FILE))
    for name, text in texts.items():
        if not (folder / name).exists():
            (folder / name).write_text(text)
    return [folder / name for name in texts]


def workload(name, compiler, link=(), functions=20_000):
    """Builds workload.c. `compiler` is the command with its flags; its objects are kept."""
    folder = CACHE / f"{functions}-{'_'.join(compiler).replace('/', '')}"
    sources = [*write_sources(CACHE / f"sources{functions}", functions), HERE / "workload.c"]
    folder.mkdir(exist_ok=True)

    def compile_one(source):
        target = folder / f"{source.stem}.o"
        if not target.exists() or target.stat().st_mtime < source.stat().st_mtime:
            check(*compiler, "-c", source, "-o", target)
        return target

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        check(*compiler, *pool.map(compile_one, sources), *link, "-o", folder / name)
    return folder / name


def flags(*options):
    return check(PROFKEEP, "flags", *options).split()


def repeat(count, program):
    """The command that runs `program` that many times, two at a time."""
    driver = CACHE / "repeat"
    if not driver.exists():
        check("cc", "-O2", "-D_GNU_SOURCE", HERE / "repeat.c", "-o", driver)
    return [driver, count, program]


def collected(*command, options=()):
    return [PROFKEEP, "run", "--quiet", "--strict", *options, "--", *command]


def measure(command, env=None, self_timed=False):
    """Seconds, in an empty directory. A `self_timed` command prints its own."""
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    start = time.perf_counter()
    result = subprocess.run([str(word) for word in command], cwd=SCRATCH, check=True,
                            env={**os.environ, **(env or {})}, stdout=subprocess.PIPE)
    return float(result.stdout) if self_timed else time.perf_counter() - start


def compare(title, setups, rounds=ROUNDS, self_timed=False):
    """Times {name: command or (command, env)} in turns. Prints and returns the medians.

    The first set-up is the one that the others are divided by.
    """
    times = {name: [] for name in setups}
    for _ in range(rounds):
        for name, setup in setups.items():
            command, env = setup if isinstance(setup, tuple) else (setup, None)
            times[name].append(measure(command, env, self_timed))
    medians = {name: statistics.median(values) for name, values in times.items()}
    base = next(iter(medians.values()))
    print(f"\n{title}")
    for name, median in medians.items():
        print(f"  {name:34} {median * 1000:9.1f} ms {median / base:7.2f}x"
              f"   ({min(times[name]) * 1000:.1f} to {max(times[name]) * 1000:.1f})", flush=True)
    return medians
