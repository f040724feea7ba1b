"""Code that is not instrumented, and yet decides what a module's counters mean."""
import re
from pathlib import Path

import pytest
from support import gcov
from support.compilers import GCC, OLD_CLANG
from support.runs import COVERAGE, LINKED, ORDINARY, TREE, UNLINKED, Output, ask, talk_to
from support.tools import PROFKEEP, need, need_root, run

GCC_COVERAGE = [GCC, "--coverage", "-pthread"]
HEADERS = "".join(f"#include <{name}.h>\n"
                  for name in ("pthread", "signal", "stdio", "sys/wait", "unistd"))


def source(name, code):
    Path(name).write_text(f"#define _GNU_SOURCE\n{HEADERS}"
                          f"void hit(void), __gcov_dump(void), __gcov_reset(void);\n{code}")
    return name


def reported():
    text = run(PROFKEEP, "report", "out", "--lcov", "-").stdout
    return sum(map(int, re.findall(r"^FNDA:(\d+),(?:.*[:;])?hit$", text, re.M)))


def collect(shop, script, route=UNLINKED, **options):
    return shop.collect(route, "sh", "-c", f"{script}; :", **options)


@pytest.fixture
def counted(work):
    run(*GCC_COVERAGE, "-fPIC", "-c", source("hit.c", "void hit(void) {}"))
    return "hit.o"


def test_two_programs_with_the_same_objects_have_their_own_facts(shop, counted):
    programs = {"first": "int main(void) { hit(); }",
                "second": "char room[1 << 16] = {1}; int main(void) {"
                          "  hit(); __gcov_dump(); for (int i = 0; i < 9; i++) hit(); }",
                "third": "int main(void) { hit(); __gcov_reset(); }"}
    for name, code in programs.items():
        run(GCC, "-c", source(f"{name}.c", code))
        run(*GCC_COVERAGE, f"{name}.o", counted, "-o", name)
    collect(shop, "./first; ./second; ./first; ./second")
    assert (reported(), gcov.calls("hit.gcda")) == (22, 22)
    assert collect(shop, "./first; ./third", complete=False).causes() == {"unseen-reset"}


@pytest.mark.parametrize("strip", [[], ["-s"]])
@pytest.mark.parametrize("call, causes", [("__gcov_dump", set()),
                                          ("__gcov_reset", {"unseen-reset"})])
def test_a_plain_program_that_calls_its_librarys_libgcov(shop, counted, call, causes, strip):
    run(*GCC_COVERAGE, "-shared", counted, "-u__gcov_dump", "-u__gcov_reset", "-o", "library.so")
    run(GCC, *strip, source("main.c", f"int main(void) {{ hit(); {call}(); hit(); }}"),
        "./library.so", "-o", "program")
    assert collect(shop, "./program", complete=not causes).causes() == causes
    if not causes:
        assert (reported(), gcov.calls("hit.gcda")) == (2, 2)


@pytest.mark.parametrize("call, causes", [("getpid()", set()), ("hit()", {"unseen-reset"})])
def test_a_fork_handler_matters_if_it_leads_to_counters(shop, counted, call, causes):
    run(GCC, "-c", source("handler.c", f"""
        static void deeper(void) {{ {call}; }}
        static void in_child(void) {{ deeper(); }}
        __attribute__((constructor)) void prepare(void) {{
            pthread_atfork(NULL, NULL, in_child);
        }}"""))
    run(*GCC_COVERAGE, source("main.c", "int main(void) { hit(); fork(); hit(); wait(NULL); }"),
        "handler.o", counted, "-o", "program")
    assert collect(shop, "./program", complete=not causes).causes() == causes
    assert (reported(), gcov.calls("hit.gcda")) == (3, 3)


@pytest.mark.parametrize("in_child, causes", [("hit()", {"shared-with-child"}), ("", set())])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_child_that_runs_no_fork_handler(shop, work, compiler, in_child, causes):
    command, flags = ((GCC_COVERAGE, shop.flags("--gcc")) if compiler == "gcc"
                      else ([need(OLD_CLANG), *COVERAGE], shop.flags()))
    run(GCC, "-c", source("main.c", f"""
        int main(void) {{ hit(); if (!_Fork()) {{ {in_child}; _exit(0); }} wait(NULL); }}"""))
    run(*command, source("hit.c", "void hit(void) {}"), "main.o", *flags, "-o", "program")
    assert collect(shop, "./program", LINKED, complete=not causes).causes() == causes
    assert reported() == 1 + bool(in_child)


@pytest.mark.parametrize("call", ["clone(child, stack + sizeof(stack), SIGCHLD | CLONE_FILES, 0)",
                                  "syscall(SYS_clone, SIGCHLD | CLONE_FILES, 0) || child(0)"])
def test_a_child_that_shares_descriptors_is_a_loss_without_bpf(shop, work, call):
    run(need(OLD_CLANG), *COVERAGE, source("main.c", f"""
        #include <sys/syscall.h>
        void hit(void) {{}}
        static char stack[65536];
        static int child(void *unused) {{ hit(); _exit(0); }}
        int main(void) {{ (void)({call}); wait(NULL); hit(); }}"""), *shop.flags(), "-o", "program")
    assert collect(shop, "./program", ORDINARY, complete=False).causes() == {"shared-with-child"}
    assert reported() == 2


@pytest.mark.parametrize("mode, moves, causes", [("sleeps", "1", set()),
                                                 ("wakes", "1", {"counted-during-move"}),
                                                 ("chroot", "0", set())])
