"""Checks the graphs of a module's functions against a run that QEMU traces.

The module must be linked with tests/programs/graph/dump.c, which leaves its final counters.
"""
import subprocess
from dataclasses import dataclass, field

from support.tools import BUILD, need, run

CHECK = BUILD / "tests" / "graph" / "check"
# QEMU renamed the first of these in version 8.1.
ENVIRONMENT = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1", "LLVM_PROFILE_FILE": "/dev/null"}


@dataclass
class Verdict:
    faults: list = field(default_factory=list)
    edges: int = 0
    counters: int = 0  # that rose
    exact_counters: int = 0  # of these, with a known amount for every store
    paths: dict = field(default_factory=dict)  # by call, the (counter, amount) pairs on the way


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


def trace(emulator, module, command):
    """The checker's lines, and the module's words at the end."""
    emulator = [need(emulator[0]), *emulator[1:]]
    run(*emulator, *command, cwd=module.parent, env={"LLVM_PROFILE_FILE": "/dev/null"})
    (bias, end), _ = read_memory(module.parent)
    with subprocess.Popen([CHECK, module, f"{bias:x}"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as check:
        pipe = check.stdin.fileno()
        run(*emulator, "-d", "exec,nochain", "-dfilter", f"{bias:#x}+{end:#x}", "-D",
            f"/proc/self/fd/{pipe}", *command, cwd=module.parent, env=ENVIRONMENT, pass_fds=[pipe])
        lines = check.communicate()[0].splitlines()
    assert check.returncode == 0
    bounds, memory = read_memory(module.parent)
    assert bounds == (bias, end), "QEMU loaded the module at another address"
    return lines, memory


def check_run(emulator, module, command):
    lines, memory = trace(emulator, module, command)
    counters = counters_of(module)
    verdict = Verdict()
    sums = {}
    for line in lines:
        kind, *words = line.split()
        if kind == "word":
            address, *sums[address] = (int(word, 16) for word in words)
        elif kind == "path":
            pairs = [tuple(int(part, 16) for part in word.split(":")) for word in words[1:]]
            verdict.paths[int(words[0], 16)] = [pair for pair in pairs if pair[0] in counters]
        elif kind == "edges":
            verdict.edges = int(words[0], 16)
        else:
            verdict.faults.append(line)
    for counter in sorted(counters):
        known, _, unknown = sums.get(counter, (0, 0, 0))
        value = memory.get(counter, 0)
        if value < known or (value > known and not unknown):
            verdict.faults.append(f"counter {counter:x} is {value}, and the graphs add {known}")
        verdict.counters += value > 0
        verdict.exact_counters += value > 0 and not unknown
    return verdict
