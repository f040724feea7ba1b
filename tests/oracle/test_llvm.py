"""Reports of real programs against llvm-cov's, for each clang and for rustc."""
import random
import shutil
from pathlib import Path

import pytest
from support.compilers import LLVMS, has_mcdc
from support.llvm_oracle import check_report, llvm_ratio, rustc_reader
from support.runs import COVERAGE, LINKED, UNLINKED
from support.tools import PROGRAMS, ROOT, need, run
from support.workbench import IS_FULL

GOOGLETEST = Path("/usr/src/googletest/googletest")
VERSIONS = LLVMS


def clang(name, version):
    return [need(f"{name}-{version}"), *COVERAGE, "-w",
            *(["-fcoverage-mcdc"] if has_mcdc(version) else [])]


@pytest.mark.parametrize("version", VERSIONS)
def test_googletest(shop, work, version):
    if not GOOGLETEST.exists():
        pytest.skip("googletest is not installed")
    parts = ["src/gtest-all.cc", "src/gtest_main.cc", "test/googletest-printers-test.cc",
             "samples/sample6_unittest.cc"]
    run(*clang("clang++", version), f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include", "-pthread",
        *[GOOGLETEST / part for part in parts], *shop.flags(), "-o", "tests")
    output = shop.collect(LINKED, "./tests", "--gtest_output=json:results.json", status=None)
    compared = check_report(output, "tests", version).compared
    assert compared["lines"] > 3000 and compared["functions"] > 2000
    assert compared["branches"] > 2000


@pytest.mark.parametrize("version", VERSIONS if IS_FULL else VERSIONS[-1:])
def test_profkeep(shop, work, version):
    compiler, *flags = clang("clang", version)
    program = work / "build" / "profkeep"
    run(need("make"), "-C", ROOT, f"BUILD={program.parent}", f"CC={compiler}",
        f"CFLAGS={' '.join(flags)}", f"LDFLAGS={' '.join(shop.flags())}", program)
    shop.collect(LINKED, shop.build(PROGRAMS / "llvm" / "features.c", linked=True), out="inner")
    output = shop.collect(LINKED, program, "report", "inner", "--html", "pages")
    compared = check_report(output, program, version, has_namesakes=True).compared
    assert compared["lines"] > 10000 and compared["branches"] > 10000 and compared["totals"] > 100


@pytest.mark.parametrize("options", [[], ["--release"]], ids=["debug", "release"])
def test_rust_project(shop, work, options):
    shutil.copytree(PROGRAMS / "llvm" / "calculator", "calculator")
    run(need("cargo"), "build", "--offline", *options, "--target-dir", work / "target",
        cwd="calculator", env={"RUSTC_BOOTSTRAP": "1",  # branches are not stable yet
                               "RUSTFLAGS": "-Cinstrument-coverage -Zcoverage-options=branch"})
    program, = work.glob("target/*/calculator")
    output = shop.collect(UNLINKED, program, "x = 2 * (3 + 4) # x", "x / 0", "y", "(1", "1 $")
    compared = check_report(output, program, rustc_reader()).compared
    assert compared["lines"] > 80 and compared["functions"] > 20 and compared["branches"] > 15


def random_decision(generator, conditions):
    """An expression over the bits of `x`."""
    if conditions == 1:
        return f"(x >> {generator.randrange(8)} & 1)"
    left = generator.randrange(1, conditions)
    return (f"({random_decision(generator, left)} {generator.choice(['&&', '||'])} "
            f"{random_decision(generator, conditions - left)})")


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_random_decisions(shop, work, version):
    """Each function has a file of its own, since the totals are by file."""
    generator = random.Random(version)
    includes, calls = "", ""
    for number in range(200):
        first, second = (random_decision(generator, generator.choice([2, 3, 5, 8, 13]))
                         for _ in range(2))
        long_chain = " && ".join(f"x != {value}" for value in range(70 if number < 5 else 2))
        Path(f"{number}.h").write_text(
            f"int f{number}(int x) {{ return {first} + {second} + ({long_chain}); }}\n")
        includes += f'#include "{number}.h"\n'
        calls += "".join(f"f{number}({generator.randrange(256)});"
                         for _ in range(generator.choice([1, 4, 16, 64])))
    Path("main.c").write_text(f"{includes}int main(void) {{ {calls} }}\n")
    run(*clang("clang", version), "main.c", *shop.flags(), "-o", "program")
    checked = check_report(shop.collect(LINKED, "./program"), "program", version)
    for path, ours in checked.ours.items():
        assert ours["conditions"] == llvm_ratio(checked.theirs[path]["mcdc"]), path
    assert sum(file["conditions"]["hit"] for file in checked.ours.values()) > 500
