"""Reports of small programs against llvm-cov's, and the places where they differ on purpose.

tests/oracle compares large programs.
"""
import json
import shutil
from pathlib import Path

import pytest
from support.compilers import CLANG, LLVM, LLVMS, NEW_LLVM, OLD_LLVM, has_mcdc
from support.llvm_oracle import check_report, read_tracefile, rustc_reader
from support.output import edit_run
from support.runs import COVERAGE, LINKED
from support.tools import PROFKEEP, PROGRAMS, need, run

TRICKY = PROGRAMS / "llvm" / "tricky.cc"
STEP = "static int step(void) {\n  return 0;\n}\n"


def build_tricky(shop, version, *flags):
    clang = [need(f"clang++-{version}"), *COVERAGE, "-std=c++17", "-w", *flags]
    run(*clang, "-DOTHER_HALF", "-c", TRICKY, "-o", "other.o")
    run(*clang, "other.o", TRICKY, *shop.flags(), "-o", "tricky")


@pytest.mark.parametrize("version", LLVMS)
def test_tricky_constructs(shop, work, version):
    build_tricky(shop, version, *(["-fcoverage-mcdc"] if has_mcdc(version) else []))
    checked = check_report(shop.collect(LINKED, "./tricky"), "tricky", version)
    assert checked.compared["lines"] > 120 and checked.compared["branches"] > 100
    conditions = checked.ours[str(TRICKY)]["conditions"]
    assert 0 < conditions["hit"] < conditions["total"] or not has_mcdc(version)


def test_rust(shop, work):
    sources = PROGRAMS / "llvm" / "calculator" / "src"
    rustc = [need("rustc"), "--edition=2021", "-Cinstrument-coverage"]
    run(*rustc, "--crate-type=rlib", "--crate-name=calculator", sources / "lib.rs")
    run(*rustc, sources / "main.rs", "--extern=calculator=libcalculator.rlib",
        *shop.flags("--rust"))
    output = shop.collect(LINKED, "./main", "x = 2 * (3 + 4)", "x / 0", "y", "(1", "1 $")
    assert check_report(output, "main", rustc_reader()).compared["lines"] > 80


def link_units(shop, sources, *flags):
    """Compiles each source in its own directory, and links them in order. Runs the program."""
    for name, text in sources.items():
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    units = [Path(name) for name in sources if name.endswith(".c")]
    for unit in units:
        run(need(CLANG), *COVERAGE, "-ffunction-sections", "-fdata-sections", "-c", unit.name,
            cwd=unit.parent)
    run(need(CLANG), *COVERAGE, *[unit.with_suffix(".o") for unit in units], *shop.flags(),
        *flags, "-o", "program")
    shop.collect(LINKED, "./program")


def report_lines():
    """{(path, line): count}, and the report's messages."""
    messages = run(PROFKEEP, "report", "out", "--lcov", "out.info").stderr
    return {(str(Path(path).relative_to(Path.cwd())), line): count
            for path, file in read_tracefile(Path("out.info").read_text()).items()
            for line, count in file.lines.items()}, messages


def test_static_namesakes_do_not_share_counts(shop, work):
    link_units(shop, {"main.c": "int a(void), b(void); int main(void) { return a() + b() + b(); }",
                      "a/io.c": STEP + "int a(void) { return step(); }",
                      "b/io.c": STEP + "int b(void) { return step(); }"})
    lines, messages = report_lines()
    assert lines["a/io.c", 2] == 1 and ("b/io.c", 2) not in lines
    assert "io.c:step" in messages


def test_namesake_of_a_discarded_function(shop, work):
    link_units(shop, {"main.c": "int b(void); int main(void) { return b(); }",
                      "a/io.c": STEP + "int a(void) { return step(); }",
                      "b/io.c": STEP + "int b(void) { return step(); }"},
               "-fuse-ld=lld", "-Wl,--gc-sections")
    lines, messages = report_lines()
    assert lines.get(("a/io.c", 2), 0) == 0 and lines["b/io.c", 4] == 1
    assert "io.c:step" in messages


