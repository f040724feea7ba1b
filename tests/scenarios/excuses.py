"""The losses that no fact could have avoided, judged from the scenario alone."""
from .scenario import walk

WRITING_STEPS = ("dump", "write", "exec-fails")


def can_reset_unseen(scenario):
    resetters = set(scenario.resets) & set(scenario.modules)
    if scenario.is_gcc:
        # libgcov's reset reaches the other modules of the process too.
        return bool(resetters and scenario.unlinked)
    return bool(resetters & set(scenario.unlinked))


def counts_during_merge(scenario):
    return any(step.name == "spin" and step.operands[0] in scenario.unlinked
               and any(inner.name in WRITING_STEPS for inner in step.block)
               for step in walk(scenario.steps))


def excuses_of_one(scenario):
    conditions = {
        "unlinked": scenario.bpf == "no" and scenario.unlinked,
        "unseen-reset": can_reset_unseen(scenario),
        "counted-during-merge": counts_during_merge(scenario),
        # Without BPF, a mount table goes with its process, which does not wait for the agent.
        "gcda-place-unknown": scenario.bpf == "no" and scenario.view == "private",
        "gcda-unwritten": scenario.prefix == "sealed" and scenario.user == "nobody",
    }
    return {cause for cause, holds in conditions.items() if holds}


def excuses_of(batch):
    """The causes, as run.json names them, that may make this batch's run incomplete."""
    return set().union(*map(excuses_of_one, batch))
