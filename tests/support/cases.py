"""The 23 scenarios of programs/tree/cases.c."""
from collections import namedtuple

from support.tools import PROGRAMS

SOURCE = PROGRAMS / "tree" / "cases.c"
LIBRARY_SOURCE = PROGRAMS / "tree" / "library.c"
HEAVY_CALLS = 20_000_000

# `count` is of hit() and library_hit() together. `build` is what else the program needs:
# "large" is 2 million counters, and "atomic" is -fprofile-update=atomic.
Case = namedtuple("Case", "name count status build", defaults=(0, "plain"))

CASES = [
    Case("returns", 100),
    Case("quick_exit_call", 100),
    Case("aborts", 100, 134),
    Case("segfaults", 100, 139),
    Case("terminated", 100, 143),
    Case("killed", 100, 137),
    Case("execs_other", 100),
    Case("execs_itself", 110),
    Case("forks", 120),
    Case("clones", 120),
    Case("vforks", 120),
    Case("spawns", 120),
    Case("ten_fresh_children", 200),
    Case("four_busy_children", 4 * HEAVY_CALLS),
    Case("pdeathsig_idle", 110, build="large"),
    Case("pdeathsig_exiting", 110, build="large"),
    Case("daemonizes", 110),
    Case("drops_privileges", 100),
    Case("changes_root", 100),
    Case("execs_without_environment", 110),
    Case("unloads", 110, 137),  # takes the library's path
    Case("main_thread_exits", 110),
    Case("four_threads", 4 * HEAVY_CALLS, build="atomic"),
]


def with_heavy_calls(calls):
    """The cases, for a program that is built with -DHEAVY_CALLS=`calls`."""
    return [case._replace(count=4 * calls) if case.count == 4 * HEAVY_CALLS else case
            for case in CASES]
