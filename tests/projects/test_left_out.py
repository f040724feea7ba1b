"""Real build systems' checks and Cargo's tests stay out of a report, and nothing else does."""
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC
from support.menu import COVERAGE, runtime_flags
from support.summary import records, report
from support.tools import PROFKEEP, need, run

# For each build system: its file, and the commands. Each has a check that is compiled and run.
SYSTEMS = {
    "autoconf": ("configure.ac", """
        AC_INIT([x], [1])
        AC_PROG_CC
        AC_RUN_IFELSE([AC_LANG_SOURCE([[#include "$srcdir/probe.c"]])], [], [AC_MSG_ERROR([no])])
        AC_OUTPUT""",
                 "autoconf; cd build; ../configure; $CC $CFLAGS -c ../tests/conftest.c -o mine.o;"
                 "$CC $CFLAGS ../main.c $LDFLAGS -o main"),
    "cmake": ("CMakeLists.txt", """
        cmake_minimum_required(VERSION 3.13)
        project(x C)
        try_run(RAN BUILT ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR}/probe.c)
        add_executable(main main.c)
        add_library(CheckMine STATIC tests/conftest.c)""",
              "cd build; cmake --debug-trycompile ..; make"),
    "meson": ("meson.build", """project('x', 'c')
        assert(meson.get_compiler('c').run(files('probe.c')).returncode() == 0)
        executable('main', 'main.c')
        static_library('mine', 'tests/conftest.c')""",
              "meson setup build; cd build; ninja"),
}


@pytest.mark.parametrize("system, compiler", [("autoconf", GCC), ("autoconf", CLANG),
                                              ("cmake", GCC), ("meson", CLANG)])
def test_checks_of_the_compiler_are_left_out_in_silence(work, system, compiler):
    need(system)
    name, text, script = SYSTEMS[system]
    for folder in "build", "tests":
        Path(folder).mkdir()
    Path(name).write_text(text)
    for source in "main.c", "probe.c":
        Path(source).write_text("int main(void) { return 0; }\n")
    Path("tests/conftest.c").write_text("int mine(void) { return 0; }\n")
    flags = ["--coverage", "-fdata-sections"] if compiler == GCC else COVERAGE
    runtime = runtime_flags("--gcc") if compiler == GCC else runtime_flags()
    run(PROFKEEP, "run", "--no-bpf", "-o", "out", "--", "sh", "-ec", f"{script}; ./main",
        env={"CC": need(compiler), "CFLAGS": " ".join(flags), "LDFLAGS": " ".join(runtime)})
    assert records("SF", "out") == [[f"{work}/main.c"]]
    assert records("SF", "out", "--object", "build") == [[f"{work}/main.c"],
                                                         [f"{work}/tests/conftest.c"]]
    assert report("out", "--object", "build").stderr == ""


def test_a_cargo_workspace_is_reported_as_by_cargo_llvm_cov(work):
    root = work / "examples/project"
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'.format
    for name, text in {
        "Cargo.toml": package("top") + '[workspace]\nmembers = ["idle"]\n[dependencies]\nv = "0.1"',
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n'
                              '[source.here]\ndirectory = "vendor"',
        "build.rs": 'fn main() { let out = std::env::var("OUT_DIR").unwrap();'
                    'std::fs::write(out + "/made.rs", "pub fn made() {}").unwrap() }',
        "src/lib.rs": 'include!(concat!(env!("OUT_DIR"), "/made.rs"));\n'
                      "/// ```\n/// top::documented(1);\n/// ```\n"
                      "pub fn documented<T>(_: T) { made(); v::v() }\n"
                      "pub fn tested() {}\n#[cfg(test)]\nmod tests;\n",
        "src/tests.rs": "#[test] fn unit() { crate::tested() }",
        "tests/whole.rs": "#[test] fn whole() { top::tested() }",
        "examples/show.rs": "fn main() {}",
        "idle/Cargo.toml": package("idle"),
        "idle/src/lib.rs": "pub fn idle() {}",
        "vendor/v/Cargo.toml": package("v"),
        "vendor/v/.cargo-checksum.json": '{"files": {}}',
        "vendor/v/src/lib.rs": "pub fn v() {}",
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    flags = " ".join(["-Cinstrument-coverage", *runtime_flags("--rust")])
    run(PROFKEEP, "run", "--no-bpf", "-o", work / "out", "--", "sh", "-ec",
        f"{need('cargo')} build --offline -p idle; cargo test --offline",
        env={"RUSTFLAGS": flags, "RUSTDOCFLAGS": flags}, cwd=root)
    assert records("DA", "out") == [["5", "1"], ["6", "2"]]
    for built in root / "target", root / "target/debug/libidle.rlib":
        assert records("SF", "out", "--object", built) == [[f"{root}/idle/src/lib.rs"],
                                                           [f"{root}/src/lib.rs"]]
        assert records("DA", "out", "--object", built) == [["1", "0"], ["5", "1"], ["6", "2"]]
        assert report("out", "--object", built).stderr == ""
