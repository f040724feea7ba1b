"""The losses that no fact could have avoided, judged from the scenario alone."""
from .scenario import RAW_FORKS, walk

WRITING_STEPS = ("dump", "write", "exec-fails")


def can_reset_unseen(scenario):
    resetters = set(scenario.resets) & set(scenario.modules)
    if scenario.is_gcc:
        # libgcov's reset reaches the other modules of the process too.
        return bool(resetters and scenario.unlinked)
    return bool(resetters & set(scenario.unlinked))


def spins_during(scenario, modules, names):
    """Whether a thread counts in one of these modules while another takes one of these steps."""
    return any(step.name == "spin" and step.operands[0] in modules
               and any(inner.name in names for inner in walk(step.block))
               for step in walk(scenario.steps))


def forks_past_the_runtime(scenario):
    """Such a child runs no fork handler, so it goes on in its parent's region."""
    return scenario.linked and any(
        step.name in ("fork", "orphan", "fork-kill") and step.operands[0] in RAW_FORKS
        for step in walk(scenario.steps))


def excuses_of_one(scenario):
    conditions = {
        "unlinked": scenario.bpf == "no" and scenario.unlinked,
        # GCC's exec wrapper dumps, and resets when the exec fails.
        "unseen-reset": can_reset_unseen(scenario) or (
            scenario.is_gcc and spins_during(scenario, scenario.unlinked, ("exec-fails",))),
        "counted-during-merge": spins_during(scenario, scenario.unlinked, WRITING_STEPS),
        "counted-during-move": scenario.is_gcc and spins_during(
            scenario, scenario.modules, ("exec-fails", "reset")) and scenario.linked,
        "shared-with-child": forks_past_the_runtime(scenario),
        # Without BPF, a mount table goes with its process, which does not wait for the agent.
        "gcda-place-unknown": scenario.bpf == "no" and scenario.view == "private",
        "gcda-unwritten": scenario.prefix == "sealed" and scenario.user == "nobody",
    }
    return {cause for cause, holds in conditions.items() if holds}


def excuses_of(batch):
    """The causes, as run.json names them, that may make this batch's run incomplete."""
    return set().union(*map(excuses_of_one, batch))
