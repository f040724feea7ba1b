"""Both routes on Debian's kernels. The guests collect, and this machine's LLVM and gcov judge."""
import functools
import os
import re
from collections import namedtuple

import pytest
from scenarios.excuses import excuses_of
from scenarios.verdict import FAILURES, judge
from support import gcov, stacks
from support.runs import Output
from support.tools import run

from .guest import Guest
from .machines import MACHINES
from .scripts import (BATCHES, CASES, CROWD_LENGTHS, CROWD_WIDTH, GCC_CASES, ROUTES, Scripts,
                      batch_of)

pytestmark = pytest.mark.timeout(2400)
Job = namedtuple("Job", "folder status log")
each_route = pytest.mark.parametrize("route", ROUTES)


def seed_of(boot):
    """Each guest gets other scenarios."""
    return f"{os.environ.get('SEED', 1)} {boot}"


def job_of(item):
    """The name of the method that makes a test's script, and its arguments."""
    parameters = item.callspec.params
    return (item.originalname.removeprefix("test_"),
            *(str(parameters[name]) for name in ("route", "number") if name in parameters))


@functools.cache
def prepare_guest(session, shop, boot):
    """It gets the jobs of all the tests that were selected."""
    folder = shop.common_dir / boot
    folder.mkdir()
    scripts = Scripts(shop, folder, seed_of(boot))
    wanted = {job_of(item) for item in session.items if item.callspec.params["boot"] == boot}
    jobs = {"-".join(job): getattr(scripts, job[0])(*job[1:]) for job in sorted(wanted)}
    return Guest(folder, MACHINES[boot], scripts.files, scripts.commands, jobs)


@pytest.fixture
def guest(request, shop, boot):
    return prepare_guest(request.session, shop, boot)


@pytest.fixture
def job(request, guest):
    folder = guest.result("-".join(job_of(request.node)))
    log = (folder / "log").read_text(errors="replace")
    print(log, guest.console.read_text(errors="replace"))
    assert not re.search("BUG:|Call [Tt]race:", (folder.parent / "dmesg").read_text())
    return Job(folder, int((folder / "status").read_text()), log)


def whole_output(job, route, status=0):
    output = Output(job.folder / "out")
    assert (job.status, output.run["complete"], output.run["mode"]) == (status, True, "bpf")
    assert {way for module in output.run["modules"] for way in module["routes"]} == {ROUTES[route]}
    return output


def test_doctor(job, boot):
    assert job.status == 0
    assert f"on Linux {MACHINES[boot].series}." in job.log
    assert "ok   the hooks for unlinked programs" in job.log
    assert "ok   hooks that cannot be preempted" in job.log
    assert ("through perf" in job.log) == MACHINES[boot].series.startswith("7")


@pytest.mark.parametrize("name", CASES)
@each_route
def test_case(job, route, name):
    calls = whole_output(job, route).calls()
    assert int((job.folder / f"{name}.status").read_text()) == CASES[name].status
    assert calls[f"hit_{name}"] + calls["library_hit"] * (name == "unloads") == CASES[name].count


@pytest.mark.parametrize("name", GCC_CASES)
@each_route
def test_gcc(job, route, name):
    whole_output(job, route)
    assert int((job.folder / f"{name}.status").read_text()) == CASES[name].status
    files = list(job.folder.glob(f"{name}[.-]*gcda"))
    assert sum(gcov.calls(*files, function=function)
               for function in ("hit", "library_hit")) == CASES[name].count


@each_route
def test_stacks(job, route, shop):
    stacks.check_every_way(shop, whole_output(job, route))


@each_route
def test_live(job, route, shop):
    whole_output(job, route)
    snapshot = Output(job.folder / "copy")
    assert stacks.unverified(snapshot) == []
    stacks.check_marks(shop, snapshot, stacks.LIVE)


def test_merge(job):
    """The stock runtime adds its file into the counters, which must not be counted again."""
    assert whole_output(job, "unlinked").hits() == 420
    assert len(list(job.folder.glob("stock-*.profraw"))) == 1


@each_route
def test_attach(job, route):
    """A program that started with no agent has not shared its counters, even if it is linked."""
    assert whole_output(job, "unlinked").hits() == 111


@each_route
def test_swap(job, route):
    mapping = "memfd:" if route == "linked" else "/program"
    swapped_kib = re.findall(rf"^\S+ rw-. .*{mapping}.*\n(?:.*\n)*?Swap: +(\d+)",
                             (job.folder / "smaps").read_text(), re.M)
    assert sum(map(int, swapped_kib)) > 0
    output = Output(job.folder / "out")
    if route == "linked" or output.run["complete"]:
        assert whole_output(job, route, 137).hits() == 100
    else:
        assert output.causes() == {"unreadable-page"}


def test_cgroup(job):
    """A process that moves in brings the counts that it has already."""
    assert whole_output(job, "unlinked").hits() == 110


@each_route
def test_crowd(job, route):
    """Many processes on few CPUs, beside unrelated ones: no hook may be skipped."""
    output = whole_output(job, route)
    rounds = CROWD_WIDTH * CROWD_LENGTHS[route]
    assert output.hits() == 220 * rounds
    assert len(output.processes) > 3 * rounds


def test_backlog(job):
    """A tiny ring, and an agent that is stopped until the program has been removed."""
    assert whole_output(job, "unlinked").hits() == 100


@pytest.mark.parametrize("number", range(len(BATCHES)))
def test_scenarios(job, guest, boot, number):
    folder = guest.folder / f"batch{number}"
    run("tar", "-x", "-f", job.folder / "batch.tar", "-C", folder)
    batch = batch_of(seed_of(boot), *BATCHES[number])
    verdict = judge(batch, folder)
    print(verdict.outcome, f"with {len(verdict.mistakes)} counts off:", *verdict.losses)
    assert verdict.outcome not in FAILURES, f"{verdict}\n{' + '.join(map(str, batch))}"
    # A loss in one scenario excuses no other. A function's name ends with its scenario's number.
    for slot, scenario in enumerate(batch):
        if not excuses_of([scenario]) & verdict.causes:
            assert not [text for text in verdict.mistakes if f"_{slot:02} is " in text], scenario


def test_without_hooks(job):
    """Linked programs work, and the advice for the others is not to change what cannot help."""
    output = Output(job.folder / "out")
    assert (job.status, output.run["complete"], output.hits()) == (0, True, 220)
    assert output.run["mode"] in ("no-bpf", "bpf-tree-only")
    assert Output(job.folder / "unlinked").causes() == {"unlinked"}
    reason = "before Linux 6.1" if output.run["mode"] == "no-bpf" else "fentry"
    for name in "doctor", "message":
        text = (job.folder / name).read_text()
        print(text)
        assert reason in text and "profkeep flags" in text


def test_jit(job):
    """The uprobe on gdb's hook, which is attached in another way on Linux 6.1."""
    assert job.status == 0
    assert re.search(r"% +\[\.\] leaf\b", (job.folder / "report").read_text(), re.M)
