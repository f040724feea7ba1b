"""Both routes on Debian's kernels. The guests collect, and this machine's LLVM and gcov judge."""
import re
from collections import namedtuple
from pathlib import Path

import pytest
from support import cases, gcov
from support.guest import SWAP_DEVICE, Guest
from support.runs import Output
from support.tools import BUILD, PROGRAMS, need, run

pytestmark = pytest.mark.timeout(1200)

HEAVY_CALLS = 100_000
ROUTES = {"linked": "region", "unlinked": "kernel"}
CASES = {case.name: case for case in cases.with_heavy_calls(HEAVY_CALLS)}
GCC_CASES = ["returns", "killed", "execs_itself", "forks", "vforks", "unloads"]
Boot = namedtuple("Boot", "kernel options")
BOOTS = {"6.1": Boot("6.1", ""), "6.12": Boot("6.12", ""),
         "preempt": Boot("6.12", "preempt=full")}

# Defines `count N`, which has the waiter make N calls, and leaves its pid in $waiter.
TALK = """mkfifo /tmp/$$.in /tmp/$$.out
    {start} < /tmp/$$.in > /tmp/$$.out &
    exec 3> /tmp/$$.in 4< /tmp/$$.out
    count() {{ echo $1 >&3; read waiter <&4; }}
"""


class Scripts:
    """A method for each kind of job, which builds what the job needs and returns its script."""

    def __init__(self, shop):
        self.shop = shop
        # glibc loads libgcc_s when a thread exits early.
        self.files = {shop.profkeep, "/lib/x86_64-linux-gnu/libgcc_s.so.1"}
        self.profkeep = shop.profkeep
        self.run = f"{shop.profkeep} run -o out --"

    def keep(self, path):
        self.files.add(path)
        return path

    def cases_program(self, route, build, *flags):
        extra = {"plain": [], "atomic": ["-fprofile-update=atomic"]}.get(build)
        return self.keep(self.shop.build(
            f"-DHEAVY_CALLS={HEAVY_CALLS}", cases.SOURCE, *flags,
            *([self.shop.padding(200_000)] if extra is None else extra), linked=route == "linked"))

    def in_one_run(self, programs, library):
        """Loading BPF is slow under emulation, so the cases share a run, each with its own file."""
        return f"{self.run} sh -c '" + "".join(
            f"{program} {name} {library}; echo $? > {name}.status\n"
            for name, program in programs.items()) + "'\n"

    def waiter(self, route):
        return self.keep(self.shop.build(PROGRAMS / "vm/waiter.c", linked=route == "linked"))

    def doctor(self):
        return f"{self.profkeep} doctor"

    def case(self, route):
        return self.in_one_run(
            {name: self.cases_program(route, case.build, f"-Dhit=hit_{name}")
             for name, case in CASES.items()},
            self.keep(self.shop.library(linked=route == "linked")))

    def gcc(self, route):
        folder = self.shop.common_dir / f"gcc-{route}"
        if not folder.exists():
            folder.mkdir()
            command = [need("gcc-12"), "-D_GNU_SOURCE", "--coverage",
                       *(gcov.link_flags() if route == "linked" else [])]
            for name in GCC_CASES:
                run(*command, cases.SOURCE, "-o", folder / name)
            run(*command, "-shared", "-fPIC", cases.LIBRARY_SOURCE, "-o", folder / "unloads.so")
            self.files.update(folder.iterdir())
        return self.in_one_run({name: folder / name for name in GCC_CASES},
                               folder / "unloads.so") + f"cp {folder}/*.gc?? ."

    def merge(self):
        return f"""{self.run} env LLVM_PROFILE_FILE=stock-%m.profraw sh -c \
            'for name in returns returns forks killed; do $0 $name; done; true' \
            {self.cases_program("unlinked", "plain")}"""

    def attach(self, route):
        return TALK.format(start=self.waiter(route)) + f"""count 100
            {self.profkeep} agent --background -o out --pid $waiter
            count 10
            {self.profkeep} snapshot out
            count 1
            kill -9 $waiter
            wait
            {self.profkeep} stop out"""

    def swap(self, route):
        group = f"/sys/fs/cgroup/{route}"
        return f"""mkswap {SWAP_DEVICE} 65536
            swapon {SWAP_DEVICE}
            trap 'swapoff {SWAP_DEVICE}' EXIT
            echo +memory > /sys/fs/cgroup/cgroup.subtree_control
            mkdir {group}
        """ + TALK.format(start=f"{self.run} sh -c 'echo 0 > {group}/cgroup.procs; exec $0' "
                          f"{self.waiter(route)}") + f"""count 100
            for attempt in 1 2 3; do echo 1G > {group}/memory.reclaim || true; done
            cat /proc/$waiter/smaps > smaps
            kill -9 $waiter
            wait $!"""

    def crowd(self):
        return f"""{self.run} sh -c 'for i in 1 2 3 4 5 6; do
                (for j in 1 2 3 4 5 6 7 8 9 10; do $0 forks; $0 killed || true; done) & done
            wait' {self.cases_program("unlinked", "large")}"""

    def jit(self):
        perf, jit, code = map(self.keep, (Path(need("perf")), BUILD / "tests/jit/gdb_only",
                                          BUILD / "tests/jit/leaf.o"))
        return f"""export PATH=$PATH:{perf.parent}
            {self.profkeep} perf -e cpu-clock -F 499 -- {jit} {code}
            perf report --stdio -q --sort symbol > report"""


