"""Unlinked modules with very many counters, in many processes."""
import re
import tempfile

import pytest
from support import bulk
from support.cgroups import memory_cgroup
from support.runs import UNLINKED, Output
from support.stress import IS_FULL, SEED
from support.tools import BUILD, run

COUNTER_BYTES = 100_000_000


@pytest.mark.parametrize("toolchain, start", [
    ("llvm", "forks"), *([("llvm", "execs"), ("gcc", "forks")] if IS_FULL else [])])
def test_deaths_at_once_with_100_mb_each(shop, work, toolchain, start):
    """Even the short run has more than the backlog holds. The agent never learns the layout."""
    script = """kill -STOP $PPID; "$0" $2 $3; kill -CONT $PPID
        "$1" snapshot out && grep VmHWM /proc/$PPID/status"""
    output = shop.collect(UNLINKED, "sh", "-c", script,
                          bulk.build(shop, toolchain, COUNTER_BYTES // 8), shop.profkeep, start,
                          64 if IS_FULL else 11, options=["--raw"])
    bulk.check(output, toolchain)
    if toolchain == "llvm":
        peak_bytes = int(re.search(r"\d+", output.result.stdout)[0]) << 10
        assert peak_bytes < (64 << 20) + 2 * COUNTER_BYTES


@pytest.mark.parametrize("toolchain", bulk.TOOLCHAINS)
def test_random_families(shop, work, toolchain):
    first = SEED * 1000
    output = shop.collect(UNLINKED, "sh", "-c", 'seq $1 $2 | xargs -P2 -n1 sh -c "$3" "$0"',
                          bulk.build(shop, toolchain, 100_000), first,
                          first + (200 if IS_FULL else 6), '"$0" family $1; true',
                          options=["--raw"])
    bulk.check(output, toolchain)


def test_a_cgroup_that_the_page_cache_has_filled(shop, work):
    """Each process has 10 MB to send. Reading a file of holes from a disk fills the cache."""
    program = bulk.build(shop, "llvm", 1_250_000)
    script = """
        "$0" forks 0; "$1" snapshot out; kill -STOP $PPID
        for _ in 1 2 3 4 5 6; do cat "$2" >/dev/null; "$0" forks 0; done; kill -CONT $PPID"""
    with memory_cgroup(400 << 20) as cgroup, tempfile.NamedTemporaryFile(dir=BUILD) as holes:
        holes.truncate(500 << 20)
        result = run("sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh", *shop.command(
            UNLINKED, "run", "--raw", "--strict", "--ring-size", "1M", "-o", "out", "--", "sh",
            "-c", script, program, shop.profkeep, holes.name))
    bulk.check(Output("out", result), "llvm")
