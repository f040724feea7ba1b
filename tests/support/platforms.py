"""The counters runtime on another libc or processor, collected by this machine's own agent."""
import json
import os
import shutil
from pathlib import Path

from support import cases, gcov
from support.runs import COVERAGE, ORDINARY
from support.tools import NOBODY, PROGRAMS, run

from .compilers import GCC

CASES = cases.with_heavy_calls(100_000)
NAMED_SOURCE = PROGRAMS / "platform/named.c"


class Platform:
    """Builds the cases once with `compiler`, a whole command. `launch` makes a program runnable."""

    def __init__(self, shop, name, compiler, launch=None, gcc=GCC):
        self.shop, self.gcc = shop, gcc
        self.is_gcc = not set(COVERAGE) <= set(compiler)
        self.folder = shop.common_dir / name
        self.folder.mkdir()
        if os.geteuid() == 0:
            shutil.chown(self.folder, NOBODY)
        self.program, self.library = self.folder / "cases", self.folder / "library.so"
        run(*compiler, "-D_GNU_SOURCE", "-DHEAVY_CALLS=100000", "-fprofile-update=atomic",
            cases.SOURCE, "-o", self.program)
        if "-static" not in compiler:
            run(*compiler, "-shared", "-fPIC", cases.LIBRARY_SOURCE, "-o", self.library)
        if launch:
            self.program = launch(self.program)

    def check(self, case):
        for old in self.folder.glob("*.gcda"):
            old.unlink()
        output = self.shop.collect(ORDINARY, self.program, case.name, self.library,
                                   status=case.status)
        assert {way for module in output.run["modules"] for way in module["routes"]} == {"region"}
        assert case.name != "forks" or not output.counting_notes
        assert case.count == (output.hits() if not self.is_gcc else sum(
            gcov.calls(*self.folder.glob("*.gcda"), function=function, compiler=self.gcc)
            for function in ("hit", "library_hit")))


def check_named(shop, program):
    shop.collect(ORDINARY, program, status=137)
    assert json.loads(Path("out/counters.json").read_text())["counters"] == {"calls": 120}
