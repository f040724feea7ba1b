"""profkeep who."""
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC, GXX, LLVM, NEW_CLANG, OLD_CLANG
from support.menu import COVERAGE, build, collect, line_of
from support.output import drop_line_tables, tracefile
from support.tools import PROFKEEP, need, run


def who(place, *directories):
    return run(PROFKEEP, "who", *(directories or ["out"]), place).stdout.splitlines()


def failure(place):
    return run(PROFKEEP, "who", "out", place, status=125).stderr


@pytest.mark.parametrize("compiler", [OLD_CLANG, NEW_CLANG, GCC])
def test_functions_and_lines(work, compiler):
    build(compiler)
    collect("./menu salad", "./menu hot", "./menu cold", "./menu hot")
    assert who("main") == ["cold", "hot", "salad"]
    assert who("soup") == ["cold", "hot"]
    assert who("dessert") == []
    assert who(f"menu.c:{line_of('cold')}") == ["cold"]
    assert who(f"{work}/./menu.c:{line_of('hot')}") == ["hot"]
    assert who(f"{work.name}/menu.c:{line_of('never')}") == []
    assert "a function named 'sou'" in failure("sou")
    assert "has code at enu.c:" in failure(f"enu.c:{line_of('hot')}")
    assert "has code at menu.c:1" in failure("menu.c:1")
    if compiler != GCC:
        assert who("menu.c:soup") == ["cold", "hot"]


@pytest.mark.parametrize("compiler", [CLANG, GCC])
def test_every_line_agrees_with_the_labels_own_report(work, compiler):
    build(compiler)
    collect("./menu salad", "./menu hot")
    reached = {}
    for label in "hot", "salad":
        run(PROFKEEP, "report", "out", "--label", label, "--lcov", "one.info")
        for line, count in tracefile("one.info")[str(work / "menu.c")].items():
            reached.setdefault(line, []).extend([label] if count else [])
    assert len(reached) > 15
    assert {line: who(f"menu.c:{line}") for line in reached} == reached


@pytest.mark.parametrize("compiler", [f"clang++-{LLVM}", GXX])
def test_demangled_names(work, compiler):
    build(compiler, "stack", "stack.cc")
    collect("./stack", "./stack char", "./stack a lambda")
    assert who("push") == who("box::Stack::push") == who("size") == ["./stack", "char"]
    assert who("Stack<char>::push") == who("size(char const*)") == ["char"]
    assert who("_ZN3box4sizeEi") == ["./stack"]
    assert who(f"stack.cc:{line_of('lambda', 'stack.cc')}") == ["lambda"]


def test_an_inline_function_that_only_the_second_file_uses(work):
    Path("both.h").write_text("inline void idle()\n{\n}\n")
    Path("first.cc").write_text('#include "both.h"\nint first() { return 1; }\n')
    Path("second.cc").write_text('#include "both.h"\nint main() { idle(); }\n')
    build(f"clang++-{LLVM}", "both", "first.cc", [*COVERAGE, "second.cc"])
    collect("./both idle")
    assert who("both.h:3") == ["idle"]


def test_rust_names(work):
    Path("app.rs").write_text("struct Cart; impl Cart { fn add(&self) {} }\n"
                              "fn main() { if std::env::args().count() > 1 { Cart.add() } }")
    run(need("rustc"), "-Cinstrument-coverage", *run(PROFKEEP, "flags", "--rust").stdout.split(),
        "app.rs")
    collect("./app", "./app buy")
    assert who("add") == who("Cart::add") == who("app::Cart::add") == who("app.rs:1") == ["buy"]
    assert who("app::main") == ["./app", "buy"]


def test_several_directories_and_bad_ones(work):
    build(CLANG)
    collect("./menu hot")
    collect("./menu cold", "./menu salad", directory="more")
    assert who("soup", "out", "more") == ["cold", "hot"]

    labels = Path("out/labels.bin").read_bytes()
    Path("out/labels.bin").write_bytes(labels + b"a record that is being wri")
    assert who("soup") == ["hot"]
    Path("out/labels.bin").write_bytes(labels[:-1])
    assert "labels.bin is half-written" in failure("soup")
    Path("out/labels.bin").write_bytes(labels)
    build(OLD_CLANG)
    assert who("soup") == ["hot"]
    drop_line_tables("out")
    assert "menu has been rebuilt" in failure("soup")
    run(PROFKEEP, "run", "--no-bpf", "-o", "out", "--", "./menu", "hot")
    assert "out has no labels" in failure("soup")
