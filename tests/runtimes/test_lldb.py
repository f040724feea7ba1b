"""What the real lldb makes of the library's functions, with the commands of docs/jit-library.md."""
import re
import shutil

import pytest

from support.compilers import LLVM
from support.jit import BINARIES, need_x86
from support.tools import BUILD, ROOT, need, run

EXAMPLE = ROOT / "examples/jit"


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need_x86()


def debug(commands, *program):
    # With ASLR left on, lldb also works in a container that forbids personality().
    words = ["settings set plugin.jit-loader.gdb.enable on",
             "settings set target.disable-aslr false", *commands]
    return run(need(f"lldb-{LLVM}"), "--no-lldbinit", "--batch",
               *(part for word in words for part in ("-o", word)), "--", *program,
               env={"PROFKEEP_JIT": "gdb", "DEBUGINFOD_URLS": ""}).stdout


def backtraces(text):
    """Each backtrace's frames, as "function" or "function at file:line"."""
    return [[re.sub(r"\(.*\)", "", frame) for frame in re.findall(r"frame #\d+: .*?`(.*)", part)]
            for part in re.findall(r"^\(lldb\) bt\n(.*?)(?=^\(lldb\)|\Z)", text, re.M | re.S)]


@pytest.mark.parametrize("linking", ["static", "shared", "shared and stripped"])
def test_break_list_backtrace_and_step(work, linking):
    program = BUILD / "examples/jit/calc"
    if linking != "static":
        library, program = shutil.copy(BUILD / "lib/libprofkeep-jit.so.0", work), "./calc"
        run("strip", "--strip-all" if "stripped" in linking else "--strip-debug", library)
        run("gcc", "-D_GNU_SOURCE", f"-I{BUILD}/include", f"-I{ROOT}", EXAMPLE / "calc.c",
            EXAMPLE / "compiler.c", library, BUILD / "lib/libprofkeep.a", f"-Wl,-rpath,{work}",
            "-o", program)
    text = debug(["b scramble", "b program.calc:13", "run", "bt", "breakpoint delete 1", "continue",
                  "bt", "source list -n start", "step", "bt", "image lookup -n round"],
                 program, EXAMPLE / "program.calc")
    by_name, by_line, stepped = backtraces(text)
    assert by_name[:3] == ["scramble at program.calc:3", "round at program.calc:18",
                           "start at program.calc:25"]
    assert by_line[:2] == ["shift at program.calc:13", "round at program.calc:19"]
    assert any(frame.startswith("main") for frame in by_line)
    assert stepped[0] == "shift at program.calc:14"
    assert re.search(r"25 +\t +call round", text)
    assert re.search(r"Summary: JIT\(\w+\)`round at program.calc:17", text)


def test_inlined_calls():
    text = debug(["b deep", "run", "bt"], BINARIES / "showcase", "thread", "caller", "callee")
    found = " ".join(backtraces(text)[0])
    assert re.search(r"deep .*shallow .*callee .*around_call .*caller .*main", found), text
