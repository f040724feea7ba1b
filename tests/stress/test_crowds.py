"""Very many processes."""
import re
from pathlib import Path

import pytest
from support.runs import ROUTES, TREE, Output, name_of
from support.stress import IS_FULL, SEED
from support.tools import PROFKEEP, run

every_route = pytest.mark.parametrize("route", ROUTES, ids=name_of)


@every_route
def test_a_storm_of_forks_execs_and_kills(shop, work, route):
    """Half of the processes come in gusts, after each of which the agent catches up.

    Only the gusts show whether the agent keeps memory for processes that it has dealt with. In the
    unbroken half, its memory depends on how far the scheduler lets it fall behind.
    """
    gusts = 100 if IS_FULL else 11
    total = 2 * 500 * gusts
    script = """
        set -e
        for gust in $(seq $2); do
            "$0" gust$gust 500 $(($4 + gust)) >>hits
            "$1" snapshot out
            grep VmHWM /proc/$PPID/status
        done
        "$0" unbroken $(($3 / 2)) $4 >>hits"""
    output = shop.collect(route, "sh", "-c", script,
                          shop.build(TREE / "storm.c", "-O1", linked=route.linked), shop.profkeep,
                          gusts, total, SEED, complete=True if route.root else None)
    # Without BPF, a program that is killed in the loader looks like one that ran in a sandbox.
    assert output.causes() <= {"unlinked"}
    early_kib, *_, late_kib = map(int, re.findall(r"\d+", output.result.stdout))
    assert output.hits() == sum(map(int, Path("hits").read_text().split()))
    assert late_kib < early_kib + 4096
    if route.root:
        assert len(output.processes) == output.run["processes"] > total
        assert output.run["killed"] > total / 10


@every_route
def test_thousands_alive_under_a_small_descriptor_limit(shop, work, route):
    count = 5000 if IS_FULL else 1500
    program = shop.build(TREE / "worker.c", linked=route.linked)
    snapshot = f"{shop.profkeep} snapshot out && mkdir live && cp out/*.json out/*.profraw live"
    run("prlimit", "--nofile=1024:1024", *shop.command(
        route, "run", "--strict", "-o", "out", "--", program, "crowd", count, snapshot))
    for directory in "live", "out":
        assert Output(directory).hits() == count
    assert not Output("out").counting_notes


@every_route
def test_pid_reuse(shop, work, route):
    """Every test runs as pid 300 of a pid namespace that holds the agent too."""
    count = 1000 if IS_FULL else 100
    program = shop.build(TREE / "worker.c", linked=route.linked)
    options = [] if route.root else ["--no-bpf"]
    script = """for i in $(seq $1); do
        echo 299 >/proc/sys/kernel/ns_last_pid; PROFKEEP_LABEL=t$i "$0" count_and_die $i
    done 2>/dev/null; :"""
    run("unshare", "-pf", "--mount-proc", *shop.command(ROUTES[0], "run", "--strict", *options),
        "-o", "out", "--", "sh", "-c", script, program, count)
    output = Output("out")
    assert output.hits() == count * (count + 1) // 2
    tests = [process for process in output.processes if process["pid"] == 300]
    assert sorted((process["label"], process["command"][2]) for process in tests) == sorted(
        (f"t{i}", str(i)) for i in range(1, count + 1))
    run(PROFKEEP, "report", "out", "--label", "t77", "--lcov", "one.info")
    assert re.search(r"^FNDA:77,.*\bhit$", Path("one.info").read_text(), re.M)
