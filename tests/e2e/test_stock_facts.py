"""What a file says about its stock runtime, with and without symbols, against nm and objdump.

PROFKEEP_ALL_BUILDS=1 tries every compiler with every linker and kind of file.
"""
import itertools
import json
import os
import re
from pathlib import Path

import pytest

from support.compilers import CLANG, CLANGS, GCC, GCCS, NEW_CLANG, OLD_CLANG, OLD_GCC, OLD_LLVM
from support.runs import Workshop
from support.gcov import glibc_calls
from support.tools import BUILD, PROGRAMS, need, run

USES = PROGRAMS / "stock" / "uses.c"
ARM64 = "aarch64-linux-gnu-gcc"
RESETS = ["BY_CALL", "BY_ADDRESS", "IN_TABLE", "BY_NAME", "LIKE_EXEC_WRAPPER"]
LLVM_RESETS = ["BY_MERGE", "BY_HAND"]
HARMLESS = ["NOTHING", "NO_WRAPPERS", "ONLY_DUMP", "CHILD_HANDLER", "PARENT_HANDLER"]
LINKED = "linked"  # stands for the flags of profkeep's runtime

BUILDS = [
    (GCC, "-O2"),
    (OLD_GCC, "-no-pie -fno-pie -fuse-ld=gold"),
    (GCC, "-O2 -static"),
    (GCC, "-O2 -shared -fPIC -fuse-ld=mold"),
    (OLD_GCC, "-O2 -shared -fPIC -fno-plt -fuse-ld=lld"),
    (GCC, "-m32 -static"),
    (GCC, "-m32 -O2 -shared -fPIC"),
    (GCC, f"-O2 {LINKED}"),
    (ARM64, "-O2 -shared -fPIC"),
    (ARM64, "-O2 -static"),
    (OLD_CLANG, "-O2"),
    (OLD_CLANG, "-m32 -static"),
    (CLANG, "-O2 -shared -fPIC -fno-plt -fuse-ld=lld -Wl,--gc-sections"),
    (NEW_CLANG, "-no-pie -fno-pie -fuse-ld=mold"),
    (CLANG, f"-O2 {LINKED}"),
    (OLD_CLANG, "-O2 -flto -fuse-ld=lld"),
    (NEW_CLANG, f"-O2 -fuse-ld=mold {LINKED}"),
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
               itertools.product([*GCCS, *CLANGS], KINDS,
                                 ["bfd", "gold", "lld", "mold"])]


def facts_of(*files):
    lines = run(BUILD / "asan" / "stock-facts", *files).stdout.splitlines()
    return [json.loads(line) for line in lines]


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
    assert facts["exit_dump_start"] == symbols["__gcov_exit"][0]
    if "__gcov_fork" not in symbols:
        assert facts["fork_return"] == facts["fork_end"] == 0
        return
    code = run(tool_for(compiler, "objdump"), "--disassemble=__gcov_fork", "--no-show-raw-insn",
               file).stdout
    after_call = re.search(r"\s(?:call|bl)\s(?!.*thunk).*\n +(\w+):", code)
    assert facts["fork_return"] == int(after_call[1], 16)
    assert facts["fork_end"] == sum(symbols["__gcov_fork"])


def uses_for(compiler, flags):
    """Every use once, and for the other builds a few by turns."""
    resets = RESETS if "gcc" in compiler else RESETS + LLVM_RESETS
    turn = BUILDS.index((compiler, flags))
    if flags == "-O2":
        return resets + HARMLESS
    handler = ["CHILD_HANDLER"] if "gcc" in compiler and "static" in flags else []
    return [resets[turn % len(resets)], "NOTHING", *handler]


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
            assert stripped == facts, use


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_the_linked_runtimes_own_reference_is_no_reset(work, linker):
    for use in "NOTHING", "BY_CALL":
        build(GCC, f"-DNO_WRAPPERS -fuse-ld={linker} {LINKED}", use)
        run("strip", use, "-o", "stripped")
        for facts in facts_of(use, "stripped"):
            assert facts["can_reset"] == (use == "BY_CALL"), use


