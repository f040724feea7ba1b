"""Programs that stat() cannot tell apart, and files that change after they have run."""
import os
import shutil
from pathlib import Path

import pytest
from support.runs import LINKED, ORDINARY, UNLINKED, Output, ask, name_of
from support.tools import NOBODY, PROFKEEP, run

# Counts 100 in the function NAME, and 10 more in a child; then waits for the end of its input.
SOURCE = """
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void NAME(void) {}
    int main(int argc, char **argv) {
        int child = fork();
        for (int i = 0; i < (child ? 100 : 10); i++) NAME();
        wait(NULL);
        if (child && argc > 1) { puts("ready"); fflush(stdout); while (getchar() != EOF); }
    }"""
# The command's parent is the agent.
WHILE_STOPPED = "kill -STOP $PPID; {}; kill -CONT $PPID"


def make_twins(shop, route, *flags):
    """./aaa and ./bbb, of the same size and modification time."""
    source = shop.common_dir / "twin.c"
    source.write_text(SOURCE)
    for name in "aaa", "bbb":
        shutil.copy(shop.build(source, f"-DNAME={name}", *flags, linked=route.linked), name)
        os.utime(name, (1_700_000_000, 1_700_000_000))
        if os.geteuid() == 0:
            os.chown(name, NOBODY, NOBODY)
    assert Path("aaa").stat().st_size == Path("bbb").stat().st_size


def counts(output):
    calls = output.calls() if output.profiles else {}
    return calls.get("aaa", 0), calls.get("bbb", 0)


@pytest.mark.parametrize("route, between", [
    (LINKED, "rm x"), (LINKED, ":"), (ORDINARY, "rm x"), (ORDINARY, ":"), (UNLINKED, "rm x"),
    (UNLINKED, ":")],
    ids=name_of)
def test_each_program_gets_its_own_counts(shop, work, route, between):
    make_twins(shop, route)
    output = shop.collect(route, "sh", "-c", f"""
        for name in aaa bbb aaa; do cp -p $name x; ./x; $0 snapshot out; {between}; done""",
                          shop.profkeep)
    assert counts(output) == (220, 110)


@pytest.mark.parametrize("after", ["./x", "./x; rm x", "rm x", ":"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_file_overwritten_before_it_is_read_is_a_loss(shop, work, after, build_id):
    make_twins(shop, ORDINARY, f"-Wl,--build-id={build_id}")
    if "rm" in after and not os.statvfs(work).f_flag & os.ST_RELATIME:
        pytest.skip("only the access time can show an overwrite that an unlink has followed")
    # `sleep` lets the clock of the file system tick.
    output = shop.collect(ORDINARY, "sh", "-c", WHILE_STOPPED.format(
        f"cp -p aaa x; ./x; sleep 0.03; cp -p bbb x; {after}"), complete=False)
    assert output.causes() == {"binary-gone"}
    assert counts(output) == (0, 110 if "./x" in after else 0)


@pytest.mark.parametrize("route", [LINKED, ORDINARY], ids=name_of)
def test_removed_files_cost_nothing(shop, work, route):
    make_twins(shop, route, "-g")
    output = shop.collect(route, "sh", "-c", WHILE_STOPPED.format(
        "for name in aaa bbb; do cp -p $name x; sleep 0.03; ./x; ./x; rm x; done"),
        options=["--no-copy"])
    assert counts(output) == (220, 220) and not output.causes("notes")


@pytest.mark.parametrize("change", ["mv x y", "ln x y", "chmod 700 x"])
def test_a_build_id_shows_that_the_content_is_the_same(shop, work, change):
    make_twins(shop, ORDINARY)
    output = shop.collect(ORDINARY, "sh", "-c", WHILE_STOPPED.format(f"cp aaa x; ./x; {change}"))
    assert counts(output) == (110, 0)


def test_a_running_program_can_be_renamed_linked_and_given_another_mode(shop, work):
    make_twins(shop, ORDINARY, "-Wl,--build-id=none")
    script = WHILE_STOPPED.format("./aaa wait | { read line; mv aaa x; ln x y; chmod 700 x") \
        + "; echo done; }"
    with shop.start(ORDINARY, "sh", "-c", script) as job:
        assert ask(job, "") == "done"
        run(PROFKEEP, "snapshot", "out")
        job.stdin.close()
        assert job.wait() == 0
    assert (Output("out").run["complete"], counts(Output("out"))) == (True, (110, 0))


def test_a_lent_region_goes_by_the_file_that_is_sent_with_it(shop, work):
    (work / "main.c").write_text("""
        extern char __start___llvm_prf_cnts[], __stop___llvm_prf_cnts[];
        void NAME(void) {}
        int main(void) {
            NAME();
            for (char *at = __start___llvm_prf_cnts + 4096; at < __stop___llvm_prf_cnts - 4096;
                 at += 4096) ++*at;
        }""")
    for name in "aaa", "bbb":
        shutil.copy(shop.build(work / "main.c", shop.padding(20_000), f"-DNAME={name}",
                               linked=True), name)
        os.utime(name, (1_700_000_000, 1_700_000_000))
    output = shop.collect(ORDINARY, "sh", "-c", """
        for name in aaa bbb aaa; do cp -p $name x; ./x; ./x; $0 snapshot out; done""",
                          shop.profkeep)
    calls = output.show("--function=aaa"), output.show("--function=bbb")
    assert "Function count: 4" in calls[0] and "Function count: 2" in calls[1]
