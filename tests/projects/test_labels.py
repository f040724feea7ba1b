"""The labels that tests get from their harness. The projects are in tests/programs/harness."""
import shutil
from pathlib import Path

import pytest
from support.runs import Output
from support.tools import PROFKEEP, PROGRAMS, need, run
from support.workbench import Workbench, only_in_full

COVERAGE = 'export CC=gcc CFLAGS="--coverage $(profkeep flags --gcc)"\n'
LABELLED = "profkeep run --strict --label-tests -o ../out --"
ODD = "odd; name [1] $x\\"


class Project:
    def __init__(self, work, name, conda=None):
        self.bench = Workbench(work)
        if conda:
            self.bench.add_conda(conda)
        shutil.copytree(PROGRAMS / "harness", work / "harness")
        self.path = work / "harness" / name
        self.bench.give_away(self.path.parent)

    def sh(self, script, **options):
        return self.bench.sh(script, self.path, **options)

    def labels(self, script, root=False, **options):
        """{letter: the labels that reach its function}. Only root's run has BPF."""
        out = self.path.parent / "out"
        shutil.rmtree(out, ignore_errors=True)
        self.printed = self.sh(script, root=root, **options)
        assert Output(out).run["complete"], self.printed.stderr
        assert Output(out).run["mode"] == ("bpf" if root else "no-bpf")
        found = {letter: run(PROFKEEP, "who", out, f"mark_{letter}", status=None).stdout
                 for letter in "abcdefghijklm"}
        return {letter: set(text.splitlines()) for letter, text in found.items() if text}


COMMON = {"a": {"first", "twin", "execs"}, "b": {"execs"}, "c": {"script"}, "d": {"forks"},
          "e": {ODD}, "f": {"variable_f"}, "g": {"variable_g"}, "j": {"mine"}}
QUICK_CTEST = {**COMMON, "h": {"directory_h"}, "i": {"directory_i"}, "l": {"inner", "nests"},
               "m": {"nests"}}


@pytest.mark.parametrize("conda", [None, *only_in_full("cmake=4")])
def test_ctest_with_makefiles(work, conda):
    need("cmake")
    project = Project(work, "cmake", conda)
    project.sh(f"{COVERAGE} cmake -B build && cmake --build build")
    tests = project.path / "build/CTestTestfile.cmake"
    generated = tests.read_text(), tests.stat().st_mtime_ns

    assert project.labels("profkeep run -o ../out -- ctest --test-dir build -LE slow") == {
        "j": {"mine"}}
    assert tests.read_text() == generated[0]

    # make runs ctest by its absolute path. Of the tests, only the one that hangs fails.
    assert project.labels(f"{LABELLED} make -C build test ARGS=-j8", status=2) == {
        **QUICK_CTEST, "k": {"hangs"}}
    assert "1 tests failed" in project.printed.stdout
    assert tests.read_text().endswith(generated[0]) and tests.stat().st_mtime_ns == generated[1]
    assert "PROFKEEP_TEST" not in project.sh("ctest --test-dir build --show-only=json-v1").stdout

    quick = "ctest --test-dir build -j8 -LE slow"
    assert project.labels(f"{LABELLED} sh -c 'cmake -B build && {quick}'") == QUICK_CTEST
    assert project.labels(f'cmake -B build; {LABELLED} "$(command -v ctest)" --test-dir build/inner'
                          ) == {"l": {"inner"}}
    assert project.labels(f"{LABELLED} profkeep label all -- {quick} -R first") == {"a": {"all"}}
    assert project.labels(f"profkeep run --label-tests --label-env LETTER -o ../out -- {quick} "
                          "-R 'first|variable_f'") == {"a": {"first"}, "f": {"f"}}
    assert project.labels(f"{LABELLED} {quick}", root=True) == QUICK_CTEST


def test_ctest_with_ninja_a_preset_and_a_launcher(work):
    need("cmake"), need("ninja")
    project = Project(work, "cmake")
    (project.path / "CMakePresets.json").write_text("""{"version": 2,
        "configurePresets": [{"name": "p", "generator": "Ninja", "binaryDir": "out/build/p",
            "cacheVariables": {"CMAKE_CROSSCOMPILING_EMULATOR": "env;LETTER=a"}}],
        "testPresets": [{"name": "p", "configurePreset": "p"}]}""")
    project.sh(f"{COVERAGE} cmake --preset p && ninja -C out/build/p")
    for command in ["ctest --preset p", "ninja -Cout/build/p inner/test",
                    "cmake --build out/build/p --target inner/test"]:
        select = " -R ^inner" if command.startswith("ctest") else ""
        assert project.labels(f"cmake --preset p; {LABELLED} sh -c '{command}{select}'") == {
            "l": {"inner"}}
    assert project.labels(f"{LABELLED} ctest --preset p -R variable_f") == {"a": {"variable_f"}}
    assert "no work to do" in project.sh("ninja -C out/build/p").stdout


