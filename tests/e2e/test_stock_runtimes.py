"""Unlinked programs whose stock runtime merges, writes or resets where a guess would go wrong."""
import contextlib
import os
import re
from pathlib import Path

import pytest
from support import gcov
from support.compilers import GCC, OLD_CLANG
from support.runs import COVERAGE, UNLINKED
from support.tools import PROFKEEP, PROGRAMS, need, need_root, run

KERNEL = PROGRAMS / "kernel"
GCC_COVERAGE = [GCC, "--coverage", "-D_GNU_SOURCE", "-pthread"]
STEPS = gcov.SOURCES / "steps.c"


def reported(function="hit"):
    text = run(PROFKEEP, "report", "out", "--lcov", "-").stdout
    return sum(map(int, re.findall(rf"^FNDA:(\d+),(?:.*[:;])?{function}$", text, re.M)))


def build_gcc(source, *flags):
    run(*GCC_COVERAGE, *flags, "-c", source, "-o", "program.o")
    run(*GCC_COVERAGE, *flags, "program.o", "-o", "program")


def shell(shop, script, **options):
    return shop.collect(UNLINKED, "sh", "-c", f"{script}; :", **options)


@pytest.mark.parametrize("name", ["20261225081500_backup.lock", "notes.profraw"])
@pytest.mark.parametrize("end", ["", "killed"])
def test_a_clang_programs_own_file(shop, work, name, end):
    assert shell(shop, f"{shop.build(KERNEL / 'files.c')} {name} {end}").hits() == 102


@pytest.mark.parametrize("end", ["", "killed"])
def test_a_gcc_programs_own_file_with_its_objects_name(shop, work, end):
    build_gcc(KERNEL / "files.c")
    Path("own").mkdir()
    shell(shop, f"./program own/program.gcda {end}")
    assert (reported(), gcov.calls()) == (102, 102)


@pytest.mark.parametrize("pattern", ["%m", "%m/plain", "a%3mb.txt"])
def test_a_merged_file_of_any_name(shop, work, pattern):
    program = shop.build(KERNEL / "files.c")
    output = shell(shop, f"for i in 1 2 3 4 5 6; do {program} own$i; done",
                   env={"LLVM_PROFILE_FILE": f"profiles/{pattern}"})
    assert output.hits() == 6 * 102


def test_a_death_in_the_middle_of_a_merge(shop, work):
    """gdb kills it just after LLVM's runtime has added the file in, which is still mapped."""
    program = shop.build(KERNEL / "files.c")
    output = shell(shop, f"""{program} a
        {need("gdb")} -batch -ex 'break __llvm_profile_merge_from_buffer' -ex run -ex finish \
            -ex kill --args {program} b""", env={"LLVM_PROFILE_FILE": "%m.profraw"})
    assert "killed]" in output.result.stdout
    assert output.hits() == 204


@pytest.mark.parametrize("command", ["./program", "sh -c './program; :'"])
def test_what_is_written_before_a_reset_is_kept(shop, work, command):
    Path("main.c").write_text("""
        int __llvm_profile_write_file(void);
        void __llvm_profile_reset_counters(void);
        void hit(void) {}
        int main(void) {
            for (int round = 0; round < 3; round++) {
                for (int i = 0; i < 10; i++) hit();
                __llvm_profile_write_file();
                __llvm_profile_reset_counters();
            }
            hit();
        }""")
    run(need(OLD_CLANG), *COVERAGE, "main.c", "-o", "program")
    output = shell(shop, command, complete=False)
    assert (output.hits(), output.causes()) == (31, {"unseen-reset"})


@pytest.mark.parametrize("scenario, calls", [("repeat", 2), ("wrap_then_clone", 2),
                                             ("kill_at_once", 1)])
@pytest.mark.parametrize("end", ["", "killed"])
@pytest.mark.parametrize("flags", ["", "-static -s", "-m32"])
def test_a_gcc_child_that_the_counters_cannot_explain(shop, work, scenario, calls, end, flags):
    build_gcc(KERNEL / "forks.c", *flags.split(), "-idirafter", "/usr/include/x86_64-linux-gnu")
    shell(shop, f"./program {scenario} {end}")
    assert (reported(), gcov.calls()) == (calls, calls)


