"""arm64 programs under qemu-user, collected by this machine's own agent."""
import re
import shutil
from pathlib import Path

import pytest
from support import gcov
from support.platforms import CASES, NAMED_SOURCE, Platform, check_named
from support.runs import COVERAGE, ORDINARY, TREE, name_of
from support.tools import BUILD, need, run

CROSS = BUILD / "arm64-all"
SYSROOT = BUILD / "arm64-sysroot"
GCC = "aarch64-linux-gnu-gcc"


def cross_profkeep(*words):
    return run(need("qemu-aarch64"), "-L", SYSROOT, CROSS / "profkeep", *words).stdout


def launcher(program):
    """A script that emulates the program, and is its argv[0], so that it can exec itself."""
    script = Path(f"{program}.sh").absolute()
    script.write_text(f'#!/bin/sh\nexec {need("qemu-aarch64")} -L /usr/aarch64-linux-gnu '
                      f'-0 "$0" {Path(program).absolute()} "$@"\n')
    script.chmod(0o755)
    return script


@pytest.fixture(scope="module", params=["gcc", "clang"])
def platform(request, shop):
    if request.param == "gcc":
        compiler = [need(GCC), "--coverage", *cross_profkeep("flags", "--gcc").split()]
    else:
        [resources] = SYSROOT.glob("usr/lib/llvm-14/lib/clang/14.*")
        compiler = [need("clang-14"), "--target=aarch64-linux-gnu", f"-resource-dir={resources}",
                    "-isystem", run("clang-14", "-print-file-name=include").stdout.strip(),
                    *COVERAGE, *cross_profkeep("flags").split()]
    return Platform(shop, f"arm64-{request.param}", compiler, launcher, GCC)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_case(platform, work, case):
    platform.check(case)


@pytest.mark.parametrize("library", ["libprofkeep.a", "libprofkeep.so.1"])
def test_named_counters(shop, work, library):
    shutil.copy(CROSS / "lib" / library, work)
    run(need(GCC), f"-I{CROSS}/include", NAMED_SOURCE, library, f"-Wl,-rpath,{work}", "-o", "named")
    check_named(shop, launcher("named"))


def test_everything_is_built_for_arm64():
    files = [CROSS / "profkeep", *CROSS.glob("lib/lib*")]
    assert {path.name for path in files} > {path.name for path in BUILD.glob("lib/lib*")}
    assert set(re.findall(r"Machine: +(.*)", run("readelf", "-h", *files).stdout)) == {"AArch64"}
    assert b"orig_x0" in (CROSS / "bpf/agent.bpf.o").read_bytes()
    assert cross_profkeep("--version").startswith("profkeep ")


def test_libraries_in_a_program_that_is_not_linked(shop, work):
    """Their fork handlers are called through the gate, which is written in assembly."""
    run(need(GCC), "--coverage", *cross_profkeep("flags", "--gcc").split(), "-shared", "-fPIC",
        TREE / "library.c", "-o", "first.so")
    shutil.copy("first.so", "0.so")
    run(GCC, "-D_GNU_SOURCE", "-pthread", TREE / "fork_bounds.c", "-o", "program")
    output = shop.collect(ORDINARY, launcher("program"), "unload_the_first", 1)
    assert gcov.calls(*work.glob("*.gcda"), function="library_hit", compiler=GCC) == 3
    assert len(output.processes) == 2 and not output.counting_notes
