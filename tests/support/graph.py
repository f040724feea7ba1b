"""Checks the graphs of a program's functions against a run that QEMU traces.

Each step of the run must be an edge, and the graphs' increments must add up to the counters that
tests/programs/graph/dump.c writes at the end.
"""
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from support.tools import BUILD, PROGRAMS, need, run

SOURCES = PROGRAMS / "graph"
CHECK = BUILD / "tests" / "graph" / "check"
# QEMU renamed the first of these in version 8.1.
ENVIRONMENT = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1",
               "LLVM_PROFILE_FILE": "/dev/null"}


@dataclass
class Verdict:
    faults: list = field(default_factory=list)
    edges: int = 0
    counters: int = 0  # that rose
    exact_counters: int = 0  # of these, with a known amount for every store
    ways: dict = field(default_factory=dict)  # by callee, how many a call's selector tells apart


def counters_of(module):
    """The addresses of clang's, rustc's and GCC's arc counters."""
    ranges = []
    for line in run("readelf", "-SsW", module).stdout.splitlines():
        words = line.replace("[ ", "[").split()
        if words[1:2] == ["__llvm_prf_cnts"]:
            ranges.append((int(words[3], 16), int(words[5], 16)))
        elif len(words) == 8 and words[7].startswith(("__gcov0.", "__llvm_gcov_ctr")):
            ranges.append((int(words[1], 16), int(words[2], 0)))
    return {word for start, size in ranges for word in range(start, start + size, 8)}


def read_memory(folder):
    lines = [[int(word, 16) for word in line.split()]
             for line in (folder / "memory").read_text().splitlines()]
    return tuple(lines[0]), dict(lines[1:])


def trace(emulator, module):
    """The checker's lines, and the module's words at the end."""
    emulator = [need(emulator[0]), *emulator[1:]]
    run(*emulator, module, cwd=module.parent, env={"LLVM_PROFILE_FILE": "/dev/null"})
    (bias, end), _ = read_memory(module.parent)
    with subprocess.Popen([CHECK, module, f"{bias:x}"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as check:
        pipe = check.stdin.fileno()
        run(*emulator, "-d", "exec,nochain", "-dfilter", f"{bias:#x}+{end:#x}", "-D",
            f"/proc/self/fd/{pipe}", module, cwd=module.parent, env=ENVIRONMENT, pass_fds=[pipe])
        lines = check.communicate()[0].splitlines()
    assert check.returncode == 0
    bounds, memory = read_memory(module.parent)
    assert bounds == (bias, end), "QEMU loaded the module at another address"
    return lines, memory


def check_run(emulator, module):
    lines, memory = trace(emulator, module)
    counters = counters_of(module)
    verdict = Verdict()
    sums = {}
    for line in lines:
        kind, *words = line.split()
        if kind == "word":
            address, *sums[address] = (int(word, 16) for word in words)
        elif kind == "selector":
            verdict.ways[int(words[0], 16)] = int(words[1], 16)
        elif kind == "edges":
            verdict.edges = int(words[0], 16)
        else:
            verdict.faults.append(line)
    for counter in sorted(counters):
        known, unknown = sums.get(counter, (0, 0))
        value = memory.get(counter, 0)
        if value < known or (value > known and not unknown):
            verdict.faults.append(f"counter {counter:x} is {value}, and the graphs add {known}")
        verdict.counters += value > 0
        verdict.exact_counters += value > 0 and not unknown
    return verdict


def build(compiler, flags):
    """In the working directory. `compiler` is a command, and `flags` instrument and optimise."""
    run(*compiler, *flags, "-fexceptions", "-c", SOURCES / "forms.c")
    if "clang" in compiler[0]:
        run(*compiler, *flags, "-fno-exceptions", "-c", SOURCES / "small.cc")
    run(*compiler, "-D_GNU_SOURCE", "-c",
        *(SOURCES / name for name in ("main.c", "dump.c", "throw.c")))
    run(*compiler, *flags, *sorted(Path().glob("*.o")), "-o", "program")
    return Path("program").resolve()


def check_forms(emulator, compiler, flags):
    program = build(compiler, flags)
    verdict = check_run(emulator, program)
    assert verdict.faults == []
    assert verdict.edges > 100 and verdict.counters > 50
    assert verdict.exact_counters > 0.75 * verdict.counters
    if "-O0" in flags and "clang" in compiler[0]:
        [destructor] = [int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines()
                        if line.endswith(" _ZN5GuardD2Ev")]
        assert verdict.ways[destructor] == 2
