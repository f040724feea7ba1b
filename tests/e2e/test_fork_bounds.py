"""What the linked runtime takes from a program around a fork, however many modules it has."""
import json
import os
import re
import shutil
import signal

import pytest
from support import gcov
from support.compilers import GCC
from support.runs import COVERAGE, LINKED, ORDINARY, TREE, Output, ask
from support.tools import BUILD, need, run

FORKS = TREE / "fork_bounds.c"
STACK_BYTES = 1536  # as docs/linking.md promises


def program(shop, linked=True):
    """Bound at load time, or the loader's own resolver would be the deepest thing on a stack."""
    return shop.build(FORKS, "-Wl,-z,now", linked=linked, instrument=COVERAGE if linked else [])


def copy_libraries(shop, count):
    for number in range(count):
        shutil.copy(shop.library(linked=True), f"{number}.so")
    return count


def forked_cleanly(output):
    """Without BPF the agent hears of a child this short only if it sends regions of its own."""
    return len(output.processes) == 2 and not output.counting_notes


@pytest.mark.parametrize("scenario, libraries", [
    ("three_descriptors", 100), ("none_below_the_soft_limit", 3), ("raw_clone3", 3)])
def test_a_child_gets_all_its_regions(shop, work, scenario, libraries):
    output = shop.collect(ORDINARY, program(shop), scenario, copy_libraries(shop, libraries))
    assert output.hits() == 3 * (libraries + 1)
    assert forked_cleanly(output)


def test_a_library_that_lacks_descriptors_says_so(shop, work):
    output = shop.collect(ORDINARY, program(shop), "load_with_one_descriptor",
                          copy_libraries(shop, 1), complete=False)
    assert "not-shared" in output.causes()


@pytest.mark.parametrize("linked", [True, False], ids=["linked program", "libraries alone"])
def test_stack(shop, work, linked):
    command = [program(shop, linked), "measure_stack", copy_libraries(shop, 20)]
    alone = run(*command, env={"LLVM_PROFILE_FILE": "/dev/null"}).stdout.split()
    output = shop.collect(ORDINARY, *command)
    assert output.hits() == 3 * (20 + linked) and forked_cleanly(output)
    child, parent = (int(depth) - int(before)
                     for depth, before in zip(output.result.stdout.split(), alone))
    assert 0 < child <= STACK_BYTES and parent <= STACK_BYTES


@pytest.mark.parametrize("linked", [True, False], ids=["linked program", "library alone"])
def test_unloading_while_other_threads_fork(shop, work, linked):
    copy_libraries(shop, 1)
    output = shop.collect(ORDINARY, program(shop, linked), "unload_while_forking", 300)
    assert output.hits() == 300
    # The program's window and counters, or else the gate. The library is really gone.
    assert int(output.result.stdout) == (2 if linked else 1)


def test_the_first_library_may_go(shop, work):
    shutil.copy(shop.library(linked=True), "first.so")
    output = shop.collect(ORDINARY, program(shop, linked=False), "unload_the_first",
                          copy_libraries(shop, 2))
    assert output.hits() == 6 and forked_cleanly(output)


def test_no_lock_is_held_while_the_programs_fork_handlers_run(shop, work):
    copy_libraries(shop, 1)
    shutil.copy(BUILD / "lib/libprofkeep.so.1", work)
    shop.collect(ORDINARY, "env", f"LD_PRELOAD={work}/libprofkeep.so.1",
                 program(shop, linked=False), "handler_waits_for_a_thread")
    assert json.loads((work / "out/counters.json").read_text())["counters"] == {
        "first": 0, "added": 11}


def test_a_child_gives_up_on_a_stuck_agent_once(shop, work):
    """More modules than the backlog holds. Given only a path, they cannot see why it is full."""
    libraries = copy_libraries(shop, 420)
    script = 'PROFKEEP_AGENT=$PWD/out/agent.sock exec "$@"'
    with shop.start(ORDINARY, "sh", "-c", f'set -- "$@" "$PROFKEEP_AGENT"; {script}', "sh",
                    program(shop), "fork_on_request", libraries) as process:
        agent = int(process.stdout.readline().split(":")[3], 16)
        os.kill(agent, signal.SIGSTOP)
        try:
            assert 0 < int(ask(process, "")) < 1000  # half a second of 1 ms pauses
        finally:
            os.kill(agent, signal.SIGCONT)
        process.stdin.close()
        process.wait()
    output = Output("out")
    assert output.hits() == 2 * (libraries + 1)
    assert "shared-with-child" in output.causes()


def test_a_thread_is_interrupted_and_cancelled_inside_the_runtime(shop, work):
    assert shop.collect(ORDINARY, program(shop), "interrupt_the_runtime").hits() == 10


def test_a_vfork_child_does_not_decide_where_its_parents_files_go(shop, work):
    run(need(GCC), "--coverage", "-D_GNU_SOURCE", *gcov.link_flags(), FORKS, "-o", "program")
    (work / "elsewhere").mkdir()
    shop.collect(ORDINARY, "env", "GCOV_PREFIX=here", "GCOV_PREFIX_STRIP=99", "./program",
                 "vfork_elsewhere", status=137)
    [data] = work.rglob("*.gcda")
    assert data.parent == work / "here"
    assert gcov.calls(shutil.copy(data, work)) == 7


def test_a_reset_repeats_nothing_of_a_running_thread(shop, work):
    output = shop.collect(ORDINARY, program(shop), "reset_while_a_thread_counts", 30_000_000)
    assert output.hits() == 30_000_000


@pytest.mark.parametrize("route", [LINKED, ORDINARY], ids=["bpf", "no-bpf"])
@pytest.mark.parametrize("label", [[], ["PROFKEEP_LABEL=" + "x" * 200]], ids=["bare", "label"])
def test_a_fork_with_a_cleared_environment(shop, work, route, label):
    output = shop.collect(route, "env", "-i", *label, shop.build(TREE / "sandbox.c", linked=True),
                          "fork_and_count")
    assert output.hits() == 120 and not output.counting_notes


def test_the_functions_of_libc_that_are_called():
    """None of these is called around a fork, where lazy binding or an interposer could do harm."""
    for archive in "libprofkeep-llvm.a", "libprofkeep-gcc.a":
        symbols = run("nm", "--undefined-only", "--format=just-symbols", BUILD / "lib" / archive)
        assert {name for name in symbols.stdout.split() if not re.match(
            r"profkeep_|__real_|__st(art|op)_|__llvm_|_GLOBAL_|.*:$", name)} == {
            "__errno_location", "__libc_single_threaded", "__register_atfork", "dl_iterate_phdr",
            "environ", "getauxval", "pthread_atfork"}
