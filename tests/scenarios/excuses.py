"""The losses that no fact could have avoided, judged from the scenario alone."""
from .scenario import RAW_FORKS, walk


def can_reset_unseen(scenario):
    resetters = set(scenario.resets) & set(scenario.modules)
    if scenario.writes_gcda:
        # libgcov's reset reaches the other modules of the process too.
        return bool(resetters and scenario.unlinked)
    return bool(resetters & set(scenario.unlinked))


def has_step(scenario, *names):
    return any(step.name in names for step in walk(scenario.steps))


def has_threads(scenario):
    """One that only goes to sleep or ends may still be on a CPU, and nothing shows what it runs."""
    return has_step(scenario, "thread", "park", "spin", "leader-exits")


def forks_past_the_runtime(scenario):
    """Such a child runs no fork handler, so it goes on in its parent's region."""
    return scenario.linked and any(
        step.name in ("fork", "orphan", "fork-kill") and step.operands[0] in RAW_FORKS
        for step in walk(scenario.steps))


def can_repeat_counts_after_wrapper(scenario):
    """Only a counter that has fallen shows a reset by one of clang's wrappers.

    A function that calls the wrapper has such a counter, unless it is not counted or runs again.
    """
    modules = [step.operands[0] for step in walk(scenario.steps)
               if step.name in ("fork", "orphan", "fork-kill", "exec-fails")
               and step.operands[0] in scenario.unlinked]
    is_hidden = scenario.counted == "leaves" or len(set(modules)) < len(modules)
    return scenario.is_clang_gcov and modules and is_hidden


def excuses_of_one(scenario):
    # GCC's exec wrapper dumps, and resets when the exec fails.
    races_reset = (scenario.writes_gcda and has_threads(scenario)
                   and has_step(scenario, "exec-fails", "reset"))
    conditions = {
        "unlinked": scenario.bpf == "no" and scenario.unlinked,
        "unseen-reset": can_reset_unseen(scenario) or (races_reset and scenario.unlinked)
        or can_repeat_counts_after_wrapper(scenario),
        "counted-during-merge": has_threads(scenario) and scenario.unlinked,
        "counted-during-move": races_reset and scenario.linked,
        "shared-with-child": forks_past_the_runtime(scenario),
        # Without BPF, a mount table goes with its process, which does not wait for the agent.
        "gcda-place-unknown": scenario.bpf == "no" and scenario.view == "private",
        "gcda-unwritten": scenario.prefix == "sealed" and scenario.user == "nobody",
    }
    return {cause for cause, holds in conditions.items() if holds}


def excuses_of(batch):
    """The causes, as run.json names them, that may make this batch's run incomplete."""
    return set().union(*map(excuses_of_one, batch))
