"""Rehearses a batch, runs it under profkeep, and judges each of its programs."""
import json
import os
import pickle
import random
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support.runs import talk_to
from support.tools import PROFKEEP, run

from . import readers, workshop
from .endings import BETWEEN_STATEMENTS, Ending, draw_ending
from .generator import draw_program
from .ledger import Ledger, read_ledger
from .readers import Shown
from .verdict import Fault, Item, Judge, Truth, truth_between_statements
from .workshop import Toolchain

# Whether the program is linked with the runtime, and the options of `profkeep run`.
ROUTES = {"linked": (True, []), "unlinked": (False, []), "raw": (False, ["--raw"]),
          "no-bpf": (True, ["--no-bpf"])}
LABEL_EVERY = 4
PROGRAMS_ASKED_WHO = 3
RECORDER_FAILED = 99


@dataclass(frozen=True)
class Batch:
    toolchain: Toolchain
    build: str
    route: str
    seed: int
    numbers: range
    ways: tuple[str, ...]
    company: str
    keeps_files: bool = False


@dataclass
class Result:
    judge: Judge
    ending: Ending
    ledger: Ledger
    truth: Truth
    faults: list[Fault]
    # Without BPF nothing takes the stack at an end, so the counts need not be exact.
    is_unverified: bool


@dataclass
class BatchResult:
    batch: Batch
    folder: Path
    results: list[Result]
    losses: list[str]
    # What is wrong with the run as a whole.
    complaints: list[str]


def remove(folder: Path, *patterns: str) -> None:
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def wait_until_asleep(pid: int) -> None:
    """Waits for every thread: a stack can be taken only from one that is not running."""
    while any(stat.read_text().rpartition(") ")[2][0] != "S"
              for stat in Path(f"/proc/{pid}/task").glob("*/stat")):
        time.sleep(0.001)


