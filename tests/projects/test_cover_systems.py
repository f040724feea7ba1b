"""`profkeep cover` and `env` with whole build systems, as an ordinary user."""
import re
import shlex

import pytest
from support.compilers import GCC, NEW_CLANG, OLD_CLANG
from support.covering import Project
from support.tools import need
from support.workbench import Workbench, only_in_full

ALL = "main.c twice.c idle.c"
CRATE = "derive/src/lib.rs src/lib.rs src/main.rs native.c"


@pytest.fixture(scope="module")
def bench(common_dir):
    (common_dir / "cover-systems").mkdir()
    bench = Workbench(common_dir / "cover-systems")
    bench.add_rust()
    return bench


@pytest.fixture
def project(bench, work):
    project = Project(bench, work)
    (project.path / "doubling.rs").rename(work / "doubling.rs")
    return project


def follow_advice(project, result):
    project.sh(re.search(r"fix: .*?run '(.*?)'", result.stderr)[1])


def test_autotools_with_libtool(project):
    need("automake"), need("libtoolize")
    project.sh("rm Makefile; autoreconf -i; mkdir build; cd build\n"
               "profkeep cover -o ../profkeep.out -- sh -c '../configure && make check'")
    project.check(f"{ALL} name.cc")
    assert len(project.run_json()["modules"]) == 2
    assert not list(project.path.rglob("*conftest*"))

    result = project.sh("cd build; rm idle.o; make; profkeep cover -- make check", status=125)
    assert "'make clean'" in result.stderr


def test_cmake(project):
    need("cmake")
    project.sh("cmake -B plain; cmake --build plain")
    refused = project.sh("profkeep cover -- ctest --test-dir plain", status=125)
    assert not (project.path / "profkeep.out").exists()

    # Only the first step has the variables, and the plain directory stays beside this one.
    project.sh(f"(eval \"$(profkeep env)\"; cmake -B build -DCMAKE_BUILD_TYPE=Release"
               f" -DCMAKE_C_COMPILER_LAUNCHER={need('ccache')})\n"
               "cmake --build build; cmake --build build --clean-first\n"
               "profkeep cover -- ctest --test-dir build")
    with_gcc = project.check(ALL)
    project.sh("cd build; profkeep cover -- ctest")
    assert project.counts("build/profkeep.out") == with_gcc

    follow_advice(project, refused)
    project.sh(f"export CC={need(OLD_CLANG)}; eval \"$(profkeep env)\"\n"
               "cmake -B plain; cmake --build plain; profkeep cover -- ctest --test-dir plain")
    assert project.check(ALL) != with_gcc
    # clang's build has lines that GCC's has not.
    project.sh("profkeep cover -- ctest --test-dir build")
    assert project.counts() == with_gcc


def test_meson(project):
    need("meson")
    command = "profkeep cover -- sh -c 'meson compile -C build && meson test -C build'"
    follow_advice(project, project.sh(f"meson setup build; ninja -C build; {command}", status=125))
    project.sh(command)
    project.check(ALL)


@pytest.mark.parametrize("setting, compiler", [
    ("CC='ccache {}'", GCC), ("CC='/usr/bin/ccache /usr/bin/{}'", OLD_CLANG),
    ("CC={} PATH=/usr/lib/ccache:$PATH", GCC)])
def test_ccache(project, setting, compiler):
    need("ccache"), need(compiler)

    def hits():
        statistics = sh("ccache --print-stats").stdout
        return sum(map(int, re.findall(r"_cache_hit\s+(\d+)", statistics)))

    def sh(script):
        return project.sh(f"export CCACHE_DIR=$PWD/.cache {setting.format(compiler)}\n"
                          f"make clean; rm -f *.gcno; {script}")

    sh("make check")
    for expected_hits in 0, 3:
        sh("profkeep cover -- make test")
        project.check(ALL)
        assert hits() == expected_hits
    # The build itself puts ccache before the wrappers.
    sh("profkeep cover -- sh -c 'PATH=/usr/lib/ccache:$PATH make test'")
    project.check(ALL)
    assert not re.search("gcov|llvm_prf|profc", sh("make check; nm *.o").stdout)


@pytest.mark.parametrize("compiler", [GCC, OLD_CLANG, NEW_CLANG])
def test_a_rust_library_in_a_c_program(project, work, compiler):
    need(compiler)
    project.write("doubling.rs", (work / "doubling.rs").read_text())
    script = (f"rustc --crate-type staticlib doubling.rs; {compiler} -c main.c idle.c\n"
              f"{compiler} main.o -L. -ldoubling; ./a.out")
    project.sh(f"profkeep cover -- sh -ec {shlex.quote(script)}")
    project.check("main.c idle.c doubling.rs")
    project.sh(f"rm main.o; profkeep cover -- sh -c '{compiler} main.c libdoubling.a && ./a.out'")
    project.check("main.c idle.c doubling.rs")


@pytest.mark.parametrize("compiler", [GCC, *only_in_full(OLD_CLANG), *only_in_full(NEW_CLANG)])
def test_cargo(bench, work, compiler):
    project = Project(bench, work, "cargo")
    project.write("note", '#!/bin/sh\necho "$*" >> "$0.log"; exec "$@"\n')
    (project.path / "note").chmod(0o755)

    def sh(script):
        return project.sh(f"export CC={need(compiler)} RUSTC_WRAPPER=$PWD/note\n{script}")

    def is_instrumented(name):
        return b"__llvm_covfun" in (project.path / "target/debug" / name).read_bytes()

    sh("cargo build; profkeep cover -- cargo test")
    assert "rustc-for-cargo" in (project.path / "note.log").read_text()
    counts = project.check(CRATE)
    assert counts["derive/src/lib.rs"][3] > 0
    assert is_instrumented("parts")
    # The macro and its users are built again, or the macro would have no counts.
    assert "Compiling outside" not in sh("profkeep cover -- cargo test").stderr
    assert project.counts() == counts

    sh("cargo build")
    assert not is_instrumented("parts") and not is_instrumented("libparts.so")

    # What another set of features left in target/ does not count.
    sh("profkeep cover -- cargo test --features extra --lib")
    assert len(project.counts()["src/lib.rs"]) > len(counts["src/lib.rs"])
    sh("profkeep cover -- cargo test")
    assert project.counts() == counts


def test_a_build_script_with_a_compiler_of_its_own(bench, work):
    project = Project(bench, work, "cargo")
    script = (project.path / "build.rs").read_text()
    project.write("build.rs", script.replace("${{CC:-cc}}", need(GCC)))
    result = project.sh("profkeep cover -- cargo build --lib", status=125)
    assert "native.c is not counted" in result.stderr and "'cargo clean'" in result.stderr
    project.write(".cargo/config.toml", (project.path / ".cargo/config.toml").read_text()
                  + 'rustdoc = "mine"\n')
    result = project.sh("profkeep cover -- cargo build --lib", status=125)
    assert "native.c is not counted" in result.stderr and "give it as RUSTDOC" in result.stderr
