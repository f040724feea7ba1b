"""Compares what a run has left with the truth. It runs no scenario, and needs no privilege."""
import json
import signal
from collections import Counter
from typing import NamedTuple

from . import evidence
from .excuses import excuses_of
from .leaves import leaf_name
from .model import Model, earlier_steps
from .stage import stages_of

EXACT = "exact"
EXCUSED = "excused"      # incomplete, for a reason that the scenario justifies
UNEXCUSED = "unexcused"  # incomplete, for any other
HARMED = "harmed"        # the program did not do what its steps say, or the run hung
WRONG = "wrong"          # said to be complete, with a wrong count
FAILURES = (WRONG, HARMED, UNEXCUSED)


class Verdict(NamedTuple):
    outcome: str
    mistakes: tuple = ()  # what differs from the truth, even in an incomplete run
    losses: tuple = ()    # (cause, detail) from run.json

    @property
    def causes(self):
        return frozenset(cause for cause, _ in self.losses)


def differences(what, expected, found):
    return [f"{what}: {key} is {found[key]}, not {expected[key]}"
            for key in sorted(expected.keys() | found.keys()) if expected[key] != found[key]]


def harm_done(stage):
    model = Model(stage.scenario, stage.scenario.steps)
    ledger = evidence.read_ledger(stage.folder / "ledger")
    status_file = stage.folder / "status"
    status = int(status_file.read_text()) if status_file.exists() else -1
    if status == 128 + signal.SIGSYS and "die:sandboxed" in str(stage.scenario):
        status = 0
    calls = Counter({key: count for key, count in ledger.calls.items() if key[1] != "spin"})
    expected = Counter({"status": model.status, "the children's statuses": model.child_statuses})
    found = Counter({"status": status, "the children's statuses": ledger.child_statuses,
                     "failed steps": ledger.failed_steps})
    return differences("program", expected, found) + differences("ledger", model.totals(), calls)


def true_counts(stage, ledger="ledger"):
    counts = Counter()
    for (module, leaf), count in evidence.read_ledger(stage.folder / ledger).calls.items():
        counts[leaf_name(module, leaf, stage.slot)] += count
    return counts


def as_the_program_sees(stage, folder):
    """Where tree/ is a mount, the program finds real/ there, and not what lies under it."""
    if folder.is_relative_to(stage.real):
        return stage.tree / folder.relative_to(stage.real)
    if stage.scenario.view in ("bind", "private") and folder.is_relative_to(stage.tree):
        return stage.folder / "under the mount" / folder.relative_to(stage.tree)
    return folder


def misplaced(stage, found):
    """Each folder may hold no more than the calls that may go there."""
    scenario = stage.scenario
    calls = Model(scenario, scenario.steps).calls
    if scenario.earlier == "yes":
        calls += Model(scenario, earlier_steps(scenario)).calls
    most = Counter()
    for entry in calls:
        name = leaf_name(entry.module, entry.leaf, stage.slot)
        for place in entry.places:
            most[stage.folder_of(place), name] += entry.times or float("inf")
    return [f".gcda: {name} is {count} in {folder.relative_to(stage.folder)}, "
            f"where at most {most[folder, name]} belong"
            for (folder, name), count in found.items() if count > most[folder, name]]


def mistakes_in_place(stage, counts):
    by_folder, totals = Counter(), Counter()
    for (folder, name), count in counts.items():
        by_folder[as_the_program_sees(stage, folder), name] += count
        totals[name] += count
    expected = true_counts(stage) + true_counts(stage, "earlier-ledger")
    return differences(".gcda", expected, totals) or misplaced(stage, by_folder)


def mistakes_of(stages, output):
    mistakes = []
    expected = sum(map(true_counts, stages), Counter())
    try:
        mistakes += differences("report", expected, evidence.read_report(output))
        if stages[0].scenario.writes_gcda:
            for stage, counts in zip(stages, evidence.read_files_in_place(stages)):
                mistakes += mistakes_in_place(stage, counts)
    except evidence.Unreadable as error:
        mistakes.append(str(error))
    return tuple(mistakes)


def judge(batch, folder):
    """The verdict on a folder that stage.lay_out() has filled, once its script has run."""
    stages = stages_of(batch, folder)
    harm = [line for stage in stages for line in harm_done(stage)]
    if harm:
        return Verdict(HARMED, tuple(harm))
    if not (folder / "out/run.json").exists():
        return Verdict(UNEXCUSED, ("there is no run.json",))

    run = json.loads((folder / "out/run.json").read_text())
    mistakes = mistakes_of(stages, folder / "out")
    if run["complete"]:
        return Verdict(WRONG if mistakes else EXACT, mistakes)
    losses = tuple((loss["cause"], loss["detail"]) for loss in run["losses"])
    excuses = excuses_of(batch)
    is_excused = run["finished"] and losses and all(cause in excuses for cause, _ in losses)
    return Verdict(EXCUSED if is_excused else UNEXCUSED, mistakes, losses)