def job_of(item):
    """The name of the method that makes a test's script, and its arguments."""
    route = item.callspec.params.get("route")
    return (item.originalname.removeprefix("test_"), *([route] if route else []))


@pytest.fixture(scope="session")
def guests(request, shop):
    """Boots every guest at once, with the jobs of the tests that were selected."""
    scripts, jobs, started = Scripts(shop), {}, {}
    for item in request.session.items:
        kind, *arguments = job = job_of(item)
        jobs.setdefault(item.callspec.params["boot"], {})["-".join(job)] = getattr(
            scripts, kind)(*arguments)
    try:
        for name in jobs:
            (shop.common_dir / name).mkdir()
            started[name] = Guest(shop.common_dir / name,
                                  BUILD / "vm" / f"linux-{BOOTS[name].kernel}",
                                  BOOTS[name].options, scripts.files, jobs[name])
        yield started
    finally:
        for guest in started.values():
            guest.end()


Job = namedtuple("Job", "folder status log")


@pytest.fixture
def job(request, guests, boot):
    folder = guests[boot].result("-".join(job_of(request.node)))
    log = (folder / "log").read_text(errors="replace")
    print(log, guests[boot].console.read_text(errors="replace"))
    assert not re.search("BUG:|Call Trace:", (folder.parent / "dmesg").read_text())
    return Job(folder, int((folder / "status").read_text()), log)


def whole_output(job, route, status=0):
    output = Output(job.folder / "out")
    assert (job.status, output.run["complete"], output.run["mode"]) == (status, True, "bpf")
    assert {way for module in output.run["modules"] for way in module["routes"]} == {ROUTES[route]}
    return output


each_kernel = pytest.mark.parametrize("boot", ["6.1", "6.12"])
each_boot = pytest.mark.parametrize("boot", BOOTS)
each_route = pytest.mark.parametrize("route", ROUTES)


@each_boot
def test_doctor(job, boot):
    assert job.status == 0
    assert f"on Linux {BOOTS[boot].kernel}." in job.log
    assert "ok   the hooks for unlinked programs, with fentry" in job.log
    assert "ok   telling swapped" in job.log


@pytest.mark.parametrize("name", CASES)
@each_route
@each_kernel
def test_case(job, route, name):
    calls = whole_output(job, route).calls()
    assert int((job.folder / f"{name}.status").read_text()) == CASES[name].status
    assert calls[f"hit_{name}"] + calls["library_hit"] * (name == "unloads") == CASES[name].count


@pytest.mark.parametrize("name", GCC_CASES)
@each_route
@each_kernel
def test_gcc(job, route, name):
    whole_output(job, route)
    assert int((job.folder / f"{name}.status").read_text()) == CASES[name].status
    files = list(job.folder.glob(f"{name}[.-]*gcda"))
    assert sum(gcov.calls(*files, function=function)
               for function in ("hit", "library_hit")) == CASES[name].count


@each_kernel
def test_merge(job):
    """The stock runtime adds its file into the counters, which must not be counted again."""
    assert whole_output(job, "unlinked").hits() == 420
    assert len(list(job.folder.glob("stock-*.profraw"))) == 1


@each_route
@each_kernel
def test_attach(job, route):
    """A program that started with no agent has not shared its counters, even if it is linked."""
    assert whole_output(job, "unlinked").hits() == 111


@each_route
@each_kernel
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


@each_boot
def test_crowd(job, boot):
    """Many processes on few CPUs: a preemptible kernel skips a hook whose program is busy."""
    output = Output(job.folder / "out")
    if boot != "preempt" or output.run["complete"]:
        assert whole_output(job, "unlinked").hits() == 60 * 220
    else:
        assert "hook-skipped" in output.causes()


@each_kernel
def test_jit(job):
    """The uprobe on gdb's hook, which is attached in another way on Linux 6.1."""
    assert job.status == 0
    assert re.search(r"% +\[\.\] leaf\b", (job.folder / "report").read_text(), re.M)
