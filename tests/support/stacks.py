"""A program that ends and forks in every way, and says in its comments how often its lines run."""
import re

from .output import tracefile
from .tools import PROGRAMS, run

SOURCE = PROGRAMS / "kernel/stacks.c"
LIBRARY = PROGRAMS / "kernel/stacks_library.c"
LIVE = PROGRAMS / "kernel/live.c"
WAYS = """killed exits faults calls_kernel_itself exits_beside_thread execs_beside_thread
    thread_leaves thread_aborts handles_on_other_stack faults_in_vdso has_large_array forks clones
    vforks spawns unloads_after_fork goes_deep""".split()
# For `sh -c`, with the program and the library as its arguments.
SCRIPT = f'for way in {" ".join(WAYS)}; do "$0" $way "$1"; done; :'


def build(shop, *flags, linked=False):
    return shop.build("-g", "-w", SOURCE, *flags, linked=linked)


def build_live(shop, linked):
    return shop.build("-g", "-w", LIVE, linked=linked)


def build_library(shop, linked):
    return shop.build("-g", "-shared", "-fPIC", LIBRARY, linked=linked, name="library.so")


def line_counts(shop, output):
    info = output.path.with_suffix(".info")
    run(shop.profkeep, "report", output.path, "--lcov", info)
    return tracefile(info)


def unverified(output):
    return [note for note in output.run["notes"] if note["cause"] == "unverified-lines"]


def check_marks(shop, output, *sources):
    counts = line_counts(shop, output)
    for source in sources:
        marks = [re.search(r"/\* ran (\d+)", text) for text in source.read_text().splitlines()]
        expected = {line: int(mark[1]) for line, mark in enumerate(marks, 1) if mark}
        assert {line: counts[str(source)][line] for line in expected} == expected


def check_every_way(shop, output):
    """Checks the output of SCRIPT."""
    assert unverified(output) == []
    check_marks(shop, output, SOURCE, LIBRARY)
