"""`profkeep cover` and `env` with Make and scripts. tests/projects has the other build systems."""
import json
import os
import shutil

import pytest
from support.compilers import GCC, OLD_CLANG
from support.covering import Project
from support.sudo import ALICE, Sudo
from support.tools import NOBODY, need, run
from support.workbench import Workbench

ALL = "main.c twice.c idle.c"


@pytest.fixture(scope="module")
def bench(common_dir):
    (common_dir / "cover").mkdir()
    return Workbench(common_dir / "cover")


@pytest.fixture
def project(bench, work):
    return Project(bench, work, only=[*ALL.split(), "Makefile"])


def test_make_from_one_run_to_the_next(project):
    assert "idle.c" in project.sh("profkeep cover -- make -j4 test").stdout
    project.check(ALL)

    # Nothing is rebuilt, and the earlier counts are in the .gcda files.
    result = project.sh("rm -r profkeep.out; profkeep cover --json --fail-under 99 -- make test",
                        status=1)
    assert len(json.loads(result.stdout)["files"]) == 3 and "./check" in result.stderr
    project.check(ALL)

    result = project.sh("profkeep cover --fail-under 99 -- sh -c './check; exit 7'", status=7)
    assert "Total" in result.stdout

    result = project.sh("touch idle.c; profkeep cover -- ./check")
    assert "idle.c changed and was not built again" in result.stderr
    project.check(ALL)

    project.sh("mv idle.c away; profkeep cover -- ./check; mv away idle.c")
    project.check("main.c twice.c")
    project.sh("rm idle.o libparts.a; profkeep cover -- ./check")
    project.check("main.c twice.c")


@pytest.mark.parametrize("compiler", [GCC, OLD_CLANG])
def test_objects_that_the_build_moves(project, compiler):
    for name in "packed", "tool", "sub/idle":
        project.write(f"{name}.c", f"int {'main' if name == 'tool' else name[:3]}(void)\n"
                                   "{\n\treturn 0; /* ran 0 */\n}\n")
    project.write("build.sh", """
        $CC -c idle.c -o tmp1.o; mv tmp1.o idle.o
        $CC -c sub/idle.c -o sub/idle.o
        $CC -c packed.c; ar rcs libpacked.a packed.o; rm packed.o
        $CC tool.c -o tool
        cp tool.c try.c; $CC ./try.c -o try; ./try; rm try.c try
        $CC main.c twice.c -o check; ./check""")
    everything = f"{ALL} packed.c tool.c sub/idle.c"
    project.sh(f"CC={need(compiler)} profkeep cover -- sh -e build.sh")
    project.check(everything)
    project.sh("profkeep cover -- ./check")
    project.check(everything)
    # As in a later job of CI, which has the tree and nothing else.
    project.sh("XDG_STATE_HOME=$HOME/$$ profkeep cover -- ./check")
    assert set(project.counts()) >= set(everything.split()) - {"idle.c", "sub/idle.c"}


@pytest.mark.parametrize("compiler", [GCC, OLD_CLANG])
def test_a_command_that_deletes_what_it_built(project, compiler):
    project.write("tool.c", "int main(void)\n{\n\treturn 0; /* ran 0 */\n}\n")
    project.write("build.sh", """
        mkdir out; for name in main twice idle; do $CC -c $name.c -o out/$name.o; done
        $CC tool.c -o out/other
        $CC out/main.o out/twice.o -o out/check; out/check; rm -r out""")
    project.sh(f"CC={need(compiler)} profkeep cover -- sh -e build.sh")
    project.check(f"{ALL} tool.c")
    assert not list(project.path.glob("profkeep.out/*.partial"))
    result = project.sh("profkeep cover -- sh -c 'make test clean; exit 3'", status=3)
    assert "--keep-optimization" not in result.stderr


def test_earlier_builds_that_do_not_count(project):
    project.sh(f"""
        git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm all
        git worktree add -q other; cc -c other/idle.c -o other/idle.o
        eval "$(profkeep env)"
        cc -c other/main.c -o other/main.o; {need(OLD_CLANG)} -c twice.c -o by-clang.o
        profkeep cover -- make test""")
    counts = project.check(ALL)
    project.sh("rm by-clang.o; profkeep cover -- make test")
    assert project.counts() == counts


def test_a_tree_that_was_built_without_it(project):
    result = project.sh("make; profkeep cover -- make test", status=125)
    assert "'make clean'" in result.stderr and "Total" not in result.stdout

    result = project.sh("rm main.o twice.o; profkeep cover --fail-under 1 -- make test", status=125)
    assert "idle.c is not counted, because idle.o was built without" in result.stderr
    assert [loss["cause"] for loss in project.run_json()["losses"]] == ["built-without-cover"]
    project.sh("profkeep report --strict", status=125)

    assert "idle.c is not counted" in project.sh("profkeep cover --partial -- make test").stderr
    assert "not counted" not in project.sh("profkeep cover --exclude idle.c -- make test").stderr
    project.sh("profkeep cover -- make clean test")
    project.check(ALL)