@pytest.mark.parametrize("end", ["", "killed"])
@pytest.mark.parametrize("flags", [[], ["-rdynamic"]], ids=["own-list", "same-list"])
def test_a_plugin_that_the_fork_wrapper_may_not_reach(shop, work, flags, end):
    Path("plugin.c").write_text("void plugin(void) {}")
    run(*GCC_COVERAGE, "-fPIC", "-c", "plugin.c")
    run(*GCC_COVERAGE, "-shared", "plugin.o", "-o", "plugin.so")
    build_gcc(KERNEL / "forks.c", *flags)
    shell(shop, f"./program plugin {end}")
    assert (reported("plugin"), gcov.calls("plugin.gcda", function="plugin")) == (2, 2)


def test_a_fork_handler_counts_before_the_reset(shop, work):
    build_gcc(KERNEL / "forks.c", "-DHANDLER")
    assert shell(shop, "./program repeat", complete=False).causes() == {"unseen-reset"}


@pytest.mark.parametrize("end", ["dlclose(plugin); raise(SIGKILL)", "dlclose(plugin)", "",
                                 'execl("/bin/true", "true", NULL)'])
@pytest.mark.parametrize("in_plugin", [7, 100])
@pytest.mark.parametrize("flags", [[], ["-rdynamic"]], ids=["own-list", "same-list"])
def test_one_object_in_two_modules(shop, work, end, in_plugin, flags):
    Path("util.c").write_text('__attribute__((visibility("hidden"))) void hit(void) {}')
    Path("plugin.c").write_text(
        f"void hit(void); void run(void) {{ for (int i = 0; i < {in_plugin}; i++) hit(); }}")
    Path("main.c").write_text(f"""
        #include <dlfcn.h>
        #include <signal.h>
        #include <unistd.h>
        void hit(void);
        int main(void) {{
            void *plugin = dlopen("./plugin.so", RTLD_NOW);
            for (int i = 0; i < 100; i++) hit();
            ((void (*)(void))dlsym(plugin, "run"))();
            {end};
        }}""")
    run(*GCC_COVERAGE, "-fPIC", "-c", "util.c", "plugin.c", "main.c")
    run(*GCC_COVERAGE, "-shared", "plugin.o", "util.o", "-o", "plugin.so")
    run(*GCC_COVERAGE, *flags, "main.o", "util.o", "-o", "program")
    shell(shop, "./program; ./program")
    assert (reported(), gcov.calls("util.gcda")) == (200 + 2 * in_plugin,) * 2


def test_objects_of_one_name_in_a_bind_mount(shop, work):
    need_root()
    Path("checkout/sub").mkdir(parents=True)
    Path("src").mkdir()
    Path("checkout/util.c").write_text("void hit(void) {}")
    Path("checkout/sub/util.c").write_text("void other(void) {}")
    Path("checkout/main.c").write_text(
        "void hit(void), other(void); int main(void) { hit(); other(); other(); }")
    run("unshare", "-m", "sh", "-ec", f"""
        mount --bind checkout src; cd src
        for name in main util sub/util; do gcc --coverage -c $name.c -o $name.o; done
        gcc --coverage main.o sub/util.o util.o -o program
        {PROFKEEP} run --strict -o ../out -- sh -c 'for i in $(seq 10); do ./program; done'
        {PROFKEEP} report ../out --lcov ../out.info""")
    assert gcov.calls("checkout/util.gcda") == 10
    assert gcov.calls("checkout/sub/util.gcda", function="other") == 20
    assert "FNDA:10,hit" in Path("out.info").read_text()


def test_a_lock_that_fails(shop, work):
    """libgcov goes on without it. Every other fcntl() is the lock."""
    build_gcc(STEPS)
    strace = f"{need('strace')} -o calls -e trace=fcntl -e inject=fcntl:error=ENOLCK:when=1+2"
    shell(shop, f"./program 100; {strace} ./program 20; {strace} ./program 3 dump 4000 kill")
    assert re.search("F_SETLKW.*ENOLCK", Path("calls").read_text())
    assert (reported(), gcov.calls()) == (4123, 4123)