def test_musl_has_no_unwind_tables_to_show_where_fork_is(work):
    run(need("musl-gcc"), "--coverage", "-static", USES, glibc_calls(), "-o", "program")
    [facts] = facts_of("program")
    assert not (facts["can_reset"] or facts["hides_wrappers"] or facts["has_fork_handlers"])
    check_libgcov("musl-gcc", "program", facts)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -shared -fPIC -fuse-ld=lld", "-m32 -no-pie"])
def test_gcc_facts_need_no_section_headers(work, flags):
    for use in "NOTHING", "BY_CALL", "CHILD_HANDLER":
        run(need(f"llvm-objcopy-{OLD_LLVM}"), "--strip-sections", build(GCC, flags, use), "bare")
        whole, bare = facts_of(use, "bare")
        assert bare == whole, use


def test_a_file_without_unwind_tables_is_in_doubt(work):
    for compiler in GCC, OLD_CLANG:
        run("strip", "-R", ".eh_frame", "-R", ".eh_frame_hdr", build(compiler, "", "NOTHING"))
        [facts] = facts_of("NOTHING")
        assert facts["can_reset"] and facts["hides_wrappers"] == (compiler == GCC)


@pytest.mark.parametrize("body, resets", [("", False), ("__llvm_profile_reset_counters()", True)])
def test_rustc(work, body, resets):
    Path("main.rs").write_text('extern "C" { fn __llvm_profile_reset_counters(); }\n'
                               f"fn main() {{ unsafe {{ {body} }} }}")
    run(need("rustc"), "-Cinstrument-coverage", "main.rs")
    run("strip", "main", "-o", "stripped")
    assert [facts["can_reset"] for facts in facts_of("main", "stripped")] == [resets, resets]


@pytest.mark.parametrize("flags, code, is_run_once", [
    ("-O0", "int main(void) { reset(); }", True),
    ("-O2 -no-pie -fno-pie", "void on(int s) { reset(); } int main(void) { signal(1, on); }", True),
    ("-O2", "int main(void) { return 0; }", False),
    ("-O2", "__attribute__((constructor)) void early(void) { reset(); } int main(void) {}", False),
    ("-O2", "__attribute__((noinline)) static void late(void) { reset(); }"
            "__attribute__((constructor)) void early(void) { late(); }"
            "int main(void) { late(); }", False),
    ("-O2 -rdynamic", "int main(void) { reset(); }", False),
    ("-O0", "int main(int n, char **v) { reset(); return n ? main(n - 1, v) : 0; }", False),
    ("-O2", "int main(int n, char **v) { reset(); return n ? main(n - 1, v) : 0; }", False),
    ("-O2", "int main(int n, char **v) { reset(); memset(counters(), 1, n); }", False),
])
def test_main_rules_out_a_reset_only_if_entered_once_and_first(work, flags, code, is_run_once):
    Path("main.c").write_text("#include <signal.h>\n#include <string.h>\n"
                              'void reset(void) asm("__llvm_profile_reset_counters");\n'
                              'char *counters(void) asm("__llvm_profile_begin_counters");\n' + code)
    run(need(CLANG), "-fprofile-instr-generate", *flags.split(), "main.c", "-o", "program",
        "-Wa,-L", "-Wl,--discard-none")
    run("strip", "program", "-o", "stripped")
    counter = int(re.search(r"(\w+) . \S*__profc_main$", run("nm", "program").stdout, re.M)[1], 16)
    expected = counter if is_run_once else 0
    found = [facts["run_once_counter"] for facts in facts_of("program", "stripped")]
    assert found == [expected, expected]


@pytest.mark.parametrize("flags, must_count", [
    ("--coverage -s", True),
    ("--coverage -O2 -static-pie", True),
    ("--coverage -shared -fPIC", False),
    ("--coverage -Dmain=unused driver.o", False),
])
def test_a_gcc_program_must_count_if_its_main_is_instrumented(work, flags, must_count):
    run(need("gcc"), "-c", "-xc", "-", "-o", "driver.o", input="int main(void) { return 0; }")
    run("gcc", *flags.split(), USES, "-o", "program")
    assert facts_of("program")[0]["must_count"] == must_count
