"""Unlinked modules whose chunks BPF repeats or sums, and does not send."""
import pytest
from support import bulk
from support.backlog import WHILE_AGENT_IS_STOPPED, collect_with_backlog
from support.runs import UNLINKED
from support.tools import PROFKEEP, run

COUNTERS = 150_000
# Stopping the agent after a first run leaves BPF with the program's layout.
AFTER_A_FIRST_RUN = ["sh", "-c", '"$1" forks 0; "$0" snapshot out; kill -STOP $PPID; "$@"; '
                     'kill -CONT $PPID']
SMALL_BACKLOG_BYTES = 16 << 20


@pytest.mark.parametrize("toolchain", bulk.TOOLCHAINS)
def test_families_that_change_a_few_pages(shop, work, toolchain):
    program = bulk.build(shop, toolchain, COUNTERS)
    output = shop.collect(UNLINKED, "sh", "-c", 'for n in 2 3; do "$0" family $n; done; true',
                          program, options=["--raw"])
    assert output.run["processes"] > 20
    assert "unattributed-counts" not in output.causes("notes")
    bulk.check(output, toolchain)


@pytest.mark.parametrize("toolchain, start, is_known", [
    ("llvm", "forks", True), ("llvm", "execs", False), ("gcc", "forks", True)])
def test_a_burst_that_is_larger_than_the_backlog(shop, work, toolchain, start, is_known):
    stopped = [*AFTER_A_FIRST_RUN, shop.profkeep] if is_known else WHILE_AGENT_IS_STOPPED
    program = bulk.build(shop, toolchain, COUNTERS * (1 if is_known else 4))
    output = collect_with_backlog(shop, SMALL_BACKLOG_BYTES * (1 if is_known else 4), *stopped,
                                  program, start, 24, options=["--raw", "--ring-size", "64K"])
    assert output.run["complete"], output.result.stderr
    assert "unattributed-counts" in output.causes("notes")
    assert "lack some counts of" in run(PROFKEEP, "who", "out", "pad", status=None).stderr
    bulk.check(output, toolchain)


def test_a_sum_for_different_files_is_a_loss(shop, work):
    program = bulk.build(shop, "gcc", COUNTERS)
    script = """
        "$0" forks 0; "$1" snapshot out; kill -STOP $PPID
        "$0" forks 8; GCOV_PREFIX=$PWD/elsewhere "$0" forks 0; kill -CONT $PPID"""
    output = collect_with_backlog(shop, SMALL_BACKLOG_BYTES, "sh", "-c", script, program,
                                  shop.profkeep, options=["--ring-size", "64K"])
    assert output.causes() == {"ring-full"} and "files elsewhere" in output.result.stderr
