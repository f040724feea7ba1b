"""Programs that were linked with the first release's runtime, collected by today's command."""
import pytest
from support import mixed, stacks
from support.runs import LINKED, ORDINARY, Output, name_of
from support.tools import PROFKEEP, ROOT, need, run

RELEASE = "b9ce62b"
OPTIONS = {"clang": [], "gcc": ["--gcc"]}


@pytest.fixture(scope="module")
def released_flags(common_dir):
    """Builds that runtime from this repository's history."""
    git = [need("git"), "-c", f"safe.directory={ROOT}", "-C", ROOT]
    if run(*git, "cat-file", "-e", f"{RELEASE}^{{commit}}", status=None).returncode:
        pytest.skip(f"this checkout has no commit {RELEASE}")
    source = common_dir / "released"
    source.mkdir()
    run(*git, "archive", "-o", common_dir / "released.tar", RELEASE)
    run("tar", "-xf", common_dir / "released.tar", "-C", source)
    files = ["lib/libprofkeep-llvm.a", "lib/libprofkeep-gcc.a", "include/profkeep/counters.h",
             *(f"lib/profkeep/{name}" for name in
               ("llvm.rsp", "gcc.rsp", "gcc.ld", "gcc.order", "gcc.specs")),
             "lib/pkgconfig/profkeep-llvm.pc", "lib/pkgconfig/profkeep-gcc.pc"]
    run("make", "-j2", "-C", source, "BUILD=build", *(f"build/{file}" for file in files))
    return {toolchain: run(need("pkg-config"), "--cflags", "--libs", f"profkeep-{package}",
                           env={"PKG_CONFIG_PATH": str(source / "build/lib/pkgconfig")}
                           ).stdout.split()
            for toolchain, package in (("clang", "llvm"), ("gcc", "gcc"))}


@pytest.mark.parametrize("route", [LINKED, ORDINARY], ids=name_of)
@pytest.mark.parametrize("toolchain", mixed.COMPILERS)
def test_a_released_program(shop, work, released_flags, toolchain, route):
    mixed.build(toolchain, released_flags[toolchain], released_flags[toolchain])
    for launcher in [], ["env", "-i"], ["env", "-i", "PROFKEEP_LABEL=" + "x" * 200]:
        mixed.check(shop, route, toolchain, launcher=launcher)
    fixes = [note["fix"] for note in stacks.unverified(Output(f"out-{route.name}"))]
    assert any("link the program again" in fix for fix in fixes) == (route is ORDINARY)


@pytest.mark.parametrize("released", ["program", "library"])
@pytest.mark.parametrize("toolchain", mixed.COMPILERS)
def test_both_runtimes_in_one_process(shop, work, released_flags, toolchain, released):
    flags = [shop.flags(*OPTIONS[toolchain]), released_flags[toolchain]]
    mixed.build(toolchain, *(flags if released == "library" else reversed(flags)))
    mixed.check(shop, ORDINARY, toolchain)
    mixed.check(shop, ORDINARY, toolchain, "forks_in_a_sandbox")

    # The released runtime cannot survive patchelf in a program, but must not be hurt by a new one.
    edited = "mixed" if released == "library" else "libmixed.so"
    run(need("patchelf"), "--set-rpath", "$ORIGIN:/" + "x" * 300, edited)
    mixed.check(shop, ORDINARY, toolchain, "forks_in_a_sandbox")
    run("./mixed", "forks")


def test_a_released_program_gets_its_tests_name(work, released_flags):
    mixed.build("gcc", released_flags["gcc"], released_flags["gcc"])
    run(PROFKEEP, "run", "--no-bpf", "--label-tests", "env", "PROFKEEP_TEST=old", "./mixed",
        "forks")
    assert run(PROFKEEP, "who", "profkeep.out", "main").stdout == "old\n"
