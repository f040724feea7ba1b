"""The kernel route: programs exactly as the compiler left them."""
import shutil

import pytest
from support.backlog import WHILE_AGENT_IS_STOPPED, collect_with_backlog
from support.compilers import CLANG, GCC, LLVM, NEW_LLVM
from support.runs import COVERAGE, ORDINARY, TREE, UNLINKED, Output, ask, talk_to
from support.tools import need, run

WORKER = TREE / "worker.c"


@pytest.mark.parametrize("flags", [
    "-static", "-static-pie -s", "-no-pie -s", "-fuse-ld=lld -s", "-fuse-ld=gold", "-fuse-ld=mold",
    "-m32", "-m32 -static -s"])
def test_kinds_of_binary(shop, work, flags):
    program = shop.build("-w", TREE / "cases.c", *flags.split(), version=LLVM)
    output = shop.collect(UNLINKED, "sh", "-c", '"$0" forks; "$0" execs_itself; "$0" killed',
                          program, status=137)
    assert output.hits(LLVM) == 330


@pytest.mark.parametrize("flags", ["-fuse-ld=lld -s", "-fuse-ld=gold", "-fuse-ld=mold", "-m32"])
def test_kinds_of_library(shop, work, flags):
    program = shop.build(WORKER, *flags.split(), version=LLVM)
    library = shop.library(*flags.split(), version=LLVM)
    assert shop.collect(UNLINKED, program, "reload", library, 3, status=137).hits(LLVM) == 6


def test_run_through_the_loader(shop, work):
    output = shop.collect(UNLINKED, "/lib64/ld-linux-x86-64.so.2", shop.build(WORKER),
                          "count_and_die", 6, status=137)
    assert output.hits() == 6


def test_gone_before_the_agent_looks(shop, work):
    """The agent is stopped until the process has ended, so BPF never learns the layout."""
    program = shutil.copy(shop.build(TREE / "cases.c"), "program")
    command = [*WHILE_AGENT_IS_STOPPED, f"./{program}", "unloads", shop.library()]
    assert shop.collect(UNLINKED, *command).hits() == 110


def test_other_mount_namespaces(shop, work):
    program = shop.build(WORKER)
    (work / "bound").mkdir()
    (work / "private").mkdir()
    output = shop.collect(UNLINKED, "sh", "-c", f"""
        kill -STOP $PPID
        unshare -m sh -c 'mount --bind {program.parent} bound; bound/program count_and_die 1'
        kill -CONT $PPID
        unshare -mpf sh -c 'mount -t tmpfs x private; cp {program} private/p
            private/p count_and_die 20; {shop.profkeep} snapshot out'""")
    assert output.hits() == 21


def test_rebuilt_at_the_same_path(shop, work):
    output = shop.collect(UNLINKED, "sh", "-c", f"""
        cp {shop.build(WORKER)} p; ./p count_and_die 1; {shop.profkeep} snapshot out
        cp {shop.build(TREE / "cases.c")} p; ./p killed; :""")
    assert (output.hits(), len(output.profiles)) == (101, 2)


@pytest.mark.parametrize("pattern", ["own-%m.profraw", "%4m.any", "%p.profraw"])
def test_the_commands_own_profile_file(shop, work, pattern):
    output = shop.collect(UNLINKED, "sh", "-c", 'for i in 1 2 3; do env -i "$@" forks; done', "sh",
                          f"LLVM_PROFILE_FILE=own/{pattern}", shop.build(TREE / "cases.c"))
    assert output.hits() == 360
    assert list(work.glob("own/*"))


def test_a_thousand_killed_at_once(shop, work):
    output = shop.collect(UNLINKED, shop.build(WORKER), "crowd", 1000)
    assert (output.hits(), output.run["killed"]) == (1000, 1000)


def test_megabytes_of_counters_at_once(shop, work):
    output = shop.collect(UNLINKED, shop.build(WORKER, shop.padding()), "fill_counters", 3,
                          status=137)
    assert output.hits() == 3


@pytest.mark.parametrize("prefix", [[], WHILE_AGENT_IS_STOPPED], ids=["running", "stopped"])
def test_a_tiny_ring_loses_nothing(shop, work, prefix):
    """The command line is a record that is larger than the ring, and lies in several cells."""
    output = shop.collect(UNLINKED, *prefix, shop.build(WORKER), "crowd", 300, "true " + "x" * 9000,
                          options=["--ring-size", "4K"], env={"PROFKEEP_LABEL": "y" * 3900})
    assert (output.hits(), output.run["killed"]) == (300, 300)


def test_a_full_backlog_is_never_silent(shop, work):
    output = collect_with_backlog(shop, 1 << 16, *WHILE_AGENT_IS_STOPPED, shop.build(WORKER),
                                  "crowd", 300, options=["--ring-size", "4K", "--strict"],
                                  status=125)
    assert "ring-full" in output.causes() and "--ring-size" in output.result.stderr
    assert not output.profiles or output.hits() < 300