@pytest.mark.parametrize("objects", [".", ".hidden", "../outside"])
def test_a_plain_build_and_then_an_edit(project, objects):
    """The program then has counters, and its symbols name a source that has none."""
    project.bench.give_away(project.path.parent)
    result = project.sh(f"""
        mkdir -p {objects}; cc -c twice.c -o {objects}/twice.o
        profkeep cover -- sh -c '
            cc -c main.c -o {objects}/main.o; cc {objects}/*.o -o {objects}/check' || :
        profkeep cover -- {objects}/check""", status=125)
    assert result.stderr.count("profkeep: twice.c is not counted") == 2


@pytest.mark.parametrize("compiler", [GCC, OLD_CLANG])
def test_a_plain_object_for_lto(project, compiler):
    result = project.sh(f"""{need(compiler)} -flto -c idle.c
        profkeep cover -- cc main.c twice.c""", status=125)
    assert "idle.c is not counted" in result.stderr


def test_an_outdated_program_that_shares_sources(project):
    result = project.sh("""
        profkeep cover -- sh -c 'cc main.c twice.c -o check; cc main.c twice.c idle.c -o other'
        touch idle.c; profkeep cover -- ./check""")
    assert "leaving out idle.c, which" in result.stderr


def test_a_compiler_that_is_named_by_its_path(project):
    project.write("GNUmakefile", f"CC = {need(GCC)}\ninclude Makefile\n")
    result = project.sh("profkeep cover -- make test", status=125)
    assert "absolute path" in result.stderr and "make CC=gcc" in result.stderr
    project.sh(f"profkeep cover -- make clean test CC={need(OLD_CLANG)}")
    project.check(ALL)
    assert project.run_json()["modules"][0]["toolchain"] == "llvm"


def test_autoconf_with_a_compiler_that_is_named_by_its_path(project):
    """libtool has a copy of the path, so `make CC=gcc` would not link."""
    project.write("configure.ac", "AC_INIT([x], [1])\nAC_PROG_CC\n"
                                  "AC_CONFIG_FILES([GNUmakefile])\nAC_OUTPUT\n")
    project.write("GNUmakefile.in", "CC = @CC@\ninclude Makefile\n")
    result = project.sh(f"""{need("autoconf")}; ./configure CC={need(GCC)}
        profkeep cover -- make test""", status=125)
    assert "'make -C . distclean'" in result.stderr


def test_a_command_that_builds_nothing(project):
    assert "neither built nor ran" in project.sh("profkeep cover -- true", status=125).stderr
    assert "clean" not in project.sh("profkeep cover -- no-such-command", status=127).stderr
    project.write("configure", "#!/bin/sh\n")
    assert "no report yet" in project.sh("chmod +x configure; profkeep cover -- ./configure").stderr
    project.sh("profkeep cover --fail-under 1 -- ./configure", status=125)


def test_env_is_quoted_and_can_be_repeated(project):
    odd = "it's $(an) `odd` \\folder"
    project.write(f"{odd}/.keep", "")
    project.sh("""
        PATH="$PATH:$PWD/$ODD" CC=$(command -v gcc); export CC
        eval "$(profkeep env --keep-optimization)"; env | sort > once
        eval "$(profkeep env --keep-optimization)"; env | sort > twice
        cmp once twice; [ "${PATH##*/}" = "$ODD" ]
        make check; mkdir sub; cd sub; profkeep cover -o ../profkeep.out -- ../check""",
               env={"ODD": odd})
    project.check(ALL)


def test_the_wrappers_are_private(project):
    def state_with(script):
        return project.sh(f"{script} profkeep env --plain").stdout.split("PATH=")[1].split(
            "/wrappers/")[0]

    home = project.bench.folder / "home"
    fallback = f"/tmp/profkeep-{os.geteuid() or NOBODY}"
    # The tests' own folders are open to all, so nothing below them is safe.
    assert state_with(f"XDG_STATE_HOME={home}") == fallback
    assert os.stat(fallback).st_mode & 0o777 == 0o700
    safe = project.sh("mktemp -d -p /tmp").stdout.strip()
    try:
        assert state_with(f"XDG_STATE_HOME={safe}") == f"{safe}/profkeep"
        assert state_with(f"chmod 777 {safe}/profkeep; XDG_STATE_HOME={safe}") == fallback
    finally:
        shutil.rmtree(safe)


@pytest.mark.parametrize("start", ["sudo profkeep cover", "profkeep cover --sudo"])
def test_with_sudo_all_is_the_users(project, start):
    sudo = Sudo("sudo", project.bench.path[0] / "profkeep")
    run("chown", "-R", ALICE, project.path)
    result = run(*sudo.shell(f"CC={need(OLD_CLANG)} {start} --lcov all.info -- make test"),
                 cwd=project.path)
    assert "idle.c" in result.stdout and "next:" not in result.stderr
    project.check(ALL)
    assert project.run_json()["mode"] == "bpf"
    assert project.run_json()["modules"][0]["toolchain"] == "llvm"
    assert {path.stat().st_uid for path in project.path.rglob("*")} == {ALICE}


def test_a_signal_reaches_the_command_and_the_report_follows(project):
    result = project.sh("""
        mkfifo ready
        profkeep cover -- sh -c 'make test; echo > ready; exec sleep 100' &
        timeout 60 cat ready; kill $!; wait $!""", status=143)
    assert "Total" in result.stdout
