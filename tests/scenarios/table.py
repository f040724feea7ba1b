"""Prints the outcomes by toolchain and route, and single failures."""
from collections import Counter, defaultdict

from .scenario import ROUTES, family_of
from .verdict import EXACT, EXCUSED, HARMED, UNEXCUSED, WRONG

RIGHT_ANYWAY = "right anyway"  # incomplete, with every count exact
COLUMNS = ("scenarios", EXACT, EXCUSED, UNEXCUSED, RIGHT_ANYWAY, HARMED, WRONG)
MAX_MISTAKES = 4


class Table:
    def __init__(self):
        self.rows = defaultdict(Counter)
        self.causes = Counter()

    def add(self, result):
        scenario, verdict = result.batch[0], result.verdict
        row = self.rows[family_of(scenario.toolchain), scenario.route]
        row.update(["scenarios", verdict.outcome])
        if verdict.outcome in (EXCUSED, UNEXCUSED) and not verdict.mistakes:
            row[RIGHT_ANYWAY] += 1
        self.causes.update({(verdict.outcome, cause) for cause in verdict.causes})

    def show(self):
        def show_row(toolchain, route, cells):
            print(f"{toolchain:12}{route:16}",
                  *(f"{cells[column]:>{len(column) + 1}}" for column in COLUMNS))

        show_row("toolchain", "route", {column: column for column in COLUMNS})
        for key in sorted(self.rows, key=lambda key: (key[0], ROUTES.index(key[1]))):
            show_row(*key, self.rows[key])
        show_row("all", "", sum(self.rows.values(), Counter()))
        for (outcome, cause), count in sorted(self.causes.items()):
            print(f"{outcome} runs with {cause}: {count}")


def show_result(result):
    verdict = result.verdict
    text = " + ".join(map(str, result.batch))
    print(f"{verdict.outcome}: make scenarios REPLAY='{text}'")
    losses = [f"{cause}: {detail}" for cause, detail in dict(verdict.losses).items()]
    for line in (*losses, *verdict.mistakes[:MAX_MISTAKES]):
        print(f"    {line}")
    print(end="", flush=True)
