"""Programs with one function of very many counters, which keep their own account of each."""
import re
from pathlib import Path

from support.tools import PROGRAMS, need, run

from .compilers import GCC

SOURCE = PROGRAMS / "kernel/bulk.c"
TOOLCHAINS = ["llvm", "gcc"]


def make_gcc_padding(counters):
    """No C compiles quickly to so many counters, so this enlarges the array in GCC's assembly."""
    Path("pad.c").write_text("void pad(void) {}\n")
    run(need(GCC), "--coverage", "-S", "pad.c")
    text, edits = re.subn(r"\.local\s+__gcov0\.pad\s+\.comm\s+__gcov0\.pad,8,8",
                          f".comm __gcov0.pad,{8 * counters},8", Path("pad.s").read_text())
    text, more = re.subn(r"\.long\s+1(\s+\.zero\s+4\s+\.quad\s+__gcov0\.pad)",
                         rf".long {counters}\1", text)
    assert (edits, more) == (1, 1)
    Path("pad.s").write_text(text.replace("__gcov0.pad", "pad_counters"))


def build_with_gcc(counters):
    make_gcc_padding(counters)
    run(GCC, "--coverage", "-fprofile-update=atomic", "-D_GNU_SOURCE", f"-DCOUNTERS={counters}",
        "-DFIRST_COUNTER=pad_counters", "-pthread", SOURCE, "pad.s", "-o", "bulk")
    return Path("bulk").resolve()


def build(shop, toolchain, counters):
    if toolchain == "gcc":
        return build_with_gcc(counters)
    return shop.build(shop.padding(counters), SOURCE, f"-DCOUNTERS={counters}",
                      "-DFIRST_COUNTER=__start___llvm_prf_cnts",
                      instrument=["-fprofile-instr-generate"], name="bulk")


def build_with_both(shop, counters):
    """The ledger is of GCC's counters. LLVM's module is as large, and has counts throughout."""
    make_gcc_padding(counters)
    run(GCC, "-c", "pad.s")
    run("objcopy", "--localize-symbol=pad", "pad.o")
    Path("fill.c").write_text(f"""
        extern long __start___llvm_prf_cnts[];
        __attribute__((constructor)) static void fill(void) {{
            for (int i = 0; i < {counters}; i += 8) __start___llvm_prf_cnts[i]++;
        }}""")
    return shop.build(shop.padding(counters), SOURCE, Path("fill.c").resolve(),
                      Path("pad.o").resolve(), "-lgcov", f"-DCOUNTERS={counters}",
                      "-DFIRST_COUNTER=pad_counters", instrument=["-fprofile-instr-generate"])


def check(output, toolchain):
    """Both formats hold a function's counters as they lie in memory."""
    ledger = Path("ledger").read_bytes()
    assert any(ledger)
    [file] = output.profiles if toolchain == "llvm" else [Path("pad.gcda")]
    is_exact = ledger in file.read_bytes()  # apart, since pytest would print both
    assert is_exact
