"""`profkeep run` inside `profkeep run`."""
import json
import os
import re
from pathlib import Path

import pytest
from support.runs import LINKED, ORDINARY, TREE, UNLINKED, Output, ask
from support.tools import PROFKEEP, need, run


@pytest.fixture(scope="module")
def gcc_worker(shop):
    program = shop.common_dir / "nested-gcc" / "worker"
    program.parent.mkdir(exist_ok=True)
    run(need("gcc"), "-D_GNU_SOURCE", "--coverage", TREE / "worker.c", "-o", program,
        *shop.flags("--gcc"))
    return program


@pytest.fixture
def gcc(gcc_worker, work, monkeypatch):
    """The program, with its .gcda file sent to the test's own directory."""
    monkeypatch.setenv("GCOV_PREFIX", str(work))
    monkeypatch.setenv("GCOV_PREFIX_STRIP", "99")
    (work / "worker.gcno").symlink_to(gcc_worker.with_suffix(".gcno"))
    return gcc_worker


def hits_in_place():
    report = json.loads(run(need("gcov"), "--json-format", "--stdout", "worker.gcda").stdout)
    return sum(function["execution_count"] for file in report["files"]
               for function in file["functions"] if function["name"] == "hit")


def hits(directory):
    text = run(PROFKEEP, "report", directory, "--lcov", "-").stdout
    return sum(map(int, re.findall(r"^FNDA:(\d+),(?:.*[:;])?hit$", text, re.M)))


def inner(shop, directory, *options):
    return [shop.profkeep, "run", "-o", directory, *options, "--"]


@pytest.mark.parametrize("route, between, options", [
    (LINKED, [], []), (LINKED, [], ["--no-bpf"]), (LINKED, [], ["--user", "nobody"]),
    (ORDINARY, [], []), (ORDINARY, ["env", "-u", "PROFKEEP_AGENT"], []),
    (ORDINARY, ["unshare", "-Urn"], []), (ORDINARY, ["unshare", "-Urpf", "--mount-proc"], [])],
    ids=["bpf", "no-bpf-inside", "user-inside", "no-bpf", "no-variable", "network", "pids"])
def test_both_runs_are_exact(shop, gcc, route, between, options):
    clang = shop.build(TREE / "worker.c", linked=True)
    output = shop.collect(route, *between, *inner(shop, "inner", "--strict", *options), "sh", "-c",
                          '"$0" count_and_die 100; "$0" crowd 3; "$1" count_and_die 20; '
                          '"$1" crowd 4', clang, gcc)
    assert (hits("out"), hits("inner"), hits_in_place()) == (127, 127, 24)
    assert not output.counting_notes


def test_three_deep_with_programs_and_labels_at_each_depth(shop, gcc):
    script = '$0 label "$2" -- "$1" count_and_die "$2"; shift 2; "$@"'

    def step(count):
        return ["sh", "-c", script, shop.profkeep, gcc, count]

    output = shop.collect(LINKED, *step(100), *inner(shop, "middle", "--strict"), *step(20),
                          *inner(shop, "inner", "--strict"), *step(3), "true",
                          options=["--no-bpf"])
    assert (hits("out"), hits("middle"), hits("inner"), hits_in_place()) == (123, 23, 3, 123)
    assert run(PROFKEEP, "who", "out", "count_and_die").stdout.split() == ["100", "20", "3"]
    assert [str(gcc), "count_and_die", "3"] in [process["command"] for process in output.processes]


def test_the_outer_run_delivers_for_an_inner_one_that_is_killed(shop, gcc):
    with shop.start(ORDINARY, *inner(shop, "inner"), gcc, "serve") as job:
        inner_agent = int(ask(job, "5").split()[1])
        run(PROFKEEP, "mark", "inner", "x")  # by its answer, it has passed the region on
        os.kill(inner_agent, 9)
        run(PROFKEEP, "mark", "out", "x")
        ask(job, "2")
        ask(job, "die")
        job.wait()
    assert (hits("out"), hits_in_place()) == (7, 7)
    assert "inner-run" in Output("out").causes()


def test_a_stopped_outer_agent_costs_the_inner_run_nothing(shop, gcc):
    output = shop.collect(ORDINARY, "sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh",
                          *inner(shop, "inner", "--strict"), gcc, "crowd", 330, complete=False)
    assert (hits("inner"), hits_in_place()) == (330, 330)
    assert "inner-run" in output.causes()


def test_a_program_that_outlives_the_inner_run(shop, gcc):
    with shop.start(ORDINARY, "sh", "-c", '"$@"; echo ended', "sh",
                    *inner(shop, "inner", "--linger", "0"), gcc, "daemonize") as job:
        assert job.stdout.readline() == "ended\n"
        ask(job, "10")
        job.stdin.close()
        job.wait()
    assert (hits("out"), hits("inner"), hits_in_place()) == (17, 7, 7)
    assert Output("out").causes() == {"inner-gcda"}


@pytest.mark.parametrize("route", [UNLINKED, ORDINARY], ids=["bpf", "no-bpf"])
def test_an_inner_run_without_bpf_keeps_what_unlinked_programs_write(shop, work, route):
    output = shop.collect(route, *inner(shop, "inner", "--no-bpf"), "sh", "-c", '"$0" count 5',
                          shop.build(TREE / "worker.c"), complete=route.root)
    assert (Output("inner").causes(), Output("inner").hits()) == ({"unlinked"}, 5)
    assert output.hits() == 5 if route.root else output.causes() == {"unlinked"}
    assert not Path("default.profraw").exists()


def test_a_program_that_is_sent_past_the_inner_agent(shop, work):
    script = 'OUTER=$PROFKEEP_AGENT "$@" sh -c \'PROFKEEP_AGENT=$OUTER "$0" count 4\' "$0"'
    output = shop.collect(ORDINARY, "sh", "-c", script, shop.build(TREE / "worker.c", linked=True),
                          *inner(shop, "inner"))
    assert (output.hits(), Output("inner").run["complete"]) == (4, False)
