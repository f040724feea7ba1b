"""arm64 programs under qemu-user, collected by this machine's own agent."""
import re
import shutil
from pathlib import Path

import pytest
from support import gcov, graph, stacks
from support.platforms import CASES, NAMED_SOURCE, Platform, check_named
from support.runs import COVERAGE, ORDINARY, TREE, name_of
from support.tools import BUILD, PROGRAMS, need, run

CROSS = BUILD / "arm64-all"
SYSROOT = BUILD / "arm64-sysroot"
GCC = "aarch64-linux-gnu-gcc"
LIBRARIES = "/usr/aarch64-linux-gnu/lib"
LINES_SOURCE = PROGRAMS / "lines/cases.c"


def cross_profkeep(*words):
    return run(need("qemu-aarch64"), "-L", SYSROOT, CROSS / "profkeep", *words).stdout


def launcher(program):
    """A script that emulates the program, and is its argv[0], so that it can exec itself."""
    script = Path(f"{program}.sh").absolute()
    script.write_text(f'#!/bin/sh\nexec {need("qemu-aarch64")} -L /usr/aarch64-linux-gnu '
                      f'-0 "$0" {Path(program).absolute()} "$@"\n')
    script.chmod(0o755)
    return script


def instrumenting(name):
    """The command of GCC or clang that builds for arm64, and its flags for coverage."""
    if name == "gcc":
        return [need(GCC)], ["--coverage"]
    [resources] = SYSROOT.glob("usr/lib/llvm-14/lib/clang/14.*")
    return [need("clang-14"), "--target=aarch64-linux-gnu", f"-resource-dir={resources}",
            "-isystem", run("clang-14", "-print-file-name=include").stdout.strip()], COVERAGE


def linking(name):
    """A whole command that builds an instrumented program with the runtime."""
    compiler, flags = instrumenting(name)
    return [*compiler, *flags, *cross_profkeep("flags", *["--gcc"] * (name == "gcc")).split()]


@pytest.fixture(scope="module", params=["gcc", "clang"])
def platform(request, shop):
    return Platform(shop, f"arm64-{request.param}", linking(request.param), launcher, GCC)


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


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O2 -fprofile-update=atomic"])
@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_graphs_agree_with_a_trace(work, name, level):
    compiler, flags = instrumenting(name)
    graph.check_forms(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"], compiler,
                      [*level.split(), *flags])


def shown_and_true(shop, output, cases):
    """Each is {line: count}, for the lines whose comments give a count in one of the cases."""
    shown = stacks.line_counts(shop, output)[str(LINES_SOURCE)]
    true = {number: int(count)
            for number, text in enumerate(LINES_SOURCE.read_text().splitlines(), 1)
            for case, count in re.findall(r"/\* (\w+): (\d+) \*/", text) if case in cases}
    assert true
    return {number: shown[number] for number in true}, true


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_lines_around_forks_and_a_kill(shop, work, name):
    """Only BPF can take the stack of a killed process. tests/vm tries that on arm64."""
    # The agent must find the libraries by the names that the program has for them.
    run(*linking(name), "-g", LINES_SOURCE, "-o", "program",
        f"-Wl,--dynamic-linker={LIBRARIES}/ld-linux-aarch64.so.1,-rpath={LIBRARIES}")
    forking = ["spawn", "start", "launch"]
    output = shop.collect(ORDINARY, "sh", "-ec", "".join(f"$0 {case}; " for case in forking),
                          launcher("program"))
    shown, true = shown_and_true(shop, output, forking)
    assert (shown, stacks.unverified(output)) == (true, [])

    output = shop.collect(ORDINARY, launcher("program"), "server", status=143)
    shown, true = shown_and_true(shop, output, ["server"])
    assert [number for number, count in true.items() if count and not shown[number]] == []
    assert [note["count"] for note in stacks.unverified(output)] == [1]
