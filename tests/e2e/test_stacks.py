"""The stacks that BPF takes where a thread ends, and where a child begins."""
import re
import shutil

import pytest
from support.output import tracefile
from support.runs import LINKED, UNLINKED, name_of
from support.tools import PROGRAMS, run

SOURCE = PROGRAMS / "kernel/stacks.c"
LIBRARY = PROGRAMS / "kernel/stacks_library.c"
WAYS = """killed exits faults calls_kernel_itself exits_beside_thread execs_beside_thread
    thread_leaves thread_aborts handles_on_other_stack faults_in_vdso has_large_array forks clones
    vforks spawns unloads_after_fork goes_deep""".split()
STOP_AGENT = 'kill -STOP $PPID; "$@"; kill -CONT $PPID'


def build(shop, *flags, linked=False):
    return shop.build("-g", "-w", SOURCE, *flags, linked=linked)


def marks(source, word):
    """{line: N} for the comments that say "WORD N"."""
    found = (re.search(rf"/\*.*\b{word} (\d+)", text) for text in source.read_text().splitlines())
    return {number: int(match[1]) for number, match in enumerate(found, 1) if match}


def line_counts(shop):
    run(shop.profkeep, "report", "out", "--lcov", "out.info")
    return tracefile("out.info")


def last_lines_of(shop, function):
    """The counts of the function's last two statements."""
    text = SOURCE.read_text()
    end = text.count("\n", 0, text.index("\n}", text.index(f" {function}("))) + 1
    counts = line_counts(shop)[str(SOURCE)]
    return counts[end - 1], counts[end]


def unverified(output):
    return [note for note in output.run["notes"] if note["cause"] == "unverified-lines"]


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
def test_every_way_to_end_or_fork(shop, work, route):
    library = shop.build("-g", "-shared", "-fPIC", LIBRARY, linked=route.linked, name="library.so")
    script = f'for way in {" ".join(WAYS)}; do "$0" $way "$1"; done; :'
    output = shop.collect(route, "sh", "-c", script, build(shop, linked=route.linked), library)
    assert unverified(output) == []
    counts = line_counts(shop)
    for source in SOURCE, LIBRARY:
        expected = marks(source, "ran")
        assert {line: counts[str(source)][line] for line in expected} == expected


@pytest.mark.parametrize("flag", ["-static", "-m32"])
def test_kinds_of_binary(shop, work, flag):
    output = shop.collect(UNLINKED, build(shop, flag), "killed", status=137)
    assert (unverified(output), last_lines_of(shop, "killed")) == ([], (1, 0))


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
        exec 3< root/program
        rm root/program
        mkdir root/proc
        mount -t proc x root/proc
        {shop.profkeep} snapshot out
        chroot root /proc/self/fd/3 killed || :""")
    assert (unverified(output), last_lines_of(shop, "killed")) == ([], (1, 0))


def test_a_file_system_can_be_unmounted_afterwards(shop, work):
    (work / "disk").mkdir()
    shop.collect(UNLINKED, "unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs x disk
        cp {build(shop)} {shutil.which("sh")} disk
        disk/sh -c 'disk/program killed; {shop.profkeep} snapshot out'
        umount disk""")
    assert last_lines_of(shop, "killed") == (1, 0)


def test_a_stack_that_is_too_deep_invents_nothing(shop, work):
    output = shop.collect(UNLINKED, "sh", "-c", '"$0" forks_too_deep; "$0" goes_too_deep; :',
                          build(shop))
    [note] = unverified(output)
    assert note["count"] == 2
    assert "in 2 processes, the last lines are unverified, because a stack was too deep" in (
        output.result.stderr)
    assert last_lines_of(shop, "die") == (1, 0)


def test_code_without_unwind_tables(shop, work):
    program = shop.build("-w", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                         "-fomit-frame-pointer", SOURCE)
    [note] = unverified(shop.collect(UNLINKED, program, "killed", status=137))
    assert "-fasynchronous-unwind-tables" in note["fix"]


def test_stacks_do_not_crowd_out_counters(shop, work):
    """Eight stacks are twice as large as the main ring, and nothing empties either ring."""
    script = 'for i in 1 2 3 4 5 6 7 8; do "$0" goes_deep; done'
    output = shop.collect(UNLINKED, "sh", "-c", STOP_AGENT, "sh", "sh", "-c", script, build(shop),
                          options=["--ring-size", "2M"])
    [note] = unverified(output)
    assert (note["count"], note["fix"]) == (8, "raise --ring-size")
    assert output.calls()["goes_deep"] == 8


def test_a_build_for_pgo_needs_no_stack(shop, work):
    program = shop.build("-w", SOURCE, instrument=["-fprofile-generate"])
    assert unverified(shop.collect(UNLINKED, program, "goes_too_deep", status=137)) == []
