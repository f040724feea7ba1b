"""What a file says about its stock runtime, with and without symbols, against nm and objdump.

PROFKEEP_ALL_BUILDS=1 tries every use with every compiler, linker and kind of file.
"""
import itertools
import json
import os
import re

import pytest

from support.runs import Workshop
from support.tools import BUILD, PROGRAMS, need, run

USES = PROGRAMS / "stock" / "uses.c"
ARM64 = "aarch64-linux-gnu-gcc"
RESETS = ["BY_CALL", "BY_ADDRESS", "IN_TABLE", "BY_NAME", "LIKE_EXEC_WRAPPER"]
LLVM_RESETS = ["BY_MERGE", "BY_HAND"]
HARMLESS = ["NOTHING", "NO_WRAPPERS", "ONLY_DUMP", "CHILD_HANDLER", "PARENT_HANDLER"]
LINKED = "linked"  # stands for the flags of profkeep's runtime

BUILDS = [
    ("gcc-12", "-O2"),
    ("gcc-11", "-no-pie -fno-pie -fuse-ld=gold"),
    ("gcc-12", "-O2 -static"),
    ("gcc-12", "-O2 -shared -fPIC -fuse-ld=mold"),
    ("gcc-11", "-O2 -shared -fPIC -fno-plt -fuse-ld=lld"),
    ("gcc-12", "-m32 -static"),
    ("gcc-12", "-m32 -O2 -shared -fPIC"),
    ("gcc-12", f"-O2 {LINKED}"),
    (ARM64, "-O2 -shared -fPIC"),
    (ARM64, "-O2 -static"),
    ("clang-14", "-O2"),
    ("clang-14", "-m32 -static"),
    ("clang-19", "-O2 -shared -fPIC -fno-plt -fuse-ld=lld -Wl,--gc-sections"),
    ("clang-22", "-no-pie -fno-pie -fuse-ld=mold"),
    ("clang-19", f"-O2 {LINKED}"),
]
KINDS = ["-O2", "-O0 -no-pie -fno-pie", "-O2 -static", "-O2 -static-pie", "-O2 -shared -fPIC",
         "-O2 -fno-plt -Wl,-z,now", "-O2 -shared -fPIC -fno-plt -Wl,-z,now", "-O2 -flto",
         "-O2 -ffunction-sections -Wl,--gc-sections", "-O1 -fsanitize=address", "-O2 -rdynamic",
         "-O2 -mcmodel=large", "-O2 -m32", "-m32 -static", "-O2 -m32 -shared -fPIC",
         "-O2 -m32 -no-pie -fno-pie", f"-O2 {LINKED}", f"-O2 -shared -fPIC {LINKED}",
         f"-O2 -static -Wl,--gc-sections {LINKED}"]
EVERYTHING = bool(os.environ.get("PROFKEEP_ALL_BUILDS"))
if EVERYTHING:
    BUILDS += [(compiler, f"{kind} -fuse-ld={linker}") for compiler, kind, linker in
               itertools.product(["gcc-11", "gcc-12", "clang-14", "clang-19", "clang-22"], KINDS,
                                 ["bfd", "gold", "lld", "mold"])]


def facts_of(*files):
    return [json.loads(line) for line in run(BUILD / "asan/stock-facts", *files).stdout.splitlines()]


def tool_for(compiler, name):
    return need(f"aarch64-linux-gnu-{name}" if compiler == ARM64 else name)


def build(compiler, flags, use):
    """The file, or None when the toolchain cannot make that kind."""
    is_gcc = "gcc" in compiler
    words = [word for word in flags.split() if word != LINKED]
    if LINKED in flags:
        words += Workshop.flags(*(["--gcc"] if is_gcc else []))
    result = run(need(compiler), "--coverage" if is_gcc else "-fprofile-instr-generate", f"-D{use}",
                 "-idirafter", "/usr/include/x86_64-linux-gnu", USES, "-o", use, *words,
                 status=None if EVERYTHING else 0)
    return None if result.returncode else use


def check_libgcov(compiler, file, facts):
    symbols = {words[-1]: [int(number, 16) for number in words[:-2]] for words in
               map(str.split, run(tool_for(compiler, "nm"), "-S", file).stdout.splitlines())}
    assert facts["dump_flags"] == symbols["__gcov_root"][0] + facts["pointer_size"]
    assert facts["list_head"] == symbols["__gcov_master"][0]
    slots = re.findall(r"^(\w+) .*GLOB_DAT .* __gcov_master", run("readelf", "-rW", file).stdout,
                       re.M)
    assert facts["list_slot"] == (int(slots[0], 16) if slots else 0)
    for address in filter(None, [facts["dump_flags"], facts["list_slot"]]):
        assert any(start <= address < start + size for start, size in facts["sections"])
    if "__gcov_fork" not in symbols:
        assert facts["fork_return"] == facts["fork_end"] == 0
        return
    code = run(tool_for(compiler, "objdump"), "--disassemble=__gcov_fork", "--no-show-raw-insn",
               file).stdout
    after_call = re.search(r"\s(?:call|bl)\s(?!.*thunk).*\n +(\w+):", code)
    assert facts["fork_return"] == int(after_call[1], 16)
    assert facts["fork_end"] == sum(symbols["__gcov_fork"])


def uses_for(compiler, flags):
    """Every use once, and for the other builds two of them by turns."""
    resets = RESETS if "gcc" in compiler else RESETS + LLVM_RESETS
    turn = BUILDS.index((compiler, flags))
    if EVERYTHING or flags == "-O2":
        return resets + HARMLESS
    return [resets[turn % len(resets)], "NOTHING"]


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_facts_are_right_with_and_without_symbols(work, compiler, flags):
    files = [use for use in uses_for(compiler, flags) if build(compiler, flags, use)]
    if not files:
        pytest.skip("the toolchain cannot build this")
    for file in files:
        run(tool_for(compiler, "strip"), file, "-o", f"{file}.stripped")
    results = facts_of(*files, *(f"{file}.stripped" for file in files))
    for use, facts, stripped in zip(files, results, results[len(files):]):
        assert facts["can_reset"] == (use not in HARMLESS), use
        assert not facts["hides_wrappers"], use
        if "gcc" in compiler:
            check_libgcov(compiler, use, facts)
            if LINKED not in flags:
                assert facts["has_fork_handlers"] == use.endswith("_HANDLER"), use
        if compiler == ARM64:
            assert stripped["can_reset"] and stripped["hides_wrappers"], use
        else:
            if "static" in flags:
                stripped["has_fork_handlers"] = facts["has_fork_handlers"]
            assert stripped == facts, use
