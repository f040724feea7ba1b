"""Draws batches of scenarios. A seed, a batch's number and the filters decide everything."""
import random
from dataclasses import replace

from support.compilers import CLANG, GCC, NEW_CLANG, OLD_CLANG, OLD_GCC
from .leaves import SLOT_COUNT
from .rules import repair
from .scenario import (BLOCK_STEPS, CLANG_GCOVS, DEATHS, FOLDERS, MODULES, NAMES, PLUGINS,
                       PROFILES, RAW_FORKS, Scenario, Step)

BATCH_SIZE = SLOT_COUNT
MAX_DEPTH = 3

TOOLCHAIN_WEIGHTS = {GCC: 7, OLD_GCC: 2, OLD_CLANG: 2, CLANG: 3, NEW_CLANG: 2,
                     **dict.fromkeys(CLANG_GCOVS, 2), "rustc": 4}
ROUTE_WEIGHTS = {"linked": 18, "unlinked": 45, "mixed": 20, "no-bpf": 15, "no-bpf-unlinked": 2}
STEP_WEIGHTS = {"count": 30, "fork": 12, "fork-kill": 2, "orphan": 2, "vfork": 3, "thread": 3,
                "park": 3, "open": 1, "close": 6, "dump": 4, "write": 4, "exec-fails": 3,
                "chdir": 4, "chroot": 1, "drop": 2, "lock": 2, "map": 1, "unlock": 2}
END_WEIGHTS = {"return": 5, "die": 14, "exec": 4, "exec-true": 1, "leader-exits": 1}
# Some look like the names that the stock runtimes give their own files.
OWN_FILES = ("app.lock", "20261225081500_backup.lock", "util.gcda", "default.profraw",
             "default_1234567890123456789_0.profraw")


class Dice(random.Random):
    def weighted(self, weights, allowed=None):
        names = [name for name in weights if allowed is None or name in allowed]
        return self.choices(names, [weights[name] for name in names])[0]

    def chance(self, percent):
        return self.random() * 100 < percent

    def yes(self, percent):
        return "yes" if self.chance(percent) else "no"

    def module(self):
        return self.weighted({"main": 5, "library": 2, "one": 3, "two": 1})


class Author:
    """Writes the steps of one scenario."""

    def __init__(self, dice, weights, resets, raw_forks):
        self.dice = dice
        self.weights = weights
        self.resets = resets
        self.raw_forks = raw_forks

    def operands(self, name):
        dice = self.dice
        if name in ("count", "park"):
            return (dice.module(), dice.choice(("a", "a", "b", "common")),
                    str(dice.choice((1, 1, 2, 3, 7, 10, 100))))
        if name in ("fork", "orphan", "fork-kill"):
            return (dice.choice(("main", dice.module(), dice.module(), "libc", *self.raw_forks)),)
        if name in ("exec-fails", "exec-true"):
            return (dice.choice((dice.module(), "main", "libc")),)
        if name == "exec":
            return (*self.operands("exec-true"), dice.choice(("kept", "kept", "empty")))
        if name in ("dump", "write", "spin"):
            return (dice.module(),)
        choices = {"open": PLUGINS, "close": ("one", *PLUGINS), "reset": self.resets,
                   "chdir": FOLDERS, "lock": OWN_FILES, "map": OWN_FILES,
                   "die": (*DEATHS, "exit", "kill", "kill")}
        return (dice.choice(choices[name]),) if name in choices else ()

    def step(self, name, depth, counts):
        block = ()
        if name in BLOCK_STEPS and depth < MAX_DEPTH:
            if name == "spin":
                inner = self.dice.choice(("dump", "write", "exec-fails", "fork", "fork-kill"))
                block = (self.step(inner, depth + 1, counts),)
            else:
                has_end = name != "thread" or self.dice.chance(20)
                block = self.steps(depth + 1, counts, has_end)
        return Step(name, self.operands(name), block)

    def steps(self, depth=0, earlier_counts=(), has_end=True):
        """`earlier_counts` are the counting steps that came before, which a block may repeat."""
        steps = list(earlier_counts) if self.dice.chance(25) else []
        counts = list(earlier_counts)
        for _ in range(self.dice.randint(2, 9) if depth == 0 else self.dice.randint(0, 4)):
            step = self.step(self.dice.weighted(self.weights), depth, counts)
            steps.append(step)
            if step.name == "count":
                counts.append(step)
            if step.name in ("dump", "write") and self.resets and self.dice.chance(40):
                steps.append(Step("reset", step.operands))
            if step.name in ("dump", "write", "reset", "exec-fails") and self.dice.chance(25):
                steps += counts[-4:]
        if has_end:
            steps.append(self.step(self.dice.weighted(END_WEIGHTS), depth, counts))
        return tuple(steps)


def draw_linked(dice, route):
    if route in ("linked", "no-bpf"):
        return MODULES
    if route == "unlinked" or (route == "no-bpf-unlinked" and dice.chance(50)):
        return ()
    # The program and its library differ, so that every scenario has both kinds.
    return (dice.choice(MODULES[:2]), *(plugin for plugin in PLUGINS if dice.chance(50)))


def draw_build(dice, toolchains, routes):
    """The settings that a batch shares."""
    toolchain = dice.weighted(TOOLCHAIN_WEIGHTS, toolchains)
    route = dice.weighted(ROUTE_WEIGHTS, routes)
    linked = draw_linked(dice, route)
    is_static_possible = linked in ((), MODULES)
    resets = ()
    if dice.chance(40 if linked == MODULES else 12):
        resets = dice.choice((("main",), ("one",), ("main", *PLUGINS)))
    return Scenario(
        toolchain=toolchain, bpf="no" if route.startswith("no-bpf") else "yes", linked=linked,
        user=dice.weighted({"root": 5, "nobody": 1}), resets=resets, stripped=dice.yes(15),
        link=dice.weighted({"plain": 7, "rdynamic": 2, "static": int(is_static_possible)}),
        counted=dice.choice(("leaves", "all")))


def draw_scenario(dice, build, has_rare_features):
    """The rare features are those that can excuse a loss, and so split a batch."""
    weights = dict(STEP_WEIGHTS)
    if build.resets and dice.chance(80):
        weights["reset"] = 8
    if has_rare_features or not build.unlinked:
        weights["spin"] = 3
    # The runtime sees clone() only in a linked module, and _Fork() never.
    raw_forks = RAW_FORKS if has_rare_features or not build.linked else ("clone",) * (
        "main" in build.linked)
    prefixes = {"unset": 6, "absolute": 2, "relative": 2, "sealed": int(has_rare_features)}
    scenario = replace(
        build, view=dice.weighted({"plain": 12, "symlink": 2, "bind": 2, "private": 2}),
        name=dice.choice(("plain", *NAMES)), folders=dice.choice(("open", "closed")),
        profile=dice.choice(("unset", "unset", "merged", *PROFILES)), earlier=dice.yes(30),
        prefix=dice.weighted(prefixes), strip=dice.weighted({"unset": 8, "1": 1, "all": 1}),
        steps=Author(dice, weights, build.resets, raw_forks).steps())
    return repair(scenario)


def draw_batch(seed, number, toolchains, routes):
    dice = Dice(f"{seed}/{number}")
    build = draw_build(dice, toolchains, routes)
    has_rare_features = dice.chance(6)
    return tuple(draw_scenario(dice, build, has_rare_features) for _ in range(BATCH_SIZE))
