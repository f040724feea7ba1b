"""The time and memory of `merge` at 10, 100 and 1,000 shards, beside `report` and LLVM's tool."""
import shutil
import sys

from harness import CACHE, PROFKEEP, check, collected
from shapes import MANY_OBJECTS, SHORT
from support import compilers

COUNTS = 10, 100, 1000


def make_shards(shape):
    """Directories of links to the files of one run. So all reads come from the page cache."""
    folder = CACHE / f"shards-{shape.name}"
    shutil.rmtree(folder, ignore_errors=True)
    check(*collected("env", f"GCOV_PREFIX={folder}/prefix", "PROFKEEP_LABEL=test",
                     shape.build("linked"), shape.calls, 0, 1,
                     options=["--no-bpf", "-o", folder / "run"]))
    shards = [folder / str(number) for number in range(max(COUNTS))]
    for shard in shards:
        shard.mkdir()
        for path in (folder / "run").iterdir():
            (shard / path.name).symlink_to(path)
    return shards


def measure(*command):
    """Seconds and MiB."""
    figures = CACHE / "figures"
    check("time", "-f", "%e %M", "-o", figures, "sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command)
    seconds, kib = figures.read_text().split()
    return float(seconds), int(kib) / 1024


def benchmark(shape):
    shards = make_shards(shape)
    print(f"\n{shape.name}, by {shape.compiler[0]}")
    for count in COUNTS:
        setups = {"merge": [PROFKEEP, "merge", "-o", CACHE / "merged", *shards[:count]],
                  "report": [PROFKEEP, "report", *shards[:count]]}
        profiles = [path for shard in shards[:count] for path in shard.glob("*.profraw")]
        if profiles:
            setups["llvm-profdata"] = [f"llvm-profdata-{compilers.NEW_LLVM}", "merge", "-o",
                                       CACHE / "merged.profdata", *profiles]
        results = {name: measure(*command) for name, command in setups.items()}
        for name, (seconds, mib) in results.items():
            print(f"  {count:5,} shards  {name:14} {seconds:6.2f} s "
                  f"{seconds / results['merge'][0]:6.2f}x {mib:7.1f} MiB", flush=True)


if __name__ == "__main__":
    for chosen in SHORT, MANY_OBJECTS:
        if chosen.name in sys.argv[1:] or not sys.argv[1:]:
            benchmark(chosen)