def test_ctest_files_that_are_not_to_be_changed(work):
    need("ctest")
    project = Project(work, "cmake")
    own, locked = project.path / "CTestTestfile.cmake", project.path / "locked"
    own.write_text("add_test(plain true)\n")
    locked.mkdir()
    (locked / own.name).write_text("# CMake generated Testfile for\n")
    locked.chmod(0o555)
    result = project.sh(f"{LABELLED} ctest")
    assert own.read_text() == "add_test(plain true)\n"
    assert "the tests in ./locked will have no labels" in result.stderr


@pytest.mark.parametrize("conda", [None, *only_in_full("meson=1.12")])
def test_meson(work, conda):
    need("meson")
    project = Project(work, "meson", conda)
    project.sh(f"{COVERAGE} meson setup build && ninja -C build")
    assert project.labels(f"MESON_TESTTHREADS=8 {LABELLED} ninja -C build test", status=1) == {
        **COMMON, "k": {"hangs"}, "l": {"part:first"}}
    again = "meson test -C build --no-rebuild --wrapper 'env LETTER=m' variable_f part:first"
    assert project.labels(f"{LABELLED} {again}", root=True) == {
        "m": {"variable_f"}, "l": {"part:first"}}


def test_other_pythons_and_makefiles_see_no_change(work):
    project = Project(work, "meson")
    (project.path / "sitecustomize.py").write_text("print('the site')")
    (project.path / "Makefile").write_text(
        "all: ; @echo $(MAKEFILE_LIST) $(words $(MAKEFILE_LIST))\n"
        "Makefile: ;\n%:: force ; @echo made $@\nforce: ;\n")
    (project.path / "script").write_text(
        "/usr/bin/python3 -Bc 'import sys; print(sys.path, len(sys.meta_path))' test\n"
        "make --warn-undefined-variables all check-TESTS x.log 2>&1\n")
    plain, labelled = (project.sh(f"PYTHONPATH=$PWD {prefix} sh script").stdout
                       for prefix in ("", LABELLED))
    assert "the site" in plain and labelled == plain


def test_automake(work):
    need("automake"), need("libtoolize")
    project = Project(work, "automake")
    shutil.copy(project.path.parent / "probe.c", project.path)
    project.sh(f"{COVERAGE} autoreconf -i; mkdir build; cd build; ../configure; make")
    expected = {"a": {"probe"}, "b": {"parallel/one.sh"}, "c": {"parallel/two.sh"},
                "d": {"parallel/plan.tap"}, "e": {"serial/one.sh"}, "f": {"serial/two.sh"}}
    assert project.labels(f"{LABELLED} make -C build -j8 check") == expected
    assert Path(project.path, "build/probe").read_bytes().startswith(b"#!")
    assert project.labels(f"{LABELLED} make -C build/serial check TESTS=one.sh "
                          "TESTS_ENVIRONMENT='LETTER=g sh'") == {"g": {"serial/one.sh"}}
    assert project.labels(f"PROFKEEP_LABEL=all {LABELLED} make -C build/parallel check") == {
        letter: {"all"} for letter in "bcd"}
    assert project.labels(f"{LABELLED} make -C build -j8 check", root=True) == expected


LINKED_RUST = 'export RUSTFLAGS="-Cinstrument-coverage $(profkeep flags --rust)"\n'
LINKED_RUST += 'export RUSTDOCFLAGS="$RUSTFLAGS"\n'
TARGETS = {"a": {"-p the-app --lib"}, "b": {"-p the-app --bin the-app"},
           "c": {"-p the-app --test end-to-end"}, "d": {"-p the-app --test end-to-end"},
           "f": {"-p member --lib"}}
CASES = {"a": {"the-app unit"}, "b": {"the-app::bin/the-app unit"},
         "c": {"the-app::end-to-end calls"}, "d": {"the-app::end-to-end starts_an_orphan"},
         "f": {"member unit"}}


# The older nextest does not put a test's name in its environment.
@pytest.mark.parametrize("nextest", ["0.9.132", *only_in_full("0.9.100")])
def test_cargo_and_nextest(work, nextest):
    project = Project(work, "cargo", f"cargo-nextest={nextest}")
    project.bench.add_rust()
    (project.path / ".cargo").mkdir()
    (project.path / ".cargo/config.toml").write_text(
        """target.'cfg(unix)'.runner = ["sh", "-c", 'echo own runner >&2; "$@"; exit', "sh"]""")
    cargo = f"{LINKED_RUST} {LABELLED} cargo"
    assert project.labels(f"{cargo} test --workspace") == {**TARGETS, "e": {"-p the-app --doc"}}
    assert "own runner" in project.printed.stderr
    assert project.labels(f"{cargo} test -p the-app --bin the-app") == {"b": TARGETS["b"]}
    assert project.labels(f"{cargo} run") == {}
    assert project.labels(f"{cargo} nextest run --workspace -j8") == CASES
    assert project.labels(f"{cargo} nextest run --workspace -j8", root=True) == CASES

    unlinked = f"export RUSTFLAGS=-Cinstrument-coverage; {LABELLED} cargo"
    assert project.labels(f"{unlinked} test --workspace --tests", root=True) == TARGETS
    assert project.labels(f"{unlinked} nextest run --workspace -j8", root=True) == CASES