class Trial:
    def __init__(self, batch: Batch, judges: list[Judge], folder: Path) -> None:
        self.batch = batch
        self.judges = judges
        self.folder = folder
        self.output = folder / "out"
        stock, self.rehearsals = self.rehearse()
        self.endings = []
        for judge, ledger in zip(judges, self.rehearsals):
            judge.calibrate(stock, ledger.counts())
            self.endings.append(self.ending_of(judge, ledger.logs[0]))
        self.live_ledgers: dict[int, Ledger] = {}

    def ending_of(self, judge: Judge, path: list[int]) -> Ending:
        if self.batch.route == "no-bpf" and judge.program.number % 2:
            # Only a program whose every process finishes can be judged here.
            return Ending("finish", 0, self.batch.company.replace("any", "finish"))
        return draw_ending(judge.program, path, self.batch.ways, self.batch.company)

    def rehearse(self) -> tuple[Shown, list[Ledger]]:
        seeds = [judge.program.seed for judge in self.judges]
        saved = self.folder / f"rehearsal-{sum(seeds)}.pickle"
        if not saved.exists():
            profile = self.folder / "rehearsal.profraw"
            remove(self.folder, "*.gcda")
            run("./program", "rehearse", *seeds, cwd=self.folder,
                env={"LD_PRELOAD": str(workshop.no_forks_library()),
                     "LLVM_PROFILE_FILE": str(profile)})
            saved.write_bytes(pickle.dumps((
                readers.by_stock_tool(self.batch.toolchain, self.folder, [profile]),
                [read_ledger(self.folder / f"{index}.rehearsal") for index in range(len(seeds))])))
            remove(self.folder, "*.rehearsal", profile.name)
        rehearsal: tuple[Shown, list[Ledger]] = pickle.loads(saved.read_bytes())
        return rehearsal

    def label_of(self, judge: Judge) -> str:
        return "" if judge.program.number % LABEL_EVERY else judge.program.name

    def script(self) -> str:
        """A live program prints its pid when it is parked, and goes on when the input ends."""
        lines = [f"cd {self.folder}", "ulimit -c 0", "exec 3<&0 2>errors"]
        for index, (judge, ending) in enumerate(zip(self.judges, self.endings)):
            label = self.label_of(judge)
            command = f"./program {index} {judge.program.seed} {ending}"
            lines.append(f"{f'PROFKEEP_LABEL={label} ' if label else ''}{command}"
                         + (" <&3 &" if ending.way == "live" else
                            f"; [ $? != {RECORDER_FAILED} ] || exit {RECORDER_FAILED}"))
        return "\n".join([*lines, "echo 0", "wait", ""])

    def perform(self) -> None:
        self.clean()
        (self.folder / "batch.sh").write_text(self.script())
        live = [index for index, ending in enumerate(self.endings) if ending.way == "live"]
        with talk_to(PROFKEEP, "run", "-q", "-o", self.output, *ROUTES[self.batch.route][1], "--",
                     "sh", self.folder / "batch.sh") as process:
            pids = [int(process.stdout.readline() or 0) for _ in range(len(live) + 1)]
            if live and process.poll() is None:
                for pid in filter(None, pids):
                    wait_until_asleep(pid)
                run(PROFKEEP, "snapshot", self.output)
                shutil.copytree(self.output, self.folder / "snapshot",
                                ignore=shutil.ignore_patterns("agent.sock", ".*"))
                self.live_ledgers = {index: self.ledger(index) for index in live}
            process.stdin.close()
            if process.wait():
                raise RuntimeError(f"{self.folder}/batch.sh ended with {process.returncode}")

    def clean(self) -> None:
        remove(self.folder, "*.gcda", "*.log", "*.profdata", "out", "snapshot")

    def ledger(self, index: int) -> Ledger:
        return read_ledger(self.folder / f"{index}.log")

    def result_of(self, index: int) -> Result:
        judge, ending, ledger = self.judges[index], self.endings[index], self.ledger(index)
        truth = Truth(ledger.counts(), ledger.counts())
        log, path = ledger.logs[0], self.rehearsals[index].logs[0]
        if ending.way in BETWEEN_STATEMENTS:
            assert log == path[:len(log)], f"{judge.program.name} left the path of its rehearsal"
            truth = truth_between_statements(judge.program, ledger.counts(), log, path)
        return Result(judge, ending, ledger, truth, [],
                      self.batch.route == "no-bpf" and not ledger.have_all_finished)

    def judge_view(self, view: str, shown: Shown, results: list[Result]) -> None:
        for result in results:
            known = {fault[:4] for fault in result.faults}
            result.faults += [fault._replace(view=view) for fault in
                              result.judge.faults(shown, result.truth) if fault[:4] not in known]

    def judge_snapshot(self, results: list[Result]) -> None:
        shown = readers.by_profkeep(self.folder / "snapshot")
        for index, ledger in self.live_ledgers.items():
            faults = self.judges[index].faults(shown, Truth(ledger.counts(), ledger.counts()))
            results[index].faults += [fault._replace(view="snapshot") for fault in faults]

    def who_faults(self, result: Result) -> Iterator[Fault]:
        """Asks about the last line that ran, and one beside a line that ran that never did."""
        judge = result.judge
        wrong = {fault.item for fault in result.faults}
        ran = [number for number in judge.lines_run(result.truth)
               if Item("line", number) not in wrong]
        never = [item.number for item in judge.items if item.what == "line" and item not in wrong
                 and item.number - 1 in ran and not judge.count_range(item, result.truth)[1]]
        source = self.folder / f"program.{judge.toolchain.dialect.suffix}"
        draw = random.Random(judge.program.seed)
        for numbers, expected, kind in (ran, judge.program.name, "lost"), (never, "", "false"):
            for number in draw.sample(numbers, min(1, len(numbers))):
                answer = run(PROFKEEP, "who", self.output, f"{source}:{number}").stdout.strip()
                if answer != expected:
                    yield Fault(kind, Item("line", number), repr(answer), repr(expected), "who")

    def judge_labels(self, results: list[Result]) -> None:
        labelled = [result for result in results if self.label_of(result.judge)]
        labels = [self.label_of(result.judge) for result in labelled]
        self.judge_view("label", readers.by_labels(self.output, labels), labelled)
        for result in labelled[:PROGRAMS_ASKED_WHO]:
            result.faults += list(self.who_faults(result))

    def judge_files(self, results: list[Result]) -> None:
        toolchain = self.batch.toolchain
        stock = readers.by_stock_tool(toolchain, self.folder, list(self.output.glob("*.profraw")))
        for result in results:
            if self.batch.route != "raw":
                result.faults += result.judge.stock_faults(stock, result.truth)
            elif toolchain.files == "llvm" and toolchain.language != "rust":
                # Clang gives each function's entry a counter, so an exact file has its calls.
                result.faults += [fault._replace(view="raw")
                                  for fault in result.judge.faults(stock, result.truth)
                                  if fault.item.what == "function"]

    def judge(self) -> BatchResult:
        results = [self.result_of(index) for index in range(len(self.judges))]
        self.judge_view("report", readers.by_profkeep(self.output), results)
        if self.live_ledgers and self.batch.route != "no-bpf":
            self.judge_snapshot(results)
        self.judge_labels(results)
        self.judge_files(results)

        account = json.loads((self.output / "run.json").read_text())
        causes = Counter(note["cause"] for note in account["notes"])
        says_unverified = any("unverified" in cause for cause in causes)
        is_killed = any(ending.way == "kill" for ending in self.endings)
        complaints = []
        if self.batch.route == "no-bpf" and is_killed and not says_unverified:
            complaints.append("no note says that the killed processes' lines are unverified")
        findings = [f"{finding['cause']} ({finding['count']})"
                    for finding in account["losses"] + account["notes"]]
        return BatchResult(self.batch, self.folder, results, findings, complaints)


def try_batch(batch: Batch) -> BatchResult:
    for name in list(os.environ):
        if name.startswith(("LLVM_PROFILE", "GCOV_", "PROFKEEP_AGENT", "PROFKEEP_LABEL")):
            del os.environ[name]
    toolchain = batch.toolchain
    programs = [draw_program(toolchain.dialect, batch.seed, number) for number in batch.numbers]
    source, first_lines = workshop.source_of(toolchain.dialect, programs)
    judges = [Judge(toolchain, *pair) for pair in zip(programs, first_lines)]
    with workshop.binary_folder(toolchain, batch.build, ROUTES[batch.route][0], source) as folder:
        trial = Trial(batch, judges, folder)
        trial.perform()
        result = trial.judge()
        if not batch.keeps_files:
            trial.clean()
    return result