def test_an_unreadable_page_is_not_a_zero_page(shop, work):
    output = shop.collect(UNLINKED, shop.build(WORKER, shop.padding()), "protect_counters",
                          status=137, complete=False)
    assert output.causes() == {"unreadable-page"}


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symbols", "stripped"])
def test_continuous_mode(shop, work, flags):
    program = shop.build(WORKER, "-fprofile-continuous", *flags, version=NEW_LLVM)
    assert shop.collect(UNLINKED, program, "count_and_die", 4, status=137).hits(NEW_LLVM) == 4
    output = shop.collect(UNLINKED, program, "count_and_die", 4, status=137, complete=False,
                          env={"LLVM_PROFILE_FILE": "%cown.profraw"})
    assert output.causes() == {"continuous-mode"}
    linked = shop.build(WORKER, "-fprofile-continuous", *flags, version=NEW_LLVM, linked=True)
    assert shop.collect(ORDINARY, linked, "count_and_die", 4, status=137, out="linked",
                        env={"LLVM_PROFILE_FILE": "%cown.profraw"}).hits(NEW_LLVM) == 4


@pytest.mark.parametrize("option", ["--no-bpf", "--no-copy"])
def test_without_the_hooks_nothing_passes_in_silence(shop, work, option):
    output = shop.collect(UNLINKED, shop.build(WORKER), "count", 5, options=[option, "--strict"],
                          status=125, complete=False)
    assert output.run["losses"][0]["module"] == str(shop.build(WORKER))
    assert "sudo" in output.result.stderr and output.hits() == 5

    output = shop.collect(UNLINKED, "sh", "-c", '"$0" count_and_die 5', shop.build(WORKER),
                          options=[option], status=137, complete=False)
    assert output.causes() == {"unlinked"} and not output.profiles


def test_only_the_tree_is_read(shop, work):
    program = shop.build(WORKER)
    with shop.start(UNLINKED, program, "serve", out="a") as first, \
            shop.start(UNLINKED, program, "serve", out="b") as second, \
            talk_to(program, "serve") as outsider:
        for job, count in (first, 1), (second, 20), (outsider, 300):
            ask(job, f"fork {count}")
        run(program, "count_and_die", 4000, status=-9)
        for job in first, second:
            job.stdin.close()
            assert job.wait() == 0
    assert [(Output(out).hits(), Output(out).run["processes"]) for out in "ab"] == [(1, 2), (20, 2)]


def test_large_data_that_is_only_read_stays_out_of_the_ring(shop, work):
    (work / "table.c").write_text("""
        extern char table[8 << 20];
        __asm__(".data; table: .fill 8 << 20, 1, 1; .text");
        __attribute__((constructor)) static void read_all(void) {
            for (unsigned i = 0; i < sizeof(table); i += 4096) (void)((volatile char *)table)[i];
        }""")
    script = 'kill -STOP $PPID; for i in 1 2 3 4 5 6; do "$0" forks; done; kill -CONT $PPID'
    program = shop.build(TREE / "cases.c", work / "table.c")
    assert shop.collect(UNLINKED, "sh", "-c", script, program).hits() == 6 * 120


@pytest.mark.parametrize("compiler, flags", [(CLANG, COVERAGE), (GCC, ["--coverage"])])
def test_untouched_data_of_any_size_at_first_sight(shop, work, compiler, flags):
    (work / "main.c").write_text("""
        #include <unistd.h>
        __asm__(".data; .zero 70 << 20; .text");
        char zeros[8L << 30];
        void hit(void) { zeros[sizeof(zeros) - 1] = 1; }
        int main(void) { for (int i = 0; i < 100; i++) hit(); _exit(0); }""")
    run(need(compiler), *flags, "-mcmodel=medium", "main.c", "-o", "program")
    shop.collect(UNLINKED, *WHILE_AGENT_IS_STOPPED, "./program")
    assert "FNDA:100,hit" in run(shop.profkeep, "report", "out", "--lcov", "-").stdout


def test_the_simplest_run_is_exact_every_time(shop, work):
    """Each run finds the page tables anew, among whatever lies in memory."""
    program = shop.build(WORKER)
    for _ in range(20):
        assert shop.collect(UNLINKED, program, "count", 100, options=["--strict"]).hits() == 100


@pytest.mark.parametrize("compiler, flags, edit", [
    (CLANG, COVERAGE, "--set-rpath /" + "x" * 5000),
    (CLANG, [*COVERAGE, "-no-pie"], "--set-rpath /" + "x" * 5000),
    (CLANG, [*COVERAGE, "-mcmodel=medium"], ""),
    (GCC, ["--coverage"], "--add-needed libm.so.6"),
    (GCC, ["--coverage", "-mcmodel=medium"], ""),
    (GCC, ["--coverage", "-Wl,-z,max-page-size=0x200000"], ""),
], ids=["patched", "patched-no-pie", "medium", "gcc-patched", "gcc-medium", "gcc-gaps"])
def test_counters_outside_the_last_segment_at_first_sight(shop, work, compiler, flags, edit):
    (work / "main.c").write_text("""
        char large[1 << 17] = {1}, zeros[1 << 17];
        void hit(void) {}
        int main(void) { for (int i = 0; i < 100; i++) hit(); __builtin_trap(); }""")
    run(need(compiler), *flags, "main.c", "-o", "program")
    if edit:
        run(need("patchelf"), *edit.split(), "program")
    shop.collect(UNLINKED, "sh", "-c", "ulimit -c 0; kill -STOP $PPID; ./program; kill -CONT $PPID")
    assert "FNDA:100,hit" in run(shop.profkeep, "report", "out", "--lcov", "-").stdout
