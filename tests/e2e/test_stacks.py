"""The stacks that are taken where a thread ends, where a child begins, and at a snapshot."""
import re
import shutil

import pytest
from support import stacks
from support.backlog import WHILE_AGENT_IS_STOPPED, collect_with_backlog
from support.runs import LINKED, ORDINARY, TREE, UNLINKED, Output, name_of
from support.stacks import LIVE, SOURCE, build, unverified
from support.tools import run

STOP_AGENT = 'kill -STOP $PPID; "$@"; kill -CONT $PPID'
ENDS = TREE / "ends.c"
RUNTIME_WAYS = "exits execs forks forks_in_library resets ends_in_sandbox"


def last_lines_of(shop, output, function, source=SOURCE):
    """The counts of the function's last two statements."""
    text = source.read_text()
    end = text.count("\n", 0, text.index("\n}", text.index(f" {function}("))) + 1
    counts = stacks.line_counts(shop, output)[str(source)]
    return counts[end - 1], counts[end]


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
def test_every_way_to_end_or_fork(shop, work, route):
    stacks.check_every_way(shop, shop.collect(
        route, "sh", "-c", stacks.SCRIPT, build(shop, linked=route.linked),
        stacks.build_library(shop, route.linked)))


@pytest.mark.parametrize("flag", ["-static", "-m32"])
def test_kinds_of_binary(shop, work, flag):
    output = shop.collect(UNLINKED, build(shop, flag), "killed", status=137)
    assert (unverified(output), last_lines_of(shop, output, "killed")) == ([], (1, 0))


def test_files_that_are_gone_with_their_container(shop, work):
    program = build(shop)
    needed = re.findall(r"/\S+", run("ldd", program).stdout)
    (work / "root").mkdir()
    output = shop.collect(UNLINKED, "unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs x root
        cp --parents {" ".join(needed)} root
        cp {program} root/program
        chroot root /program spawns
        {shop.profkeep} snapshot out
        kill -STOP $PPID
        chroot root /program killed || :
        umount root
        kill -CONT $PPID""")
    assert (unverified(output), last_lines_of(shop, output, "killed")) == ([], (1, 0))


def test_a_file_system_can_be_unmounted_afterwards(shop, work):
    (work / "disk").mkdir()
    output = shop.collect(UNLINKED, "unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs x disk
        cp {build(shop)} {shutil.which("sh")} disk
        disk/sh -c 'disk/program killed; {shop.profkeep} snapshot out'
        umount disk""")
    assert last_lines_of(shop, output, "killed") == (1, 0)


def test_a_stack_that_is_too_deep_invents_nothing(shop, work):
    output = shop.collect(UNLINKED, "sh", "-c", '"$0" forks_too_deep; "$0" goes_too_deep; :',
                          build(shop))
    [note] = unverified(output)
    assert note["count"] == 2
    assert "in 2 processes, the last lines are unverified, because a stack was too deep" in (
        output.result.stderr)
    assert last_lines_of(shop, output, "die") == (1, 0)


def test_code_without_unwind_tables(shop, work):
    program = shop.build("-w", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                         "-fomit-frame-pointer", SOURCE)
    [note] = unverified(shop.collect(UNLINKED, program, "killed", status=137))
    assert "-fasynchronous-unwind-tables" in note["fix"]


EIGHT_DEEP_STACKS = [*WHILE_AGENT_IS_STOPPED, "sh", "-c",
                     'for i in 1 2 3 4 5 6 7 8; do "$0" goes_deep; done']


def test_stacks_wait_in_the_backlog(shop, work):
    output = shop.collect(UNLINKED, *EIGHT_DEEP_STACKS, build(shop), options=["--ring-size", "4K"])
    assert (unverified(output), output.calls()["goes_deep"]) == ([], 8)


def test_stacks_do_not_crowd_out_counters(shop, work):
    """Eight stacks are twice as large as the backlog, and nothing empties it."""
    output = collect_with_backlog(shop, 2 << 20, *EIGHT_DEEP_STACKS, build(shop),
                                  options=["--ring-size", "4K", "--strict"])
    assert [note["fix"] for note in unverified(output)] == ["raise --ring-size"]
    assert output.calls()["goes_deep"] == 8


def test_a_build_for_pgo_needs_no_stack(shop, work):
    program = shop.build("-w", SOURCE, instrument=["-fprofile-generate"])
    assert unverified(shop.collect(UNLINKED, program, "goes_too_deep", status=137)) == []


def build_ends(shop):
    return shop.build("-g", "-w", "-Wl,-z,now", ENDS, linked=True)


def test_the_runtime_takes_stacks_without_bpf(shop, work):
    script = f'for way in {RUNTIME_WAYS}; do "$0" $way "$1"; done'
    output = shop.collect(ORDINARY, "sh", "-ec", script, build_ends(shop),
                          stacks.build_library(shop, linked=True))
    assert unverified(output) == []
    stacks.check_marks(shop, output, ENDS, stacks.LIBRARY)


def test_the_runtime_takes_stacks_in_a_library_alone(shop, work):
    """The fork handlers are then called through code that has no unwind tables."""
    output = shop.collect(ORDINARY, shop.build("-w", ENDS, instrument=[]), "forks_in_library",
                          stacks.build_library(shop, linked=True))
    assert unverified(output) == []
    stacks.check_marks(shop, output, stacks.LIBRARY)


def test_what_only_bpf_sees_is_counted_and_not_invented(shop, work):
    output = shop.collect(ORDINARY, "sh", "-ec",
                          'for way in loses_child vforks leaves_thread; do "$0" $way; done',
                          build_ends(shop))
    [note] = unverified(output)
    assert note["count"] == 3 and "as root" in note["fix"]
    # The killed child has gone on in the function that forked, but not in the caller of that.
    assert last_lines_of(shop, output, "kill_child", ENDS)[1] == 1
    assert last_lines_of(shop, output, "loses_child", ENDS) == (1, 1)


def take_snapshot(shop, route, *more):
    command = f"{shop.profkeep} snapshot out && cp -a out copy"
    shop.collect(route, stacks.build_live(shop, route.linked), command, *more)
    return Output("copy")


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
def test_a_snapshot_has_the_stacks_of_sleeping_threads(shop, work, route):
    snapshot = take_snapshot(shop, route)
    assert unverified(snapshot) == []
    stacks.check_marks(shop, snapshot, LIVE)


def test_a_running_thread_spoils_only_its_own_lines(shop, work):
    """On a busy machine the thread may be off its CPU throughout, and is then exact too."""
    snapshot = take_snapshot(shop, UNLINKED, "spin")
    stacks.check_marks(shop, snapshot, LIVE)
    assert ([note["count"] for note in unverified(snapshot)] == [1]
            or last_lines_of(shop, snapshot, "*run_spinner", LIVE) == (1, 0))
