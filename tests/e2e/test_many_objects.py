"""Unlinked dumps of several objects, in each of the forms of bpf/dumps.h."""
from pathlib import Path

import pytest
from support.backlog import collect_with_backlog
from support.compilers import GCC
from support.many_objects import delivered, reported
from support.runs import UNLINKED
from support.tools import PROGRAMS, need, run

# Two pairs of namesakes, of which one pair are neighbours.
OBJECTS = ["a/same", "plain", "b/same", "a/twin", "b/twin", "wide", "last"]
FILES = len(OBJECTS) + 1
# Its counters take more than a page, and lie on both sides of pages that are never touched.
WIDE = "".join(f"void pad{i}(int x) {{ {'if (x) x--; ' * 30} }}\n" for i in range(20)) + \
    "static char gap[1 << 16] __attribute__((used));\nvoid after_gap(void) {}\n"
WRAPS = "-Wl,--wrap=open,--wrap=open64,--wrap=fseek"
EXTRA_COUNTS = {"none": 0, "count": 1, "handler": 1, "thread": 1, "kill-between": 0,
                "kill-merged": 0, "full-disk": 0, "no-descriptors": 0}


def compile_hazards(*flags):
    run(need(GCC), *flags, "-idirafter", "/usr/include/x86_64-linux-gnu", "-c",
        PROGRAMS / "kernel/dump_hazards.c")
    return "dump_hazards.o"


@pytest.fixture
def program(work):
    for number, name in enumerate(OBJECTS):
        Path(name).parent.mkdir(exist_ok=True)
        Path(f"{name}.c").write_text(f"{WIDE * (name == 'wide')}void hit{number}(void) {{}}\n")
    calls = "".join(f"void hit{number}(void); hit{number}();" for number in range(len(OBJECTS)))
    Path("all.c").write_text(f"char data[1 << 20]; void count_all(void) {{ {calls} }}\n")
    run("sh", "-ec", 'for name; do $0 --coverage -fno-toplevel-reorder -c $name.c -o $name.o; done',
        need(GCC), *OBJECTS, "all")
    run(GCC, "--coverage", "-pthread", WRAPS, compile_hazards(), "all.o",
        *(f"{name}.o" for name in OBJECTS), "-o", "program")


def test_a_hazard_at_each_file(shop, program):
    """Stopping the agent at the start leaves the file unread; a snapshot sees that it is read."""
    each = f"""for hazard in {" ".join(EXTRA_COUNTS)}; do for n in $(seq {FILES}); do
        ./program $hazard $n; done; done 2>&1 | cat >/dev/null"""
    shop.collect(UNLINKED, "sh", "-c",
                 f'kill -STOP $PPID; {each}; kill -CONT $PPID; "$0" snapshot out; {each}',
                 shop.profkeep)
    expected = [2 * FILES * (len(EXTRA_COUNTS) + sum(EXTRA_COUNTS.values()))] * len(OBJECTS)
    assert (reported(), delivered(OBJECTS)) == (expected, expected)


@pytest.mark.parametrize("flags", ["-static -s", "-m32 -s"])
def test_a_death_between_the_merge_and_the_write(shop, work, flags):
    """Nothing has been written, so only the stack shows that libgcov has opened the file."""
    Path("all.c").write_text("void hit(void) {} void count_all(void) { hit(); }")
    run(need(GCC), *flags.split(), "--coverage", "-c", "all.c")
    run(GCC, *flags.split(), "--coverage", "-pthread", WRAPS, "all.o",
        compile_hazards(*flags.split()), "-o", "program")
    output = shop.collect(UNLINKED, "sh", "-c", "./program none 1; ./program kill-merged 1; :")
    assert (output.run["killed"], reported(), delivered(["all"])) == (1, [2], [2])

    output = shop.collect(UNLINKED, "sh", "-c", "./program kill-afar 1; :", complete=False)
    assert output.causes() == {"gcda-unclear"}


def test_a_program_and_a_library_with_objects_of_one_name(shop, work):
    """Each module's series is broken by the namesake, and by the object that both have."""
    names = ["first", "a/same", "both", "second", "third", "b/same", "fourth"]
    for number, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True)
        Path(f"{name}.c").write_text(
            f"static void __attribute__((constructor)) hit{number}(void) {{}}\n"
            + "int main(void) {}" * (name == "first"))
    run("sh", "-ec", "for name; do $0 --coverage -fPIC -c $name.c -o $name.o; done", need(GCC),
        *names)
    run(GCC, "--coverage", "-shared", "third.o", "b/same.o", "both.o", "fourth.o", "-o", "lib.so")
    run(GCC, "--coverage", "first.o", "a/same.o", "both.o", "second.o", "-Wl,--no-as-needed",
        "./lib.so", "-o", "program")
    shop.collect(UNLINKED, "sh", "-c", './program; "$0" snapshot out; ./program; ./program',
                 shop.profkeep)
    assert delivered(names) == [3, 3, 6, 3, 3, 3, 3]
    assert sorted(reported()) == [3, 3, 3, 3, 3, 3, 6]


def test_an_unread_file_is_not_sent_at_each_object(shop, work):
    """The backlog has room for a few copies of the .bss, and there are 80 snapshots."""
    Path("main.c").write_text("""
        #include <string.h>
        char data[1 << 20];
        void hit(void) { memset(data, 1, sizeof(data)); }
        int main(void) { hit(); }""")
    Path("other.c").write_text("static void __attribute__((used)) other(void) {}")
    run(need(GCC), "--coverage", "-c", "main.c", "other.c")
    run(GCC, "--coverage", "main.o", *["other.o"] * 39, "-o", "program")
    output = collect_with_backlog(shop, 16 << 20, "sh", "-c",
                                  "kill -STOP $PPID; ./program; ./program; kill -CONT $PPID",
                                  options=["--ring-size", "64K"])
    assert output.run["complete"], output.result.stderr
    assert (reported(), delivered(["main"])) == ([2], [2])
