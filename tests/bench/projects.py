"""Real projects, from Debian's source packages: how to build each, and to run part of its tests."""
import json
import os
import re
import shutil
from pathlib import Path

from harness import CACHE, HERE, SCRATCH, check, flags
from support import compilers

DEBIAN_SUITE = "bookworm"


def lines_in_tracefile(text):
    """The (path, number) of each line that an lcov tracefile shows as run."""
    lines, path = set(), None
    for line in text.splitlines():
        key, _, value = line.partition(":")
        if key == "SF":
            path = os.path.realpath(value)
        elif key == "DA" and int(value.split(",")[1]):
            lines.add((path, int(value.split(",")[0])))
    return lines


class Project:
    """The tree "linked" is a copy of the built tree "stock", linked again with profkeep's runtime.

    So both have the same objects, which name the sources and .gcda files of "stock".
    """
    name = ""
    runtime_options = ()  # of `profkeep flags`

    def tree(self, kind):
        return (CACHE / "projects" / self.name / kind).resolve()

    def build(self, kind):
        stock, tree = self.tree("stock"), self.tree(kind)
        if not stock.exists():
            check(HERE.parent / "debian" / "source", DEBIAN_SUITE, self.name, stock)
        self.make(stock, [])
        if kind == "linked":
            shutil.rmtree(tree, ignore_errors=True)
            check("cp", "-a", stock, tree)
            self.forget_programs(tree)
            self.make(tree, flags(*self.runtime_options))
        return tree


class Git(Project):
    """Built as by git's own `make coverage`. Nearly every test is a few short processes."""
    name = "git"
    runtime_options = ("--gcc",)
    TESTS = "t0021-conversion t7508-status t0061-run-command t0005-signals".split()
    WITHOUT = "CURL EXPAT GETTEXT OPENSSL PERL PYTHON TCLTK".split()

    def make(self, tree, runtime):
        check("make", "-s", f"-j{os.cpu_count()}", "-C", tree, f"CC={compilers.GCC}",
              "CFLAGS=-O0 -g --coverage -fdata-sections", f"LDFLAGS={' '.join(runtime)}",
              *(f"NO_{part}=1" for part in self.WITHOUT))

    def forget_programs(self, tree):
        """git's Makefile links again by itself, but these scripts have the old tree's path."""
        shutil.rmtree(tree / "bin-wrappers")

    def command(self, tree, tests):
        """glibc's checks of malloc() are off: with them, libgcov can deadlock after a fork."""
        script = 'cd "$0/t" && printf "./%s.sh\\n" "$@" | xargs -P 2 -n 1 sh'
        return ["env", "TEST_NO_MALLOC_CHECK=1", "sh", "-c", script, tree, *tests]

    def forget_counts(self):
        for counts in self.tree("stock").rglob("*.gcda"):
            counts.unlink()

    def outcomes(self, log):
        """How many tests passed, and how many failed."""
        return (len(re.findall(r"^ok \d+ - ", log, re.M)),
                len(re.findall(r"^not ok \d+ - (?!.*# TODO)", log, re.M)))

    def stock_lines(self):
        tree = self.tree("stock")
        reports = check(compilers.GCOV, "--json-format", "--stdout", *tree.rglob("*.gcda"))
        return {(os.path.normpath(Path(report["current_working_directory"], file["file"])),
                 line["line_number"])
                for report in map(json.loads, reports.splitlines()) for file in report["files"]
                for line in file["lines"] if line["count"]}


class Redis(Project):
    """Its tests start servers, which fork to save, and they kill some of those."""
    name = "redis"
    TESTS = ("integration/rdb integration/aof integration/logging integration/shutdown "
             "unit/shutdown unit/other unit/type/hash").split()
    PROGRAMS = "redis-server", "redis-cli", "redis-benchmark"
    COVERAGE = "-fprofile-instr-generate -fcoverage-mapping"

    def make(self, tree, runtime):
        """The runtime goes among the libraries, since other link flags would rebuild it all."""
        check("make", "-s", f"-j{os.cpu_count()}", "-C", tree / "src", f"CC={compilers.NEW_CLANG}",
              "MALLOC=libc", "OPTIMIZATION=-O0", f"REDIS_CFLAGS=-w {self.COVERAGE}",
              f"FINAL_LDFLAGS=-rdynamic {self.COVERAGE}",
              f"FINAL_LIBS=-lm -ldl -lrt -pthread {' '.join(runtime)}")

    def forget_programs(self, tree):
        for program in self.PROGRAMS:
            (tree / "src" / program).unlink()

    def command(self, tree, tests):
        script = 'cd "$0" && TERM=dumb ./runtest --clients 4 --durable "$@"'
        return ["sh", "-c", script, tree, *(word for test in tests for word in ("--single", test))]

    def forget_counts(self):
        """They are in the scratch directory, which is emptied anyway."""

    def outcomes(self, log):
        return (len(re.findall(r"^\[ok\]", log, re.M)),
                len(re.findall(r"^\[(err|exception)\]", log, re.M)))

    def stock_lines(self):
        merged = SCRATCH / "all.profdata"
        check(f"llvm-profdata-{compilers.NEW_LLVM}", "merge", *SCRATCH.glob("*.profraw"),
              "-o", merged)
        export = [f"llvm-cov-{compilers.NEW_LLVM}", "export", "--format=lcov",
                  f"--instr-profile={merged}"]
        return lines_in_tracefile("".join(check(*export, self.tree("stock") / "src" / program)
                                          for program in self.PROGRAMS))


PROJECTS = {project.name: project for project in (Git(), Redis())}