@contextlib.contextmanager
def fuse_mount(source, target):
    """With locks that the file system handles by itself."""
    need_root()
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("needs /dev/fuse")
    run(need("bindfs"), "--enable-lock-forwarding", "--multithreaded", source, target)
    try:
        yield
    finally:
        run("umount", "--lazy", target)


def test_files_on_fuse(shop, work, monkeypatch):
    Path("real").mkdir()
    Path("mounted").mkdir()
    with fuse_mount("real", "mounted"), monkeypatch.context() as inside:
        inside.chdir("mounted")
        build_gcc(STEPS)
        shell(shop, "./program 100; ./program 20; ./program 3 dump 4000 kill; ./program 50000")
        assert (reported(), gcov.calls()) == (54123, 54123)


@pytest.mark.parametrize("signal", ["trap '' XFSZ", ":"], ids=["ignored", "fatal"])
def test_a_write_that_fails(shop, work, signal):
    build_gcc(STEPS)
    limited = f"({signal}; {need('prlimit')} --core=0 --fsize=$limit ./program 20) 2>&1 | cat"
    shell(shop, f"limit=0; {limited}; ./program 100; {limited}; ./program 3")
    assert (reported(), gcov.calls()) == (143, 143)

    output = shell(shop, f"limit=100; {limited}", complete=False)
    assert output.causes() & {"gcda-write-failed", "killed-while-writing"}
    assert reported() == 20


@pytest.mark.parametrize("mode", ["idle", "busy"])
def test_threads_that_do_not_count_during_a_dump(shop, work, mode):
    build_gcc(KERNEL / "threads.c")
    shell(shop, f"for i in 1 2 3; do ./program {mode}; done")
    assert (reported(), gcov.calls()) == (300, 300)


def test_a_sleeping_thread_loses_nothing_to_a_failed_exec(shop, work):
    build_gcc(KERNEL / "threads.c")
    shell(shop, "./program idle exec; ./program idle exec")
    assert (reported(), gcov.calls()) == (200, 200)


@pytest.mark.parametrize("steps, cause", [("counting", "counted-during-merge"),
                                          ("counting exec", "unseen-reset")])
def test_a_thread_that_counts_during_a_dump_is_a_loss(shop, work, steps, cause):
    """strace stops the dumping thread at each call, which lets the other run even on one CPU."""
    build_gcc(KERNEL / "threads.c")
    traced = f"{need('strace')} -o calls ./program {steps}"
    # On a busy machine the other thread may still get no turn, and then there is no such loss.
    for _ in range(50):
        causes = shell(shop, f"for i in 1 2 3 4 5; do {traced}; done", complete=None).causes()
        assert reported() == 500
        if cause in causes:
            break
    assert cause in causes


def test_a_relative_prefix_goes_by_the_true_directory(shop, work):
    build_gcc(STEPS)
    Path("below").mkdir()
    shell(shop, "PWD=/nowhere ./program 5 cd below 10 kill",
          env={"GCOV_PREFIX": "data", "GCOV_PREFIX_STRIP": "99"})
    Path("below/data/program.gcda").rename("program.gcda")
    assert gcov.calls() == 15


def test_a_raw_child_that_moves_its_file(shop, work):
    """libgcov writes the parent's counts again, to a place that no variable at the start gave."""
    Path("main.c").write_text("""
        #include <signal.h>
        #include <stdlib.h>
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void hit(void) {}
        int main(void) {
            for (int i = 0; i < 100; i++) hit();
            if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) {
                setenv("GCOV_PREFIX", "child", 1);
                hit();
            }
            wait(NULL);
        }""")
    build_gcc("main.c")
    shell(shop, "./program", env={"GCOV_PREFIX_STRIP": "99"})
    assert gcov.calls() == 100
    Path("child/program.gcda").rename("program.gcda")
    assert gcov.calls() == 1


@pytest.mark.parametrize("inner", [[], ["--no-copy"]], ids=["copying", "not-copying"])
def test_of_two_agents_one_writes_the_files(shop, work, inner):
    build_gcc(STEPS)
    shell(shop, f"./program 1000 kill; {shop.profkeep} run -o inner {' '.join(inner)} -- "
                "./program 100 fork 10 kill join 1 kill")
    assert (reported(), gcov.calls()) == (1111, 1111)
