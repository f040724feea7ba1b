"""Writing and opening the HTML report of a large run, beside llvm-cov's. Exits 1 on a miss.

A page's time runs from the request until its scripts have started and the next frame is drawn.
"""
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import PROFKEEP, check
from support import compilers, large_run
from support.browser import Browser

ROUNDS = 5
MAX_SECONDS = 1


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def write_reports(folder):
    check(PROFKEEP, "report", folder / "out", "--profdata", folder / "all.profdata")
    commands = {
        "llvm-cov": [f"llvm-cov-{compilers.LLVM}", "show", "--format=html", "--show-branches=count",
                     f"--instr-profile={folder}/all.profdata", folder / "main", "--output-dir"],
        "profkeep": [PROFKEEP, "report", folder / "out", "--html"],
    }
    print(f"\nwriting the report; only profkeep's has the {large_run.LABELS:,} labels")
    for name, command in commands.items():
        took = seconds(check, *command, folder / name)
        size = sum(path.stat().st_size for path in (folder / name).rglob("*") if path.is_file())
        print(f"  {name:34} {took * 1000:9.1f} ms {size / 1e6:7.1f} MB", flush=True)


def compare(browser, title, pages):
    """Opens {name: (path, query)} in turns. Returns the highest median but the first's."""
    times = {name: [] for name in pages}
    for _ in range(ROUNDS):
        for name, page in pages.items():
            browser.open_blank()
            times[name].append(seconds(browser.open, *page))
    peer, *own = [statistics.median(values) for values in times.values()]
    print(f"\n{title}")
    for (name, values), median in zip(times.items(), [peer, *own]):
        print(f"  {name:34} {median * 1000:9.1f} ms {median / peer:7.2f}x"
              f"   ({min(values) * 1000:.1f} to {max(values) * 1000:.1f})", flush=True)
    return max(own)


def main(folder):
    large_run.make(folder, PROFKEEP)
    write_reports(folder)
    with Browser() as browser:
        slowest = compare(browser, f"opening {large_run.FILES:,} files (target {MAX_SECONDS} s)", {
            "llvm-cov": (folder / "llvm-cov/index.html", ""),
            "profkeep, as folders": (folder / "profkeep/index.html", ""),
            "profkeep, as a sorted list": (folder / "profkeep/index.html", "?view=list&sort=lines"),
        })
        compare(browser, "opening a source of 20,000 lines", {
            "llvm-cov": (folder / f"llvm-cov/coverage{folder}/long.h.html", ""),
            "profkeep": (folder / f"profkeep/source{folder}/long.h.gcov.html", ""),
        })
    return 0 if slowest < MAX_SECONDS else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(main(Path(directory).resolve()))