def test_namesakes_that_only_tables_refer_to(shop, work):
    link_units(shop, {"main.c": "extern int (*b)(void); int main(void) { return b(); }",
                      "a/io.c": STEP + "int (*a)(void) = step;",
                      "b/io.c": STEP + "int (*b)(void) = step;"},
               "-fuse-ld=lld", "-Wl,--gc-sections")
    lines, messages = report_lines()
    assert ("a/io.c", 2) not in lines and "io.c:step" in messages


def test_discarded_weak_function(shop, work):
    weak = "__attribute__((weak)) int hook(void) {\n  return 1;\n}"
    strong = "int hook(void) {\n  return 0;\n}"
    main = "int hook(void); int main(void) { return hook(); }"
    options = "-fuse-ld=lld", "-Wl,--gc-sections"
    link_units(shop, {"weak.c": weak, "strong.c": strong, "main.c": main}, *options)
    lines, messages = report_lines()
    assert lines.get(("weak.c", 2), 0) == 0 and "hook" in messages
    link_units(shop, {"strong.c": strong, "main.c": main, "weak.c": weak}, *options)
    assert report_lines()[0]["strong.c", 2] == 1


def test_unused_namesake_is_shown_as_not_run(shop, work):
    link_units(shop, {"main.c": "int b(void); int main(void) { return b(); }",
                      "a/io.c": STEP + "int a(void) { return 0; }",
                      "b/io.c": STEP + "int b(void) { return step(); }"})
    lines, messages = report_lines()
    assert (lines["a/io.c", 2], lines["b/io.c", 2]) == (0, 1)
    assert "step" not in messages


def test_copies_of_a_header_function_add_up_among_namesakes(shop, work):
    user = '#include "../step.h"\nint {}(void) {{ return step(); }}'
    link_units(shop, {"step.h": STEP,
                      "main.c": "int a(void), b(void), c(void);\n"
                                "int main(void) { return a() + b() + b() + c() + c() + c(); }",
                      "a/io.c": user.format("a"),
                      "b/io.c": STEP + "int b(void) { return step(); }",
                      "c/io.c": user.format("c")})
    assert report_lines()[0]["step.h", 2] == 4


def test_copies_of_a_header_function_add_up_beside_a_discarded_file(shop, work):
    user = '#include "../step.h"\nint {}(void) {{ return step(); }}'
    link_units(shop, {"step.h": STEP, "a/io.c": user.format("a"), "b/io.c": user.format("b"),
                      "c/io.c": "int c(void) { return 0; }",
                      "main.c": "int a(void), b(void); int main(void) { return a() + b() + b(); }"},
               "-Wl,--gc-sections")
    lines, messages = report_lines()
    assert lines["step.h", 2] == 3 and "step" not in messages


@pytest.mark.parametrize("version", [OLD_LLVM, NEW_LLVM])
def test_a_negative_of_clangs_own_making_changes_no_count(shop, work, version):
    Path("a.cc").write_text("int f(int i) noexcept { return i; }\nint main() {\n  int n = 0;\n"
                            "  for (int i = 0; i < 20; i++) {\n"
                            "    try { n += f(i); } catch (...) {}\n  }\n  return 0;\n}\n")
    run(need(f"clang++-{version}"), *COVERAGE, "a.cc", *shop.flags(), "-o", "program")
    assert shop.collect(LINKED, "./program").run["modules"][0]["mended"] == []
    lines, _ = report_lines()
    assert [lines["a.cc", line] for line in (2, 3, 5)] == [1, 1, 20]


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_weak_function_overridden_under_lto(shop, work, lto):
    Path("weak.c").write_text("__attribute__((weak)) int hook(void) {\n  return 1;\n}\n"
                              "int main(void) { return hook(); }")
    Path("strong.c").write_text("int hook(void) {\n  return 0;\n}")
    run(need(CLANG), *COVERAGE, lto, "-fuse-ld=lld", "weak.c", "strong.c", *shop.flags(),
        "-o", "program")
    shop.collect(LINKED, "./program")
    lines, messages = report_lines()
    assert lines.get(("weak.c", 2), 0) == 0 and "hook" in messages