def test_a_linked_reset_beside_another_thread(shop, work, mode, moves, causes):
    run(need(OLD_CLANG), *COVERAGE, "-D_GNU_SOURCE", "-pthread", TREE / "reset_beside_thread.c",
        "-Wl,--wrap=profkeep_content_sequel", *shop.flags(), "-o", "program")
    output = collect(shop, f"./program {mode} > moves", LINKED, complete=not causes)
    assert (output.causes(), Path("moves").read_text(), reported()) == (causes, moves, 101)


def test_a_process_that_dumped_before_the_agent_came(work):
    need_root()
    run(*GCC_COVERAGE, source("main.c", """
        void hit(void) {}
        int main(void) {
            hit();
            __gcov_dump();
            while (getchar() != EOF) { puts("dumped"); fflush(stdout); }
        }"""), "-o", "program")
    run("./program", input="")
    with talk_to("./program") as job:
        ask(job, "")
        run(PROFKEEP, "agent", "--background", "-o", "out", "--pid", job.pid)
        job.kill()
        job.wait()
        run(PROFKEEP, "stop", "out", status=None)
    assert Output("out").causes() == {"adopted-dump"}


def test_a_function_that_forks_and_execs_gains_no_call(shop, work):
    run(*GCC_COVERAGE, source("main.c", """
        int never;
        void hit(void) {
            if (!fork()) { if (never) puts(""); execve("/bin/true", (char *[]){"", 0}, environ); }
            wait(NULL);
            if (never) return;
            if (!never) getpid();
        }
        int main(int count, char **words) {
            if (count > 1) raise(SIGKILL);
            for (int i = 0; i < 10; i++) hit();
        }"""), "-o", "program")
    collect(shop, "./program; ./program die")
    assert (reported(), gcov.calls("program-main.gcda")) == (10, 10)


def test_counts_between_two_failed_execs(shop, work):
    """The first does not go through libgcov, which stays in its dumped state."""
    run(*GCC_COVERAGE, source("main.c", """
        void hit(void) {}
        int main(int count, char **words) {
            hit();
            __gcov_dump();
            execvpe("/missing", words, environ);
            for (int i = 0; i < 5; i++) hit();
            execve("/missing", words, environ);
            hit();
        }"""), "-o", "program")
    collect(shop, "./program")
    assert reported() == 7


def test_an_allocator_that_counts_during_a_dump_is_a_loss(shop, work):
    run(*GCC_COVERAGE, source("main.c", """
        void *__libc_malloc(size_t size);
        void *malloc(size_t size) { return __libc_malloc(size); }
        int main(void) {}"""), "-o", "program")
    assert collect(shop, "./program; ./program", complete=False).causes() == {
        "counted-during-merge"}


@pytest.mark.parametrize("flags", ["-static -m32", "-fsanitize=address -static-libasan"])
def test_an_allocator_without_counters_costs_nothing(shop, work, flags):
    Path("main.c").write_text("void hit(void) {} int main(void) { hit(); }")
    run(*GCC_COVERAGE, *flags.split(), "main.c", "-o", "program")
    run("./program")
    collect(shop, "./program")
    assert (reported(), gcov.calls("program-main.gcda")) == (1, 2)


@pytest.mark.parametrize("step, call, cause", [
    ("", "read", "counted-during-merge"),
    ('execl("/missing", "", NULL)', "execve", "unseen-reset"),
    ("fork(); wait(NULL)", "set_robust_list", "unseen-reset")], ids=["dump", "exec", "fork"])
@pytest.mark.parametrize("action", ["on_signal", "SIG_IGN"])
def test_a_signal_in_the_middle_of_libgcovs_work(shop, work, step, call, cause, action):
    """strace sends it at each such call. The default action of SIGWINCH is to do nothing."""
    run(*GCC_COVERAGE, source("main.c", f"""
        void on_signal(int number) {{}}
        int main(void) {{ signal(SIGWINCH, {action}); {step}; }}"""), "-o", "program")
    causes = {cause} if action == "on_signal" else set()
    strace = f"{need('strace')} -f -o calls -e inject={call}:signal=SIGWINCH"
    assert collect(shop, f"./program; {strace} ./program", complete=not causes).causes() == causes


def test_a_plugins_dump_is_no_reset_of_the_program_with_the_same_object(shop, counted):
    run(*GCC_COVERAGE, "-shared", counted, "-o", "plugin.so")
    run(*GCC_COVERAGE, source("main.c", """
        #include <dlfcn.h>
        int main(void) {
            __gcov_dump();
            void *plugin = dlopen("./plugin.so", RTLD_NOW);
            if (!fork() && !_Fork()) { dlclose(plugin); hit(); raise(SIGKILL); }
            wait(NULL);
        }"""), counted, "-o", "program")
    collect(shop, "./program; ./program")
    assert reported() == 2


@pytest.mark.parametrize("number, causes", [("SIGKILL", set()), ("SIGUSR1", {"unseen-reset"})])
def test_a_signal_in_a_fork_handler_that_has_made_system_calls(shop, counted, number, causes):
    """libgcov has yet to reset the child then, so its counters are still its parent's."""
    run(GCC, "-shared", "-fPIC", "-o", "handler.so", source("handler.c", f"""
        static void in_child(void) {{ close(-1); kill(getpid(), {number}); }}
        __attribute__((constructor)) static void init(void) {{ pthread_atfork(0, 0, in_child); }}
    """))
    run(*GCC_COVERAGE, counted, "-Wl,--no-as-needed", "./handler.so", "-o", "program",
        source("main.c", """static void handle(int number) { hit(); }
            int main(void) { signal(SIGUSR1, handle); hit(); hit(); if (fork()) wait(0); }"""))
    assert collect(shop, "./program", complete=not causes).causes() == causes
    if not causes:
        assert (reported(), gcov.calls("hit.gcda")) == (2, 2)
