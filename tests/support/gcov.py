"""Building with GCC, by either route, and reading .gcda files through its gcov."""
import functools
import json
import os
from collections import Counter
from pathlib import Path

from .compilers import GCC, GCCS
from .tools import PROFKEEP, PROGRAMS, need, need_root, run

SOURCES = PROGRAMS / "gcov"
ROUTES = ["linked", "unlinked"]
COMPILERS = [*GCCS, *os.environ.get("PROFKEEP_TEST_GCC", "").split()]


@functools.cache
def link_flags():
    return run(PROFKEEP, "flags", "--gcc").stdout.split()


def route_flags(route):
    """What a build for this route adds; skips the test when the route cannot be had."""
    if route == "unlinked":
        need_root()
    return link_flags() if route == "linked" else []


def sibling(compiler, tool):
    """The gcov or g++ that goes with a compiler."""
    return need(tool.join(compiler.rsplit("gcc", 1)))


def glibc_calls():
    """An object that lets a musl program link the compilers' runtimes, which are for glibc."""
    run(need("musl-gcc"), "-c", "-fPIC", PROGRAMS / "platform/glibc_calls.c")
    return Path("glibc_calls.o").resolve()


def build(route, *flags, source="steps.c", compiler=GCC, mode="--coverage"):
    """Makes ./program, whose counts go to program.gcda."""
    flags = [*mode.split(), *flags, *route_flags(route)]
    run(need(compiler), *flags, "-c", SOURCES / source, "-o", "program.o")
    run(compiler, "program.o", *flags, "-ldl", "-o", "program")


def report(*files, compiler=GCC, options=()):
    """gcov's account of each source file, in each of these .gcda files."""
    result = run(sibling(compiler, "gcov"), "--json-format", "--stdout", "-b", *options, *files)
    assert not result.stderr
    return [file for line in result.stdout.splitlines() for file in json.loads(line)["files"]]


def calls(*files, function="hit", compiler=GCC):
    return sum(entry["execution_count"]
               for file in report(*files or ["program.gcda"], compiler=compiler)
               for entry in file["functions"] if entry["name"] == function)


def line_counts(source, *files):
    """The count of each line of a source that has code, by its number."""
    counts = Counter()
    for file in report(*files):
        for line in file["lines"] if file["file"].endswith(source) else []:
            counts[line["line_number"]] += line["count"]
    return counts


def line_with(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def stored_files(directory="profkeep.out"):
    """The output directory's own copies, under the names that gcov wants."""
    directory = Path(directory).resolve()
    links = []
    for module in json.loads((directory / "run.json").read_text())["modules"]:
        for entry in filter(lambda entry: "notes" in entry, module.get("objects", [])):
            links.append(directory / f"link-{len(links)}.gcda")
            for suffix, key in (".gcda", "data"), (".gcno", "notes"):
                links[-1].with_suffix(suffix).unlink(missing_ok=True)
                links[-1].with_suffix(suffix).symlink_to(directory / entry[key])
    return links