def test_overridden_weak_function_is_not_shown_as_run(shop, work):
    link_units(shop, {"weak.c": "__attribute__((weak)) int hook(void) {\n  return 1;\n}",
                      "main.c": "int hook(void) {\n  return 0;\n}\n"
                                "int main(void) { return hook(); }"})
    lines, messages = report_lines()
    assert lines["weak.c", 2] == 0
    assert "hook" in messages


def test_single_byte_counters(shop, work):
    build_tricky(shop, LLVM, "-mllvm", "-enable-single-byte-coverage")
    output = shop.collect(LINKED, "./tricky")
    run(PROFKEEP, "report", "out", "--lcov", "out.info")
    ours = read_tracefile(Path("out.info").read_text())[str(TRICKY)].lines
    theirs = {line: min(count, 1) for (name, line), count in output.lines("tricky", LLVM).items()
              if name == TRICKY.name}
    assert ours == theirs and set(ours.values()) == {0, 1}


def test_damaged_files_are_refused(shop, work):
    link_units(shop, {"main.c": STEP + "int main(void) { return step(); }"})
    Path("program").unlink()
    assert report_lines()[0]["main.c", 2] == 1
    entry = json.loads(Path("out/run.json").read_text())["modules"][0]
    profile, lines = entry["files"]
    assert (lines, entry["clang_major"]) == (entry["lines"], LLVM)
    for name, offset, keep in (lines, -9, None), (lines, 12, None), (lines, 0, -8), \
            (profile, -12, None):
        shutil.copytree("out", "damaged", dirs_exist_ok=True)
        data = bytearray(Path("out", name).read_bytes())
        data[offset] ^= keep is None
        Path("damaged", name).write_bytes(data[:keep])
        assert name in run(PROFKEEP, "report", "damaged", status=125).stderr


def test_who_knows_the_lines_of_an_unused_closure(shop, work):
    Path("main.rs").write_text("fn main() {\n  let _unused = |x: i32| {\n    x + 1\n  };\n}\n")
    run(need("rustc"), "-Cinstrument-coverage", "main.rs", *shop.flags("--rust"), "-o", "program")
    shop.collect(LINKED, "./program", env={"PROFKEEP_LABEL": "all"})
    assert [run(PROFKEEP, "who", "out", f"main.rs:{line}").stdout for line in (1, 3)] == \
        ["all\n", ""]


@pytest.mark.parametrize("version", [OLD_LLVM, NEW_LLVM])
def test_thousands_of_stock_files(shop, work, version):
    """The directory's name has a comma, which llvm-profdata can take for the end of a weight."""
    Path("main.c").write_text("int main(int n, char **v) {\n  return n > 1 && v[1][0];\n}\n")
    run(need(f"clang-{version}"), *COVERAGE, *(["-fcoverage-mcdc"] if has_mcdc(version) else []),
        "main.c", "-o", "program")
    shop.collect(LINKED, "true", out="a,b", complete=None)
    names = [f"stock-1-{number}.profraw" for number in range(3000)]
    run("./program", env={"LLVM_PROFILE_FILE": "few.profraw"})
    run("./program", "x", env={"LLVM_PROFILE_FILE": f"a,b/{names[0]}"}, status=1)
    for name in names[1:]:
        Path("a,b", name).hardlink_to("few.profraw")
    edit_run("a,b", stock_files=names)

    run(PROFKEEP, "report", "a,b", "--profdata", "all.profdata")
    shown = run(f"llvm-profdata-{version}", "show", "--function=main", "all.profdata").stdout
    assert "Function count: 3000" in shown
    report = [PROFKEEP, "report", "a,b", "--object", "program"]
    assert "FNDA:3000,main" in run(*report, "--lcov", "-").stdout
    conditions = json.loads(run(*report, "--json").stdout)["files"][0]["conditions"]
    assert conditions == ({"hit": 1, "total": 2} if has_mcdc(version) else {"hit": 0, "total": 0})
    first = Path("a,b", names[0])
    first.write_bytes(first.read_bytes()[:-16])
    assert f"{names[0]} is cut short" in run(*report, status=125).stderr
