"""Unlinked modules whose chunks BPF repeats or sums, and does not send."""
import pytest
from support import bulk
from support.backlog import WHILE_AGENT_IS_STOPPED, collect_with_backlog
from support.runs import UNLINKED
from support.tools import PROFKEEP, need, run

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


def test_changes_to_the_top_bits_of_two_words(shop, work):
    program = bulk.build(shop, "llvm", COUNTERS)
    bulk.check(shop.collect(UNLINKED, program, "bits", 0, options=["--raw"]), "llvm")


def test_fingerprints_go_with_their_process(shop, work):
    """Otherwise their table fills up, and a long run sends every chunk of every child."""
    script = """
        "$0" forks 2
        for id in $(awk '/^map_id/ { print $2 }' /proc/$PPID/fdinfo/*); do
            if $1 map show id $id | grep -q fingerprint; then $1 -j map dump id $id; fi
        done"""
    output = shop.collect(UNLINKED, "sh", "-c", script, bulk.build(shop, "llvm", COUNTERS),
                          need("bpftool"))
    assert set(output.result.stdout.split()) == {"[]"}


@pytest.mark.parametrize("toolchain, start, is_known", [
    ("llvm", "forks", True), ("llvm", "execs", False), ("llvm", "leaves", True),
    ("gcc", "forks", True)])
def test_a_burst_that_is_larger_than_the_backlog(shop, work, toolchain, start, is_known):
    stopped = [*AFTER_A_FIRST_RUN, shop.profkeep] if is_known else WHILE_AGENT_IS_STOPPED
    program = bulk.build(shop, toolchain, COUNTERS * (1 if is_known else 4))
    output = collect_with_backlog(shop, SMALL_BACKLOG_BYTES * (1 if is_known else 4), *stopped,
                                  program, start, 24, options=["--raw", "--ring-size", "64K"])
    assert output.run["complete"], output.result.stderr
    assert "unattributed-counts" in output.causes("notes")
    assert "lack some counts of" in run(PROFKEEP, "who", "out", "pad", status=None).stderr
    bulk.check(output, toolchain)


def test_a_burst_of_a_file_with_two_large_modules(shop, work):
    program = bulk.build_with_both(shop, COUNTERS * 2)
    output = collect_with_backlog(shop, SMALL_BACKLOG_BYTES * 4, *WHILE_AGENT_IS_STOPPED, program,
                                  "execs", 12, options=["--raw", "--ring-size", "64K"])
    assert output.run["complete"], output.result.stderr
    assert "unattributed-counts" in output.causes("notes")
    bulk.check(output, "gcc")
    [profile] = output.profiles
    is_exact = (13).to_bytes(64, "little") * (COUNTERS * 2 // 8) in profile.read_bytes()
    assert is_exact


def test_a_burst_in_mounts_of_its_own(shop, work):
    program = bulk.build(shop, "gcc", COUNTERS)
    script = """
        "$0" forks 0; "$1" snapshot out; kill -STOP $PPID
        unshare -m "$0" forks 8; kill -CONT $PPID"""
    output = collect_with_backlog(shop, SMALL_BACKLOG_BYTES, "sh", "-c", script, program,
                                  shop.profkeep, options=["--raw", "--ring-size", "64K"])
    assert output.run["complete"], output.result.stderr
    assert "unattributed-counts" in output.causes("notes")
    bulk.check(output, "gcc")


def test_a_sum_for_different_files_is_a_loss(shop, work):
    program = bulk.build(shop, "gcc", COUNTERS)
    script = """
        "$0" forks 0; "$1" snapshot out; kill -STOP $PPID
        "$0" forks 8; GCOV_PREFIX=$PWD/elsewhere "$0" forks 0; kill -CONT $PPID"""
    output = collect_with_backlog(shop, SMALL_BACKLOG_BYTES, "sh", "-c", script, program,
                                  shop.profkeep, options=["--ring-size", "64K"])
    assert output.causes() == {"ring-full"} and "files elsewhere" in output.result.stderr
