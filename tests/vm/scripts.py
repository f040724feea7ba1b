"""The jobs that a guest runs, as shell scripts."""
import itertools

from scenarios import stage
from scenarios.excuses import can_reset_unseen
from scenarios.generator import draw_batch
from scenarios.scenario import CLANG_GCOVS
from support import cases, gcov, stacks
from support.compilers import GCC, OLD_CLANG
from support.tools import BUILD, PROGRAMS, need, run

from .guest import SWAP_DEVICE
from .machines import ARCHITECTURE, GUEST_PROFKEEP

HEAVY_CALLS = 100_000
ROUTES = {"linked": "region", "unlinked": "kernel"}
CASES = {case.name: case for case in cases.with_heavy_calls(HEAVY_CALLS)}
GCC_CASES = ["returns", "killed", "execs_itself", "forks", "vforks", "unloads"]
RUN = "profkeep run -o out --"
# Each of 8 shells runs two programs again and again, and one of those forks.
CROWD_WIDTH = 8
CROWD_LENGTHS = {"linked": 8, "unlinked": 25}
# (compiler, route) of each batch of random scenarios.
BATCHES = [(GCC, "mixed"), (OLD_CLANG, "unlinked"),
           (CLANG_GCOVS[0], "unlinked") if ARCHITECTURE == "amd64" else (GCC, "unlinked")]

# Runs unrelated processes until the job ends.
UNDER_LOAD = """for i in 1 2; do load & loads="$loads $!"; done
    trap 'kill $loads' EXIT
"""

# Defines `count N`, which has the waiter make N calls, and leaves its pid in $waiter.
TALK = """mkfifo /tmp/$$.in /tmp/$$.out
    {start} < /tmp/$$.in > /tmp/$$.out &
    exec 3> /tmp/$$.in 4< /tmp/$$.out
    count() {{ echo $1 >&3; read waiter <&4; }}
"""


def seems_to_reset(scenario):
    """On arm64, profkeep finds libgcov only by its symbols."""
    hides_libgcov = ARCHITECTURE == "arm64" and scenario.writes_gcda and scenario.stripped == "yes"
    return hides_libgcov or can_reset_unseen(scenario)


def batch_of(seed, compiler, route):
    """A batch that has no reason, known beforehand, to end incomplete."""
    batches = (draw_batch(seed, number, [compiler], [route]) for number in itertools.count())
    return next(batch for batch in batches if not any(map(seems_to_reset, batch)))


