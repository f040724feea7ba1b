"""What a scenario's steps must do, worked out without running them.

The ledger is the true count. The model shows that the program did what it would have done without
profkeep, and says where each call's count may be written.

A place is where GCC's files go: "default", "prefix", or the name of the working directory that a
relative path starts from.
"""
from collections import Counter
from dataclasses import dataclass, field, replace

from .scenario import DEATHS, Step, walk

# The steps at which libgcov may write. profkeep writes the rest as the process ends.
WRITING_STEPS = ("dump", "write", "close", "exec-fails", "exec", "exec-true", "die", "return")


@dataclass
class Calls:
    module: str
    leaf: str
    times: int  # 0 for a spinning thread's, which only the ledger knows
    places: set = field(default_factory=set)


@dataclass
class Process:
    folder: str = "start"
    has_variables: bool = True
    calls: list = field(default_factory=list)  # those made in this address space


class Model:
    def __init__(self, scenario, steps):
        self.scenario = scenario
        self.folders = {"start", *(step.operands[0] for step in walk(steps)
                                   if step.name == "chdir")}
        self.calls = []
        self.child_statuses = 0
        self.status = self.run(steps, Process())

    def place(self, process):
        if process.has_variables and self.scenario.has_relative_place:
            return process.folder
        if process.has_variables and self.scenario.prefix != "unset":
            return "prefix"
        return "default"

    def count(self, process, module, leaf, times):
        calls = Calls(module, leaf, int(times))
        if module in self.scenario.linked:
            # A killed process's counts go by where it started, and a child's may go with its
            # parent's.
            calls.places = {self.place(replace(process, folder=name)) for name in self.folders}
        self.calls.append(calls)
        process.calls.append(calls)

    def run_child(self, step, process):
        shared_calls = process.calls if step.name == "vfork" else []
        status = self.run(step.block, replace(process, calls=shared_calls))
        if step.name != "orphan":
            self.child_statuses += status

    def run(self, steps, process):
        """Returns the process's status, or None if it is still running after these steps."""
        for step in steps:
            if step.name in WRITING_STEPS:
                for calls in process.calls:
                    calls.places.add(self.place(process))
            status = self.run_step(step, process)
            if status is not None:
                return status
        return None

    def run_step(self, step, process):
        if step.name in ("count", "park"):
            self.count(process, *step.operands)
        elif step.name == "chdir":
            process.folder = step.operands[0]
        elif step.name in ("fork", "orphan", "vfork"):
            self.run_child(step, process)
        elif step.name == "fork-kill":
            self.child_statuses += DEATHS["kill"]
        elif step.name in ("thread", "leader-exits", "spin"):
            if step.name == "spin":
                self.count(process, step.operands[0], "spin", 0)
            return self.run(step.block, process)
        elif step.name == "exec":
            has_variables = process.has_variables and step.operands[1] == "kept"
            return self.run(step.block, Process(process.folder, has_variables))
        elif step.name == "die":
            return DEATHS[step.operands[0]]
        elif step.name in ("return", "exec-true"):
            return 0
        return None

    def totals(self):
        """{(module, leaf): calls}, without those of spinning threads."""
        totals = Counter()
        for calls in self.calls:
            totals[calls.module, calls.leaf] += calls.times
        return +totals


def earlier_steps(scenario):
    """The steps of the run that leaves files before profkeep starts."""
    steps = [Step("open", (plugin,)) for plugin in scenario.modules[2:]]
    for module in scenario.modules:
        steps += [Step("count", (module, "a", "1000")), Step("count", (module, "common", "2000"))]
    return (*steps, Step("return"))
