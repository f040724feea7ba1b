"""Makes any list of steps into one that the interpreter can run.

The generator and the shrinker put steps anywhere. This drops each step that could not work where it
stands, opens a plugin before its use, and gives every process an end.
"""
from dataclasses import dataclass, replace

from .scenario import MODULES, PLUGINS, RAW_FORKS, Step

VFORK_STEPS = ("count", "exec", "exec-true", "exec-fails", "die")
VFORK_DEATHS = ("_exit", "kill", "term")
SPIN_STEPS = ("count", "dump", "write", "exec-fails", "fork", "fork-kill")
NEED_PATHS = ("open", "exec", "exec-true", "chdir", "chroot")


@dataclass
class Process:
    is_root: bool
    has_waiter: bool = False  # a parent that would kill it on request
    plugins: frozenset = frozenset()
    is_jailed: bool = False
    has_threads: bool = False
    is_raw: bool = False  # made behind libc's back, so libc's record of its threads is wrong
    has_dead_leader: bool = False
    can_return: bool = True
    inside: str = ""  # the "vfork" or "spin" whose block is running
    has_ended: bool = False


def module_of(step):
    if step.operands and step.operands[0] in MODULES:
        return step.operands[0]
    return None


def is_allowed_in_block(step, process):
    if process.inside == "spin":
        return step.name in SPIN_STEPS
    if process.inside == "vfork":
        if step.name == "die":
            return step.operands[0] in VFORK_DEATHS
        return step.name in VFORK_STEPS
    return True


def can_use_module(step, process, scenario):
    module = module_of(step)
    if scenario.link == "static" and module not in (None, "main"):
        return False
    if step.name == "open":
        return module in PLUGINS and module not in process.plugins
    if step.name == "close":
        return module in process.plugins
    if module in PLUGINS and module not in process.plugins:
        return not process.is_jailed and process.inside != "vfork"
    return True


def can_run(step, process, scenario):
    if not is_allowed_in_block(step, process) or not can_use_module(step, process, scenario):
        return False
    if step.name in NEED_PATHS and process.is_jailed:
        return False
    if step.name == "reset":
        return module_of(step) in scenario.resets
    if step.name == "chroot":
        # A relative path has no usual place outside the new root.
        return process.is_root and not scenario.has_relative_place
    if step.name == "drop":
        # libc would wait for threads that are not there.
        is_confused = process.has_dead_leader or (process.is_raw and process.has_threads)
        return process.is_root and not is_confused
    if step.name in ("thread", "park", "spin"):
        return not (process.is_raw and process.has_threads)
    if step.name == "leader-exits":
        return process.can_return and not process.is_raw
    if step.name == "return":
        return process.can_return
    if step == Step("die", ("by-parent",)):
        return process.has_waiter
    return True


def repair_block(step, process, scenario):
    """The step's block, repaired for the process that runs it."""
    if step.name in ("fork", "orphan"):
        child = replace(process, has_waiter=step.name == "fork", inside="",
                        is_raw=process.is_raw or step.operands[0] in RAW_FORKS)
        return repair_to_the_end(step.block, child, scenario)
    if step.name == "vfork":
        child = replace(process, has_waiter=True, inside="vfork", can_return=False)
        return repair_to_the_end(step.block, child, scenario)
    if step.name == "exec":
        return repair_to_the_end(step.block, Process(process.is_root, process.has_waiter), scenario)

    process.has_threads = True
    could_return, process.can_return = process.can_return, False
    if step.name == "leader-exits":
        process.has_dead_leader = True
        return repair_to_the_end(step.block, process, scenario)
    if step.name == "spin":
        process.inside = "spin"
    block = repair_steps(step.block, process, scenario)
    process.can_return, process.inside = could_return, ""
    return block


def repair_steps(steps, process, scenario):
    kept = []
    for step in steps:
        if process.has_ended or not can_run(step, process, scenario):
            continue
        module = module_of(step)
        if module in PLUGINS and module not in process.plugins:
            process.plugins |= {module}
            if step.name != "open":
                kept.append(Step("open", (module,)))
        if step.name in ("fork", "orphan", "vfork", "exec", "thread", "spin", "leader-exits"):
            step = step._replace(block=repair_block(step, process, scenario))
        kept.append(step)

        if step.name == "close":
            process.plugins -= {module}
        process.is_jailed |= step.name == "chroot"
        process.is_root &= step.name != "drop"
        process.has_threads |= step.name == "park"
        process.has_ended |= step.name in ("die", "return", "exec", "exec-true")
    return tuple(kept)


def repair_to_the_end(steps, process, scenario):
    """Appends clean ends, of which the first that can run is kept."""
    ends = (Step("return"), Step("die", ("exit",)), Step("die", ("_exit",)))
    return repair_steps((*steps, *ends), process, scenario)


def repair(scenario):
    changes = {"resets": tuple(module for module in scenario.resets if module != "library")}
    if scenario.user == "nobody":
        changes["folders"] = "open"
        if scenario.view == "private":
            changes["view"] = "bind"
    if scenario.prefix == "sealed" and scenario.user == "nobody":
        changes["earlier"] = "no"
    if scenario.toolchain == "rustc":
        changes["counted"] = "leaves"
    if scenario.is_clang_gcov and scenario.prefix == "unset":
        changes["strip"] = "unset"  # clang's runtime strips only under a prefix
    if scenario.writes_gcda:
        changes["profile"] = "unset"
    else:
        changes.update(prefix="unset", strip="unset")
    scenario = replace(scenario, **changes)
    steps = repair_to_the_end(scenario.steps, Process(scenario.user == "root"), scenario)
    return replace(scenario, steps=steps)
