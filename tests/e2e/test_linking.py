"""The flags never break a build, and give the layout wherever it can be had."""
import re

import pytest
from support import mixed
from support.compilers import CLANG, GCC, LLVM, NEW_LLVM, OLD_CLANG, OLD_LLVM, has_mcdc, raw_version
from support.llvm_oracle import rustc_reader
from support.runs import (COVERAGE, LINKED, ORDINARY, TREE, Output, merged_text)
from support.tools import BUILD, need, run

WORKER = TREE / "worker.c"


def objects(shop, version, *flags):
    return [shop.build("-c", "-fPIC", *flags, source, version=version, name="part.o")
            for source in (WORKER, TREE / "library.c")]


def assert_shares(shop, program, version):
    output = shop.collect(ORDINARY, program, "count_and_die", 5, status=137)
    assert output.hits(version) == 5
    assert not output.counting_notes


@pytest.mark.parametrize("linker", ["bfd", "lld", "gold", "mold"])
@pytest.mark.parametrize("version", [OLD_LLVM, NEW_LLVM])
def test_any_linker_and_position(shop, work, version, linker):
    extra = ["-fcoverage-mcdc"] if has_mcdc(version) else []
    (first, second), flags = objects(shop, version, *extra), shop.flags()
    for words in ([*flags, first, second], [first, *flags, second], [first, second, *flags],
                  [*flags, first, second, *flags, "-Wl,--gc-sections"]):
        run(need(f"clang-{version}"), "-Werror", *COVERAGE, f"-fuse-ld={linker}", *words, "-o", "p")
        assert_shares(shop, "./p", version)


@pytest.mark.parametrize("flags", [
    "-static", "-static-pie", "-no-pie", "-fsanitize=address", "-flto -fuse-ld=lld",
    "-flto=thin -O2 -fuse-ld=lld -Wl,-z,now -s"])
def test_kinds_of_build(shop, work, flags):
    assert_shares(shop, shop.build("-w", WORKER, *flags.split(), linked=True, version=LLVM), LLVM)


@pytest.mark.parametrize("linker", ["bfd", "lld", "gold"])
def test_uninstrumented_and_compile_only(shop, work, linker):
    clang = [need(OLD_CLANG), "-Werror", "-D_GNU_SOURCE", *shop.flags()]
    run(*clang, "-c", WORKER, "-o", "worker.o")
    run(*clang, f"-fuse-ld={linker}", "worker.o", "-o", "plain")
    run(*clang, f"-fuse-ld={linker}", "-shared", "-fPIC", TREE / "library.c", "-o", "plain.so")
    output = shop.collect(ORDINARY, "./plain", "reload", "./plain.so", 2, status=137)
    assert output.run["modules"] == []


@pytest.mark.parametrize("instrument", [COVERAGE, ["-fprofile-generate", "-O1"]], ids=["cov", "ir"])
def test_without_an_agent_the_stock_profile_is_written(shop, work, instrument):
    texts = []
    for linked in False, True:
        program = shop.build(TREE / "values.c", linked=linked, instrument=instrument)
        for _ in range(2):
            result = run(program, "clean", env={"LLVM_PROFILE_FILE": f"{linked}-%p.profraw"})
            assert result.stderr == ""
        texts.append(merged_text(work.glob(f"{linked}-*.profraw")))
    assert "often" in texts[0]
    assert texts[0] == texts[1]


def test_a_variable_beside_the_counters_is_never_shared(shop, work):
    (work / "own.c").write_text('__attribute__((section("mine"))) int variable = 1;\n')
    first, second = objects(shop, OLD_LLVM)
    run(need(OLD_CLANG), *COVERAGE, "-fuse-ld=lld", first, "own.c", *shop.flags(), second,
        "-o", "p")
    output = shop.collect(ORDINARY, "./p", "count", 5, complete=False)
    loss = next(loss for loss in output.run["losses"] if loss["cause"] == "no-layout")
    assert loss["module"] == str(work / "p") and "last" in loss["fix"]
    assert output.hits() == 5  # from its stock writer

    output = shop.collect(LINKED, "./p", "count_and_die", 5, status=137)
    assert (output.hits(), output.counting_notes) == (5, {"no-layout"})


def test_pkg_config_says_the_same(shop):
    for package, options in ("llvm", []), ("rust", ["--rust"]), ("gcc", ["--gcc"]):
        words = run(need("pkg-config"), "--cflags", "--libs", f"profkeep-{package}",
                    env={"PKG_CONFIG_PATH": str(BUILD / "lib/pkgconfig")}).stdout.split()
        assert words == shop.flags(*options)


@pytest.mark.parametrize("options", [
    "", "-Ctarget-feature=+crt-static", "-Clink-arg=-fuse-ld=bfd",
    "-Ctarget-feature=+crt-static -Clink-arg=-fuse-ld=bfd"])