class Scripts:
    """A method for each kind of job, which builds what the job needs and returns its script."""

    def __init__(self, shop, folder, seed):
        self.shop, self.folder, self.seed = shop, folder, seed
        self.files = set()
        self.commands = {"profkeep": GUEST_PROFKEEP, **{
            name: shop.build(PROGRAMS / f"vm/{name}.c", instrument=[], name=name)
            for name in ("save", "load")}}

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
        return f"{RUN} sh -c '" + "".join(
            f"{program} {name} {library}; echo $? > {name}.status\n"
            for name, program in programs.items()) + "'\n"

    def backlog(self):
        return f"""cp {self.cases_program("unlinked", "plain")} /tmp/brief
            profkeep run -o out --ring-size 4K -- sh -c '
                kill -STOP $PPID; /tmp/brief killed; rm /tmp/brief; kill -CONT $PPID'"""

    def waiter(self, route):
        return self.keep(self.shop.build(PROGRAMS / "vm/waiter.c", linked=route == "linked"))

    def doctor(self):
        return "profkeep doctor"

    def case(self, route):
        return self.in_one_run(
            {name: self.cases_program(route, case.build, f"-Dhit=hit_{name}")
             for name, case in CASES.items()},
            self.keep(self.shop.library(linked=route == "linked")))

    def gcc(self, route):
        folder = self.shop.common_dir / f"gcc-{route}"
        if not folder.exists():
            folder.mkdir()
            command = [need(GCC), "-D_GNU_SOURCE", "--coverage",
                       *(gcov.link_flags() if route == "linked" else [])]
            for name in GCC_CASES:
                run(*command, cases.SOURCE, "-o", folder / name)
            run(*command, "-shared", "-fPIC", cases.LIBRARY_SOURCE, "-o", folder / "unloads.so")
        self.files.update(folder.iterdir())
        return self.in_one_run({name: folder / name for name in GCC_CASES},
                               folder / "unloads.so") + f"cp {folder}/*.gc?? ."

    def stacks(self, route):
        program = self.keep(stacks.build(self.shop, linked=route == "linked"))
        library = self.keep(stacks.build_library(self.shop, route == "linked"))
        return f"{RUN} sh -c '{stacks.SCRIPT}' {program} {library}"

    def live(self, route):
        program = self.keep(stacks.build_live(self.shop, route == "linked"))
        return f"{RUN} {program} 'profkeep snapshot out && mkdir copy && cp -r out/[!a]* copy'"

    def merge(self):
        return f"""{RUN} env LLVM_PROFILE_FILE=stock-%m.profraw sh -c \
            'for name in returns returns forks killed; do $0 $name; done; true' \
            {self.cases_program("unlinked", "plain")}"""

    def attach(self, route):
        return TALK.format(start=self.waiter(route)) + """count 100
            profkeep agent --background -o out --pid $waiter
            count 10
            profkeep snapshot out
            count 1
            kill -9 $waiter
            wait
            profkeep stop out"""

    def swap(self, route):
        group = f"/sys/fs/cgroup/{route}"
        return f"""until [ -b {SWAP_DEVICE} ]; do :; done
            mkswap {SWAP_DEVICE} 65536
            swapon {SWAP_DEVICE}
            trap 'swapoff {SWAP_DEVICE}' EXIT
            echo +memory > /sys/fs/cgroup/cgroup.subtree_control
            mkdir {group}
        """ + TALK.format(start=f"{RUN} sh -c 'echo 0 > {group}/cgroup.procs; exec $0' "
                          f"{self.waiter(route)}") + f"""count 100
            for attempt in 1 2 3; do echo 1G > {group}/memory.reclaim || true; done
            cat /proc/$waiter/smaps > smaps
            kill -9 $waiter
            wait $!"""

    def cgroup(self):
        group = "/sys/fs/cgroup/service"
        return f"""profkeep agent --background -o out --cgroup {group}
            mkdir {group}
            """ + TALK.format(start=self.waiter("unlinked")) + f"""count 100
            echo $waiter > {group}/cgroup.procs
            count 10
            kill -9 $waiter
            wait
            profkeep stop out"""

    def crowd(self, route):
        return UNDER_LOAD + f"""{RUN} sh -c 'for i in $(seq {CROWD_WIDTH}); do
                (for j in $(seq {CROWD_LENGTHS[route]}); do
                    $0 forks; $0 killed || true; done) & done
            wait' {self.cases_program(route, "large")}"""

    def scenarios(self, number):
        folder = self.keep(self.folder / f"batch{number}")
        folder.mkdir()
        stage.lay_out(batch_of(self.seed, *BATCHES[int(number)]), folder)
        return UNDER_LOAD + f"""sh {folder}/run.sh /bin/profkeep || true
            find {folder} '(' -name program -o -name 'lib*.so' ')' -exec rm {{}} +
            tar -c -f batch.tar -C {folder} ."""

    def without_hooks(self):
        linked, unlinked = (self.cases_program(route, "plain") for route in ROUTES)
        return f"""profkeep doctor > doctor || true
            {RUN} sh -c '{linked} forks; {linked} killed; true'
            profkeep run -o unlinked -- sh -c '{unlinked} killed; true' 2> message"""

    def jit(self):
        self.commands["perf"] = need("perf")
        jit, code = (self.keep(BUILD / "tests/jit" / name) for name in ("gdb_only", "leaf.o"))
        return f"""profkeep perf -e cpu-clock -F 499 -- {jit} {code}
            perf report --stdio -q --sort symbol > report"""
