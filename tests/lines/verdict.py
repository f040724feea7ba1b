"""Compares the counts that a tool shows with a program's record."""
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .program import Line, Outcome, Program, Role
from .readers import Shown
from .workshop import Toolchain

HUGE = 2 ** 31

# Kinds of line whose count the stock tool has wrong in some undisturbed runs, by compiler.
STOCK_IS_WRONG = {
    # A line has at least the count of the region that it begins in, which here is the statement's.
    "clang": {"spread-if-last", "do-while"},
    "rustc": set(),
    # A statement's first line gets the code, or some of the branches, of its later lines.
    "gcc": {"spread-first", "spread-if", "spread-if-last"},
    # The first line of a call is entered again after its arguments.
    "clang-gcov": {"spread-first", "spread-if", "spread-if-last"},
}


class Item(NamedTuple):
    what: str  # line, function or branches
    number: int


class Fault(NamedTuple):
    # lost: ran, and is shown as not run; false: the reverse; miscounted: any other difference.
    kind: str
    item: Item
    shown: str
    true: str
    # Where it was shown: report, snapshot, label, who, stock or raw.
    view: str = "report"


@dataclass(frozen=True)
class Truth:
    """The least and greatest count of each slot. They differ after a kill between statements."""
    low: Counter[int]
    high: Counter[int]


def truth_between_statements(program: Program, counts: Counter[int], log: list[int],
                             path: list[int]) -> Truth:
    """The branch last decided may not have been taken, and the next statement may have begun."""
    last = [slot for slot in log[-1:] if program.roles[slot] is Role.OUTCOME]
    return Truth(counts - Counter(last), counts + Counter(path[len(log):len(log) + 1]))


def kind_of_fault(shown: int, low: int, high: int) -> str:
    if low <= shown <= high:
        return ""
    if shown == 0:
        return "lost"
    return "false" if high == 0 else "miscounted"


class Judge:
    """Judges one program, whose first line has the number `first_line` in its batch."""

    def __init__(self, toolchain: Toolchain, program: Program, first_line: int) -> None:
        self.toolchain = toolchain
        self.program = program
        self.lines = dict(enumerate(program.lines, first_line))
        self.items = list(self.all_items())
        self.left_out: list[Fault] = []

    def outcomes(self, line: Line) -> tuple[Outcome, ...]:
        if self.toolchain.language == "rust":
            return ()  # stable rustc counts no branches
        return line.regions_branches if self.toolchain.files == "llvm" else line.arcs_branches

    def all_items(self) -> Iterator[Item]:
        has_regions = self.toolchain.files == "llvm"
        family = self.toolchain.files
        if has_regions:
            family = "rustc" if self.toolchain.language == "rust" else "clang"
        unsound = STOCK_IS_WRONG[family]
        if family == "gcc" and self.toolchain.language == "c":
            # The code of all arguments has the call's first line. The last has only what follows.
            unsound = unsound | {"spread-last"}
        for number, line in self.lines.items():
            if line.slots and line.kind not in unsound:
                yield Item("line", number)
            if line.entry:
                yield Item("function", number)
            if self.outcomes(line) and (has_regions or line.kind not in unsound):
                yield Item("branches", number)

    def calibrate(self, stock: Shown, counts: Counter[int]) -> None:
        """Takes what the stock tool shows of the rehearsal, and the rehearsal's record."""
        self.left_out = list(self.faults(stock, Truth(counts, counts), must_list=True))
        if self.toolchain.files == "llvm":
            # llvm-cov lists the branches of each instance of a template apart.
            self.left_out = [fault for fault in self.left_out
                             if (fault.kind, fault.item.what) != ("unlisted", "branches")]
            return
        wrong = {fault.item for fault in self.left_out}
        if self.toolchain.files == "clang-gcov":
            # Where llvm-cov miscounts a line, it has those around it right only by chance.
            functions = {self.lines[fault.item.number].function for fault in self.left_out
                         if fault.kind != "unlisted"}
            wrong |= {item for item in self.items if item.what != "function"
                      and self.lines[item.number].function in functions}
        self.items = [item for item in self.items if item not in wrong]

    def count_range(self, item: Item, truth: Truth) -> tuple[int, int]:
        line = self.lines[item.number]
        if item.what == "function":
            return truth.low[line.entry], truth.high[line.entry]
        return line.count_range(truth.low, truth.high)

    def branch_fault(self, item: Item, shown: list[int], truth: Truth) -> Fault | None:
        line = self.lines[item.number]
        # gcov's order of outcomes depends on the layout of the code, and a macro's is arbitrary.
        arrange = list if self.toolchain.files == "llvm" and line.kind != "macro-if" else sorted
        accepted = [arrange([sum(counts[slot] for slot in outcome)
                             for outcome in self.outcomes(line)])
                    for counts in (truth.high, truth.low)]
        if line.kind == "case":
            # From LLVM 20 on, a case has no count for "not this case".
            accepted += [counts[:1] for counts in accepted]
        if arrange(shown) in accepted or not shown and not any(accepted[0]):
            return None
        return Fault("miscounted", item, str(shown), str(accepted[0]))

    def faults(self, shown: Shown, truth: Truth, must_list: bool = False) -> Iterator[Fault]:
        for item in self.items:
            if item.what == "branches":
                branches = shown.branches.get(item.number, [])
                if must_list and len(branches) != len(self.outcomes(self.lines[item.number])):
                    yield Fault("unlisted", item, str(branches), "")
                elif fault := self.branch_fault(item, branches, truth):
                    yield fault
                continue
            counts = shown.lines if item.what == "line" else shown.functions
            low, high = self.count_range(item, truth)
            if must_list and item.number not in counts:
                yield Fault("unlisted", item, "-", str(low))
            elif kind := kind_of_fault(counts[item.number], low, high):
                yield Fault(kind, item, str(counts[item.number]),
                            str(low) if low == high else f"{low} to {high}")

    def stock_faults(self, shown: Shown, truth: Truth) -> Iterator[Fault]:
        """A stock tool may miscount, but must lose no line and show nothing negative or huge."""
        for fault in self.faults(shown, truth):
            if fault.kind == "lost" and fault.item.what == "line":
                yield fault._replace(view="stock")
        for number in self.lines:
            for what, counts in (("line", [shown.lines[number]]),
                                 ("function", [shown.functions[number]])):
                if not all(0 <= count < HUGE for count in counts):
                    yield Fault("huge", Item(what, number), str(counts), "", "stock")

    def lines_run(self, truth: Truth) -> list[int]:
        return [item.number for item in self.items
                if item.what == "line" and self.count_range(item, truth)[0]]
