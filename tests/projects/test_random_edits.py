"""`who --diff` names every test whose result a random edit of a random function changes."""
import difflib
import json
import os
import random
import re
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC
from support.tools import PROFKEEP, need, run

INPUTS = range(24)
EDITS = 400 if os.environ.get("PROJECTS") == "full" else 60
HEAD = ["extern unsigned fuel;", "void burn(void);", "unsigned f(unsigned x)", "{",
        "unsigned sum = 0;"]
# Prints the result of each function for each input. An edit can make a loop endless.
DRIVER = """#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
unsigned fuel, %s;
static unsigned (*all[])(unsigned) = {%s};
static jmp_buf stop;
void burn(void) { if (++fuel > 999) longjmp(stop, 1); }
int main(int argc, char **argv) {
    for (volatile unsigned i = 0; i < sizeof(all) / sizeof(*all); i++, puts(""))
        for (volatile int j = 1; j < argc; j++, fuel = 0)
            if (setjmp(stop)) printf("endless "); else printf("%%u ", all[i](atoi(argv[j])));
}"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def simple(self):
        return f"sum = sum * 31 + {self.random.randrange(99)};"

    def condition(self):
        return f"(x + sum) % {self.random.randrange(2, 5)} == {self.random.randrange(2)}"

    def block(self, depth, jumps):
        return [line for _ in range(self.random.randint(1, 3))
                for line in self.statement(depth, jumps)]

    def statement(self, depth, jumps):
        def inner(*more):
            return self.block(depth - 1, [*jumps, *more])

        test = self.condition()
        forms = [
            lambda: [self.simple()],
            lambda: ["sum +=", "x > 9 ?", "3 :", "4;"],
            lambda: [f"if ({test})", self.random.choice([self.simple(), *jumps])],
            lambda: [f"if ({test})", self.simple(), "else", self.simple()],
            lambda: [f"if ({test}) {{", *inner(), self.random.choice(jumps), "}"],
            lambda: [f"if ({test} &&", f"{self.condition()}) {{", *inner(), "} else {",
                     *inner(), "}"],
            lambda: ["for (unsigned i = 0;", "burn(), i < x % 3;", "i++) {",
                     *inner("break;", "continue;"), "}"],
            lambda: ["do {", *inner("break;"), "} while (burn(), fuel % 3 == 1);"],
            lambda: ["switch ((x + sum) % 5) {", "case 0:", *inner(), "break;", "case 1:",
                     "case 2:", *inner(), "default:", *inner("break;"), "}"],
        ]
        return self.random.choice(forms[2:] if depth else forms[:4])()

    def function(self):
        body = [line for _ in range(3) for line in self.statement(2, ["return sum;", "goto out;"])]
        return [*HEAD, *body, self.simple(), "out:", "return sum + 1;", "}"]

    def edit(self, lines):
        """Edits one line, or two neighbours."""
        at = self.random.randrange(len(HEAD), len(lines) - 2)
        if self.random.randrange(3) == 0:
            lines = self.edit_line(lines, at + 1)
        return self.edit_line(lines, at)

    def edit_line(self, lines, at):
        line = lines[at]
        return [*lines[:at], *self.random.choice([
            [], [self.simple(), line], [f"if ({self.condition()})", line], ["return 7;", line],
            ["case 3:", line], ["else", line], [line.replace("&&", "||").replace("else", "")],
            [re.sub(r"\d+", lambda number: str(int(number[0]) + 3), line, count=1)],
            [line.replace("break", "continue").replace("goto out", "return 5")],
        ]), *lines[at + 1:]]


def text(lines):
    return "\n".join(lines) + "\n"


def valid_versions(original, writer):
    """The original, and those of its edits that compile."""
    versions = [original, *(writer.edit(original) for _ in range(2 * EDITS))]
    for number, version in enumerate(versions):
        Path(f"v{number}.c").write_text(text(version))
    errors = run(need(CLANG), "-w", "-fsyntax-only", *Path().glob("v*.c"), status=None).stderr
    invalid = {int(number) for number in re.findall(r"^v(\d+)\.c:.*error", errors, re.M)}
    valid = [version for number, version in enumerate(versions)
             if number not in invalid and version != original]
    return [original, *valid[:EDITS]]


def write_driver(names):
    Path("driver.c").write_text(DRIVER % (", ".join(f"{name}(unsigned)" for name in names),
                                          ", ".join(names)))


def results_of(versions):
    names = [f"f{number}" for number in range(len(versions))]
    Path("all.c").write_text("".join(text(version).replace(" f(", f" {name}(")
                                     for name, version in zip(names, versions)))
    write_driver(names)
    run(need(CLANG), "-w", "all.c", "driver.c", "-o", "all")
    return [line.split() for line in run("./all", *INPUTS).stdout.splitlines()]


@pytest.mark.parametrize("seed, compiler, flags", [
    (1, GCC, "-O0 --coverage"), (2, GCC, "-O2 --coverage"),
    (3, CLANG, "-fprofile-instr-generate -fcoverage-mapping")])
def test_no_test_that_an_edit_changes_is_left_out(work, seed, compiler, flags):
    writer = Writer(seed + int(os.environ.get("SEED", 0)))
    versions = valid_versions(writer.function(), writer)
    results = results_of(versions)
    Path("f.c").write_text(text(versions[0]))
    write_driver(["f"])
    run(need(compiler), "-w", "-g", *flags.split(), "f.c", "driver.c", "-o", "program",
        *run(PROFKEEP, "flags", *["--gcc"] * (compiler == GCC)).stdout.split())
    run(PROFKEEP, "run", "--no-bpf", "--label-env", "TEST", "--", "sh", "-c",
        "; ".join(f"TEST={x} ./program {x}" for x in INPUTS))

    named_in_all = changed_in_all = 0
    for version, result in zip(versions[1:], results[1:]):
        changed = {str(x) for x in INPUTS if result[x] != results[0][x]}
        # The run is of the old side of one diff, and of the new side of the other.
        for old, new in (versions[0], version), (version, versions[0]):
            diff = text(difflib.unified_diff(old, new, "f.c", "f.c", lineterm=""))
            answer = json.loads(run(PROFKEEP, "who", "--diff", "-", "--json", input=diff).stdout)
            assert answer["whole"] and changed <= set(answer["labels"]), diff
            named_in_all += len(answer["labels"])
            changed_in_all += len(changed)
    assert 0 < changed_in_all and named_in_all < 0.8 * 2 * (len(versions) - 1) * len(INPUTS)
