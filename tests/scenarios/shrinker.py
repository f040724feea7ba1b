"""Takes from a failing batch whatever the failure does not need."""
from dataclasses import replace

from .excuses import excuses_of
from .rules import repair
from .scenario import MODULES, SETTINGS, Step, walk, words_of

SHARED_SETTINGS = ("bpf", "user", "linked", "resets", "link", "stripped", "counted")
PLAINEST_OPERANDS = {"count": ("main", "a", "1"), "park": ("main", "a", "1"), "die": ("kill",),
                     "exec": ("main", "kept"), "fork": ("main",), "orphan": ("main",),
                     "fork-kill": ("main",), "exec-fails": ("main",), "exec-true": ("main",),
                     "dump": ("main",), "write": ("main",), "reset": ("main",), "spin": ("main",)}
PLAINER_NAMES = {"park": "count", "orphan": "fork", "map": "lock", "write": "dump"}


def plainer_steps(step):
    """Each list of steps that could stand in the place of this one."""
    yield ()
    if step.block:
        yield step.block
        yield step.block[:-1]
    if step.name in PLAINER_NAMES:
        yield (step._replace(name=PLAINER_NAMES[step.name]),)
    if step.name in ("exec", "exec-true", "leader-exits"):
        yield (Step("die", ("kill",)),)
    for index, plainest in enumerate(PLAINEST_OPERANDS.get(step.name, ())):
        operands = (*step.operands[:index], plainest, *step.operands[index + 1:])
        yield (step._replace(operands=operands),)
    for block in plainer_lists(step.block):
        yield (step._replace(block=block),)


def plainer_lists(steps):
    if len(steps) > 3:
        yield from (steps[:len(steps) // 2], steps[len(steps) // 2:])
    for index, step in enumerate(steps):
        for stand_in in plainer_steps(step):
            yield (*steps[:index], *stand_in, *steps[index + 1:])


def plainer_settings(scenario):
    for field in SETTINGS:
        if field.name != "toolchain":
            yield field.name, field.default
    for name in "linked", "resets":
        for module in MODULES:
            yield name, tuple(other for other in getattr(scenario, name) if other != module)


def plainer_batches(batch):
    if len(batch) > 1:
        yield from (batch[:len(batch) // 2], batch[len(batch) // 2:])
        yield from (batch[:index] + batch[index + 1:] for index in range(len(batch)))
    for name, value in plainer_settings(batch[0]):
        if name in SHARED_SETTINGS:
            yield tuple(replace(scenario, **{name: value}) for scenario in batch)
    for index, scenario in enumerate(batch):
        changes = [{name: value} for name, value in plainer_settings(scenario)
                   if name not in SHARED_SETTINGS]
        changes += [{"steps": steps} for steps in plainer_lists(scenario.steps)]
        for change in changes:
            yield (*batch[:index], replace(scenario, **change), *batch[index + 1:])


def size_of(batch):
    """Falls with every change that is kept, so that shrinking ends."""
    steps = [step for scenario in batch for step in walk(scenario.steps)]
    oddities = sum(step.name in PLAINER_NAMES or step.name == "die" for step in steps)
    for step in steps:
        plainest = PLAINEST_OPERANDS.get(step.name, ())
        oddities += sum(operand != plain for operand, plain in zip(step.operands, plainest))
    return (sum(len(list(words_of(scenario.steps))) for scenario in batch),
            sum(str(scenario).count("=") + str(scenario).count(",") for scenario in batch),
            oddities)


def is_like(result, failure):
    """Keeps the shrinking from drifting to another fault, such as one of a weaker route."""
    return (result.verdict.outcome == failure.verdict.outcome
            and result.verdict.causes <= failure.verdict.causes
            and excuses_of(result.batch) <= excuses_of(failure.batch))


def shrink(batch, still_fails):
    """The batch from which no one change leads to a smaller one that still fails."""
    tried, start = set(), 0
    while True:
        # Changes that have just failed to help are unlikely to help now, so they come last.
        candidates = list(enumerate(plainer_batches(batch)))
        for index, candidate in candidates[start:] + candidates[:start]:
            candidate = tuple(map(repair, candidate))
            if candidate in tried or size_of(candidate) >= size_of(batch):
                continue
            tried.add(candidate)
            if still_fails(candidate):
                batch, start = candidate, index
                break
        else:
            return batch
