"""profkeep's own bad days: it is killed or stopped, or the disk is full."""
import os
import select
import signal
import subprocess

import pytest
from support.runs import ORDINARY, ROUTES, TREE, Output, ask, name_of
from support.tools import PROFKEEP, need, need_root, run

every_route = pytest.mark.parametrize("route", ROUTES, ids=name_of)


def worker(shop, route):
    return shop.build(TREE / "worker.c", linked=route.linked)


def agent_of(job, count):
    return int(ask(job, count).split()[1])


@every_route
def test_sigkill_to_the_whole_job(shop, work, route):
    with shop.start(route, worker(shop, route), "serve") as job:
        agent = os.pidfd_open(agent_of(job, 9))
        os.killpg(job.pid, signal.SIGKILL)
        select.select([agent], [], [])
    output = Output("out")
    assert (output.run["complete"], output.run["status"], output.hits()) == (True, 137, 9)
    suffixes = sorted(path.suffix for path in output.path.iterdir()
                      if path.suffix != ".adjustments")
    assert suffixes == [".json", ".json", ".jsonl", ".lines", ".profraw"]


def test_a_killed_agent_leaves_its_last_periodic_write(shop, work):
    with shop.start(ROUTES[0], worker(shop, ROUTES[0]), "serve", stderr=subprocess.PIPE) as job:
        agent = agent_of(job, 9)
        while not Output("out").run["modules"]:
            run(need("inotifywait"), "-t", "2", "-e", "moved_to", "out", status=None)
        os.kill(agent, signal.SIGKILL)
        assert ask(job, "fork 1")
        job.stdin.close()
        assert job.wait() == 125 and "the agent died" in job.stderr.read()
    output = Output("out")
    assert (output.run["complete"], output.run["finished"], output.hits()) == (False, False, 9)
    assert output.run["updated_ns"] - output.run["started_ns"] < 10 ** 10
    assert "did not finish" in run(PROFKEEP, "snapshot", "out", status=125).stderr
    assert shop.collect(ROUTES[0], "true", options=["--append"],
                        complete=False).causes() == {"earlier-run-unfinished"}


@every_route
def test_a_stopped_agent_holds_nothing_up(shop, work, route):
    """More processes than the socket's backlog. Those past it count in their parent's region."""
    script = '"$0" count 0; "$1" snapshot out; kill -STOP $PPID; "$0" serve; kill -CONT $PPID'
    output = shop.collect(route, "sh", "-c", script, worker(shop, route), shop.profkeep,
                          input="fork 1\n" * 600, complete=None)
    assert output.hits() == 600
    assert output.causes() <= ({"shared-with-child"} if route.linked else set())


@pytest.fixture
def small_disk(work):
    need_root()
    (work / "disk").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=256k", "profkeep-test", "disk")
    yield work / "disk"
    run("umount", work / "disk")


FILL = ["sh", "-c", "cat /dev/zero >disk/filler 2>/dev/null; :"]


@pytest.mark.parametrize("spoil, message", [(FILL, "No space left"),
                                            (["mount", "-o", "remount,ro", "disk"], "Read-only")])
def test_a_bad_disk_leaves_the_earlier_run(shop, small_disk, spoil, message):
    program = worker(shop, ORDINARY)
    shop.collect(ORDINARY, program, "count", 3, out="disk/out")
    run(*spoil)
    output = shop.collect(ORDINARY, program, "count", 50, out="disk/out", status=125)
    assert message in output.result.stderr
    run("cp", "-r", "disk/out", "copy")
    assert Output("copy").hits() == 3


def test_a_disk_that_fills_during_the_run(shop, small_disk):
    with shop.start(ORDINARY, worker(shop, ORDINARY), "serve", out="disk/out",
                    stderr=subprocess.PIPE) as job:
        ask(job, "3")
        run(PROFKEEP, "snapshot", "disk/out")
        run(*FILL)
        assert "No space left" in run(PROFKEEP, "snapshot", "disk/out", status=125).stderr
        assert ask(job, "fork 50")
        job.stdin.close()
        assert job.wait() == 125 and "No space left" in job.stderr.read()
    run("cp", "-r", "disk/out", "copy")
    assert (Output("copy").run["complete"], Output("copy").hits()) == (False, 3)
