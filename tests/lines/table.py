"""The summary of many programs, and the account of one that failed."""
from collections import Counter, defaultdict

from .trial import BatchResult, Result
from .verdict import Fault

COLUMNS = ("programs", "exact", "unverified", "lines run", "lost", "false", "miscounted",
           "functions", "branches", "labels", "stock")
LEGEND = """\
lost, false, miscounted: lines of the reports; false is shown as run, and never ran
functions, branches: wrong counts; labels: further faults of `report --label` and `who`
stock: lines lost, negative or huge in llvm-cov or gcov; calls that --raw changed"""
# The share of programs that must be exact. No build may lose a line.
EXACT_SHARE = {"O0": 1.0, "O2": 0.95, "no-g": 0.0}


def column_of(fault: Fault) -> str:
    if fault.view in ("stock", "raw"):
        return "stock"
    if fault.view in ("label", "who"):
        return "labels"
    return {"line": fault.kind, "function": "functions", "branches": "branches"}[fault.item.what]


def is_exact(result: Result) -> bool:
    return all(column_of(fault) == "stock" for fault in result.faults)


class Table:
    def __init__(self) -> None:
        self.rows: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        self.programs_by_way: Counter[str] = Counter()
        self.failures_by_way: Counter[str] = Counter()
        self.complaints: list[str] = []

    def add(self, outcome: BatchResult) -> None:
        batch = outcome.batch
        row = self.rows[batch.toolchain.name, batch.build, batch.route]
        self.complaints += [f"{batch.toolchain.name}: {text}" for text in outcome.complaints]
        for result in outcome.results:
            row["programs"] += 1
            if result.is_unverified:
                row["unverified"] += 1
                continue
            row["exact"] += is_exact(result)
            row["lines run"] += len(result.judge.lines_run(result.truth))
            row.update(map(column_of, result.faults))
            # A .gcda cannot show some lines without inventing a branch; see docs/gcc.md.
            row["unshowable"] += sum((fault.view, fault.kind) == ("stock", "lost")
                                     for fault in result.faults if batch.toolchain.files != "llvm")
            self.programs_by_way[result.ending.way] += 1
            self.failures_by_way[result.ending.way] += not is_exact(result)

    def missed_targets(self) -> list[str]:
        totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for (toolchain, build, _), row in self.rows.items():
            totals[toolchain, build] += row
        return self.complaints + [
            f"{toolchain} {build}" for (toolchain, build), row in totals.items()
            if row["lost"] or row["stock"] > row["unshowable"]
            or row["exact"] < EXACT_SHARE[build] * (row["programs"] - row["unverified"])]

    def show(self) -> None:
        print(f"\n{'':29}" + "".join(f"  {column}" for column in COLUMNS))
        for (toolchain, build, route), row in self.rows.items():
            print(f"{toolchain:15}{build:5}{route:9}"
                  + "".join(f"{row[column]:{len(column) + 2}}" for column in COLUMNS))
        print(LEGEND)
        if failures := +self.failures_by_way:
            print("not exact, by ending:", ", ".join(
                f"{way} {count}/{self.programs_by_way[way]}"
                for way, count in failures.most_common()))


def describe(fault: Fault) -> str:
    truth = f", truly {fault.true}" if fault.true else ""
    return f"{fault.view}: {fault.item.what} {fault.kind}, shown {fault.shown}{truth}"


def show_source(result: Result, shows_all: bool) -> None:
    """Prints the functions that have faults, with the true counts."""
    lines = result.judge.lines
    functions = {lines[fault.item.number].function for fault in result.faults}
    # The head of a block has the block's first slot too; the later line is the slot's own.
    places = {slot: number for number, line in lines.items() for slot in line.slots}
    marks: dict[int, list[str]] = defaultdict(list)
    for index, log in enumerate(result.ledger.logs):
        visited = [places[slot] for slot in log if slot in places]
        if index:
            marks[visited[0]].append(f"log {index} begins")
        marks[visited[-1]].append(f"log {index} ends")
    for number, line in lines.items():
        if shows_all or line.function in functions:
            notes = [describe(fault) for fault in result.faults if fault.item.number == number]
            count = result.truth.low[line.slots[0]] if line.slots else ""
            print(f"{'!' if notes else ' '}{number:6}{count:>5} | {line.text}"
                  + "".join(f"  <- {note}" for note in marks[number] + notes))


def show_failure(outcome: BatchResult, result: Result, options: str, detail: str) -> None:
    batch = outcome.batch
    kinds = Counter(f"{fault.view} {fault.item.what} {fault.kind} "
                    f"({result.judge.lines[fault.item.number].kind})" for fault in result.faults)
    print(f"\n{batch.toolchain.name} {batch.build} {batch.route} {result.judge.program.name}: "
          f"ending {result.ending}, {len(result.ledger.logs)} processes and threads: "
          f"{', '.join(list(kinds)[:6]) or 'exact'}")
    if detail != "brief":
        show_source(result, detail == "all")
    print(f"replay: make lines SEED={batch.seed} ARGS='--toolchain {batch.toolchain.name} "
          f"--build {batch.build} --route {batch.route}{options} "
          f"--only {result.judge.program.number}'", flush=True)
