"""Building and checking programs/tree/mixed.c, a program with a library and a named counter."""
import json
from pathlib import Path

from support import gcov
from support.runs import COVERAGE, TREE
from support.tools import need, run

from .compilers import GCC, OLD_CLANG

COMPILERS = {"clang": [OLD_CLANG, *COVERAGE], "gcc": [GCC, "--coverage"]}


def build(toolchain, program_flags, library_flags):
    """Makes ./mixed and ./libmixed.so."""
    name, *instrument = COMPILERS[toolchain]
    compiler = [need(name), *instrument, "-D_GNU_SOURCE"]
    run(*compiler, "-shared", "-fPIC", TREE / "library.c", *library_flags, "-o", "libmixed.so")
    run(*compiler, TREE / "mixed.c", "-L.", "-lmixed", "-Wl,-rpath,$ORIGIN", *program_flags,
        "-o", "mixed")


def check(shop, route, toolchain, scenario="forks", launcher=()):
    for old in Path().glob("*.gcda"):
        old.unlink()
    sandboxed = scenario != "forks"  # then the child shares its parent's counters
    output = shop.collect(route, *launcher, "./mixed", scenario, out=f"out-{route.name}",
                          complete=not sandboxed)
    assert output.causes() | output.counting_notes == (
        {"shared-with-child"} if sandboxed else set())
    assert [module["routes"] for module in output.run["modules"]] == [["region"]] * 2
    if toolchain == "clang":
        counts = [output.calls()[name] for name in ("hit", "library_hit")]
    else:
        counts = [gcov.calls(*Path().glob("*.gcda"), function=name)
                  for name in ("hit", "library_hit")]
    assert counts == [120, 12]
    assert json.loads((output.path / "counters.json").read_text())["counters"] == {"named": 11}
