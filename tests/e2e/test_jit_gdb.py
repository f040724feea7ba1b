"""What the real gdb makes of registered code."""
import re
import shutil

import pytest

from support.compilers import OLD_CLANG, OLD_LLVM
from support.jit import BINARIES, SOURCES, line_marked, need_x86
from support.tools import BUILD, ROOT, need, run


def debug(commands, *program):
    words = ["set breakpoint pending on", "set environment PROFKEEP_JIT gdb", *commands]
    result = run(need("gdb"), "-q", "-nx", "-batch", *(f"-ex={word}" for word in words),
                 "--args", *program)
    return result.stdout + result.stderr


def frames(text):
    """Each frame of a backtrace as "function file:line"."""
    return [f"{name} {place}" for name, place in
            re.findall(r"^#\d+ +(?:0x\w+ in )?(\S+) \(.*\) at \S*?([^/\s]+:\d+)$", text, re.M)]


def test_break_by_name_and_line_step_and_backtrace(work):
    need_x86()
    text = debug(["break scramble", "break program.calc:13", "run", "backtrace 3", "delete 1",
                  "continue", "backtrace", "step", "backtrace 1", "delete", "finish"],
                 BUILD / "examples/jit/calc", ROOT / "examples/jit/program.calc")
    found = frames(text)
    assert found[:6] == [
        "scramble program.calc:2", "round program.calc:18", "start program.calc:25",
        "shift program.calc:13", "round program.calc:19", "start program.calc:25"]
    assert found[-2].startswith("main calc.c")
    assert found[-1] == "shift program.calc:14"
    assert "13\t    mul 3" in text


def test_moved_code_is_followed_and_unregistered_code_is_forgotten(work):
    need_x86()
    text = debug(["break kept", "run", "backtrace", "info functions kept"],
                 BINARIES / "workloads", "changing")
    assert frames(text)[0] == "kept workload.calc:1"
    assert frames(text)[-1].startswith("main ")
    assert "call_kept" not in text


def test_inlined_calls_are_frames(work):
    need_x86()
    text = debug(["break workload.calc:7", "run", "backtrace 4"], BINARIES / "workloads", "inlined")
    assert frames(text) == ["inner workload.calc:7", "outer outer.calc:42", "host host.calc:41",
                            "call_host workload.calc:12"]


def test_a_jit_s_own_object(work):
    place = line_marked("leaf.c", "hot")
    text = debug([f"break {place}", "run", "backtrace"],
                 BINARIES / "workloads", "object", BINARIES / "leaf.o")
    assert frames(text)[0] == f"leaf {place}"


@pytest.mark.parametrize("linking", ["shared and stripped", "static"])
def test_llvm_s_functions_and_ours_are_both_seen(work, linking):
    if linking == "static":
        library = [BUILD / "lib/libprofkeep-jit.a"]
    else:
        run("strip", shutil.copy(BUILD / "lib/libprofkeep-jit.so.0", work))
        library = [work / "libprofkeep-jit.so.0", f"-Wl,-rpath,{work}"]
    run("gcc", "-shared", "-fPIC", f"-I{BUILD}/include", SOURCES / "guest.c", *library,
        "-o", "guest.so")
    run(need(OLD_CLANG), "-O1", "-g", "-S", "-emit-llvm", SOURCES / "hosted.c")
    text = debug([f"set exec-wrapper env LD_PRELOAD={work}/guest.so", "break hosted.c:inner", "run",
                  "backtrace 2", "info symbol 0x10004"],
                 need(f"lli-{OLD_LLVM}"), "--jit-kind=orc", "hosted.ll")
    assert [frame.split()[0] for frame in frames(text)] == ["inner", "outer"]
    assert "guest_function + 4" in text


def test_it_links_beside_another_definition_of_gdb_s_interface(work):
    run("gcc", "-D_GNU_SOURCE", f"-I{BUILD}/include", f"-I{ROOT}", SOURCES / "gdb_only.c",
        SOURCES / "guest.c", BUILD / "lib/libprofkeep-jit.a")
    text = debug(["break leaf", "run", "backtrace 1", "info symbol 0x10004"],
                 "./a.out", BINARIES / "leaf.o")
    assert frames(text)[0].startswith("leaf leaf.c")
    assert "guest_function + 4" in text
