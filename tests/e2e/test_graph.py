"""The graphs of machine code agree with what the code really does. tests/arm64 has arm64's."""
import pytest
from support import graph
from support.compilers import CLANG, GCC, NEW_CLANG
from support.runs import COVERAGE
from support.tools import need


@pytest.mark.parametrize("machine, compiler, level", [
    ("x86_64", CLANG, "-O0"), ("x86_64", NEW_CLANG, "-O2"), ("x86_64", GCC, "-O2"),
    ("i386", CLANG, "-O0"), ("i386", GCC, "-O2")])
def test_graphs_agree_with_a_trace(work, machine, compiler, level):
    graph.check_forms([f"qemu-{machine}"], [need(compiler), *["-m32"] * (machine == "i386")],
                      [level, *(["--coverage"] if compiler == GCC else COVERAGE)])