def test_rustc(shop, work, options):
    (work / "main.rs").write_text("""
        #[no_mangle] fn hit() { std::hint::black_box(()) }
        fn main() { for _ in 0..9 { hit() } std::process::abort() }""")
    run(need("rustc"), "-Cinstrument-coverage", *options.split(), *shop.flags("--rust"), "main.rs")
    shop.collect(ORDINARY, "./main", status=134)
    assert Output("out").hits(rustc_reader()) == 9


def test_the_programs_own_wrappers_are_left_alone(shop, work):
    (work / "mocks.c").write_text("""
        #include <stdlib.h>
        int __wrap_prctl(void) { return 42; }
        void __wrap_open(void) { abort(); }
        void __wrap_mmap(void) { abort(); }
        void __wrap_socket(void) { abort(); }
        int prctl(int, ...);
        int main(void) { return prctl(0); }""")
    program = shop.build(work / "mocks.c", "-Wl,--wrap=prctl,--wrap=open,--wrap=mmap,--wrap=socket",
                         linked=True)
    assert shop.collect(ORDINARY, program, status=42).calls()["main"] == 1


@pytest.mark.parametrize("toolchain, link", [
    ("clang", "-fuse-ld=bfd"), ("clang", "-fuse-ld=lld"), ("clang", "-no-pie"), ("gcc", "-pie")])
def test_files_that_were_edited_after_the_link(shop, work, toolchain, link):
    flags = shop.flags(*["--gcc"] * (toolchain == "gcc"))
    mixed.build(toolchain, [*flags, link], flags)
    loader = run(need("patchelf"), "--print-interpreter", "mixed").stdout.strip()
    (work / "loader").symlink_to(loader)
    for file in "mixed", "libmixed.so":
        run("objcopy", "--remove-section=.comment", "--strip-debug", file)
        # From raw version 9 on, a file without .comment needs this symbol to tell its version.
        run("strip", *["-K__llvm_profile_raw_version"] * (raw_version(OLD_LLVM) > 8), file)
        run("patchelf", "--set-rpath", "$ORIGIN:/" + "x" * 300, file)
        run("patchelf", "--add-needed", "libm.so.6", file)
    run("patchelf", "--set-interpreter", work / "loader", "mixed")
    mixed.check(shop, ORDINARY, toolchain)
    mixed.check(shop, ORDINARY, toolchain, "forks_in_a_sandbox")
    run("./mixed", "forks_in_a_sandbox")


def write_probe(path, names):
    """A program that lists which of these symbols it has."""
    path.write_text("".join(f"extern char {name}[] __attribute__((weak));\n" for name in names)
                    + "int puts(const char *);\nint main(void) {\n"
                    + "".join(f'if ({name}) puts("{name}");\n' for name in names) + "}\n")


@pytest.mark.parametrize("linker", ["bfd", "lld", "gold", "mold"])
@pytest.mark.parametrize("compiler, options", [(CLANG, []), (GCC, ["--gcc"])])
def test_an_uninstrumented_program_finds_no_stock_runtime(shop, work, compiler, options, linker):
    options_text = "".join(file.read_text() for file in BUILD.glob("lib/profkeep/*.rsp"))
    wrapped = re.findall(r"--wrap=(__(?:llvm|gcov)\w+)", options_text)
    assert {"__gcov_dump", "__llvm_profile_dump"} < set(wrapped)
    write_probe(work / "probe.c", [*wrapped, "__llvm_profile_runtime", "__gcov_fork",
                                   "__llvm_profile_set_filename", "__llvm_profile_get_version",
                                   "__llvm_profile_get_path_prefix"])
    flags = shop.flags(*options)
    for words in ["probe.c", *flags], [*flags, "probe.c"]:
        run(need(compiler), f"-fuse-ld={linker}", *words, "-o", "probe")
        assert run("./probe").stdout == ""


def test_an_instrumented_program_finds_what_it_would_without_the_flags(shop, work):
    write_probe(work / "probe.c", ["__gcov_dump", "__gcov_reset"])
    for flags in [], shop.flags("--gcc"):
        run(need(GCC), "--coverage", "probe.c", *flags, "-o", "probe")
        assert run("./probe").stdout == ""


@pytest.mark.parametrize("linker", ["bfd", "lld", "gold", "mold"])
def test_the_stock_runtime_starts_unless_the_program_says_not(shop, work, linker):
    (work / "main.c").write_text("""
        __attribute__((weak)) int __llvm_profile_write_file(void);
        int main(void) { return !__llvm_profile_write_file; }""")
    (work / "manual.c").write_text("int __llvm_profile_runtime;")
    clang = [need(CLANG), *COVERAGE, f"-fuse-ld={linker}", "-o", "p"]
    for sources, is_written in (["main.c"], True), (["main.c", "manual.c"], False):
        for words in [*shop.flags(), *sources], [*sources, *shop.flags()]:
            run(*clang, *words)
            run("./p", status=0 if is_written else None)
            assert (work / "default.profraw").exists() == is_written
            (work / "default.profraw").unlink(missing_ok=True)
