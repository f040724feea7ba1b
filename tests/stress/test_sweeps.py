"""Fail the Nth allocation or system call, or kill the agent at it, for every N."""
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support.runs import LINKED, ORDINARY, TREE, UNLINKED, Output
from support.stress import some
from support.tools import need, need_root, run

# How profkeep runs, and whether the program is linked.
MODES = {"linked": ([], True), "no-bpf": (["--no-bpf"], True), "unlinked": ([], False)}
every_mode = pytest.mark.parametrize("mode", MODES)
# These cannot fail, or their failure is libc's to survive.
NOT_SWEPT = {"execve", "exit", "exit_group", "rt_sigreturn", "brk", "arch_prctl", "set_tid_address",
             "set_robust_list", "rseq", "getpid", "getppid", "gettid", "getuid", "geteuid",
             "getegid", "getgid", "umask", "futex", "close", "restart_syscall"}


def collect_command(shop, mode):
    need_root()
    options, linked = MODES[mode]
    program = shop.build(TREE / "cases.c", linked=linked)
    script = '"$0" forks && PROFKEEP_LABEL=x "$0" execs_itself && echo unharmed'
    return [shop.profkeep, "run", "-o", "out", *options, "--", "sh", "-c", script, program]


def calls_in(log):
    """(name, n) for the nth call of each name; of a long series only the start and the end."""
    by_process = Counter(re.findall(r"^(\d+) +(\w+)\(", Path(log).read_text(), re.M))
    counts = Counter()
    for (_, name), count in by_process.items():
        counts[name] = max(counts[name], count)
    return [(name, n) for name, count in sorted(counts.items()) if name not in NOT_SWEPT
            for n in range(1, count + 1) if n <= 60 or n > count - 40]


def traced(shop, command, name="all", fault=None, n=None):
    """Follows profkeep's own processes, and lets go of the command when it starts."""
    shim = shop.build(TREE / "wait_for_tracer.c", "-shared", "-fPIC", instrument=[], name="wait.so")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    options = ["-e", f"trace={name}", *(["-e", f"inject={name}:{fault}:when={n}"] if fault else [])]
    job = subprocess.Popen(command, env={**os.environ, "LD_PRELOAD": str(shim)}, **pipes)
    os.waitpid(job.pid, os.WUNTRACED)
    with subprocess.Popen([need("strace"), "-f", "-b", "execve", "-o", "trace", *options,
                           "-p", str(job.pid)], **pipes) as tracer:
        assert "attached" in tracer.stderr.readline()
        job.send_signal(signal.SIGCONT)
        stdout, stderr = job.communicate(timeout=60)
        tracer.communicate()
    return subprocess.CompletedProcess(command, job.returncode, stdout, stderr)


def check_directory():
    """Whatever happened, every file opens. Returns the output, if there is any."""
    if not Path("out/run.json").exists():
        return None
    output = Output("out")
    if Path("out/processes.jsonl").exists():
        assert all(process["pid"] for process in output.processes)
    assert not output.profiles or output.hits() <= 230, output.run["losses"]
    return output


def outcome_of(result):
    """The good outcomes are "exact" and "admitted". The program must run whole or not at all."""
    output = check_directory()
    is_complete = output and output.run["complete"] and result.stdout
    is_exact = is_complete and output.hits() == 230
    shutil.rmtree("out", ignore_errors=True)
    if result.stdout not in ("", "unharmed\n") or result.returncode not in (0, 125, 126, 127):
        return "harmed"
    if is_complete:
        return "exact" if is_exact else "wrong"
    if "agent died" in result.stderr:
        return "died"
    if "INCOMPLETE" in result.stderr or result.returncode and result.stderr:
        return "admitted"
    return "silent"


def assert_all_honest(results):
    """Some faults cost nothing, so a profkeep that always gives up does not pass."""
    outcomes = [(outcome_of(result), what, result) for what, result in results]
    failures = [f"{what}: {outcome}, {result.returncode} {result.stderr!r}"
                for outcome, what, result in outcomes if outcome not in ("exact", "admitted")]
    assert not failures, "\n".join(failures)
    assert any(outcome == "exact" for outcome, _, _ in outcomes)


def was_injected():
    return "(INJECTED)" in Path("trace").read_text()


@every_mode
def test_system_calls_of_the_agent(shop, work, mode):
    command = collect_command(shop, mode)
    injected = []

    def fail(name, n):
        result = traced(shop, command, name, "error=ENOMEM", n)
        injected.append(was_injected())
        return result

    assert outcome_of(traced(shop, command)) == "exact"
    assert_all_honest((call, fail(*call)) for call in some(calls_in("trace"), 25))
    # How often the agent makes some calls varies from run to run.
    assert sum(injected) > len(injected) / 2


@pytest.mark.parametrize("how", ["interrupted", "short"])
def test_reads_and_writes_that_do_not_finish(shop, work, how):
    shim = shop.build(TREE / "stutter.c", "-shared", "-fPIC", instrument=[], name="stutter.so")
    for mode in MODES:
        result = run(*collect_command(shop, mode), env={"LD_PRELOAD": str(shim), "STUTTER": how})
        assert (Output("out").run["complete"], Output("out").hits()) == (True, 230), result.stderr


@every_mode
def test_allocations_of_the_agent(shop, work, mode):
    shim = shop.build(TREE / "fail_allocation.c", "-shared", "-fPIC", instrument=[], name="fail.so")

    def fail(n):
        return run(*collect_command(shop, mode), status=None, timeout=60,
                   env={"LD_PRELOAD": str(shim), "FAIL_ALLOCATION": str(n)})

    def is_reached(n):
        Path("failed").unlink(missing_ok=True)
        outcome = outcome_of(fail(n))
        assert Path("failed").exists() or outcome == "exact"
        return Path("failed").exists()

    limit = next(n for n in itertools.count(200, 200) if not is_reached(n))
    assert limit > 200
    assert_all_honest((n, fail(n)) for n in some(range(1, limit), 25))


@pytest.mark.parametrize("route", [LINKED, ORDINARY], ids=["bpf", "no-bpf"])
def test_system_calls_of_the_runtime(shop, work, route):
    """Static, so that the only calls before the program's own are the runtime's."""
    program = shop.build("-w", "-static", TREE / "cases.c", shop.padding(20_000), linked=True)
    assert shop.collect(route, need("strace"), "-f", "-o", "trace", program, "forks").hits() == 120
    calls = [call for call in calls_in("trace") if call[0] not in (
        "clone", "wait4", "mprotect", "getrandom", "readlink")]
    assert ("memfd_create", 1) in calls
    faults = some(itertools.product(calls, ["ENOMEM", "EINTR"]), 25)
    incomplete = {}
    for (name, n), error in faults:
        output = shop.collect(route, "strace", "-f", "-o", "trace", "-e",
                              f"inject={name}:error={error}:when={n}", program, "forks",
                              options=["--quiet"], complete=None)
        assert was_injected(), (name, n, error)
        # strace counts for each process, so the same call fails in the children too.
        if output.run["complete"] or output.causes() == {"shared-with-child"}:
            assert output.hits() == 120, (name, n, error)
        else:
            incomplete[name, n, error] = output.causes()
    # BPF collects what the runtime could not share. Without BPF that is a loss, but most calls
    # can fail without stopping the sharing.
    assert len(incomplete) <= (0 if route.root else len(faults) * 3 / 4), incomplete
    # The first two mappings are the hub, without which the runtime cannot tell the agent why.
    assert all(causes & {"not-shared", "no-layout"} or fault[:2] in [("mmap", 1), ("mmap", 2)]
               for fault, causes in incomplete.items()), incomplete


@pytest.mark.parametrize("route", [LINKED, ORDINARY], ids=["bpf", "no-bpf"])
def test_system_calls_of_a_fork(shop, work, route):
    """strace numbers each process's calls, so the sweep above fails the parent's start instead."""
    need_root()
    program = shop.build(TREE / "cases.c", TREE / "wait_for_input.c", linked=True)

    def fork_under(*options):
        with shop.start(route, program, "forks", options=["--quiet"]) as job:
            command = [need("strace"), "-f", "-o", "trace", *options,
                       "-p", job.stdout.readline().strip()]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
                assert "attached" in tracer.stderr.readline()
                job.stdin.close()
                tracer.communicate()
            assert job.wait() == 0, options
        # A child that gets no region of its own counts in its parent's, while that one waits.
        assert Output("out").hits() == 120, options
        assert Output("out").causes() <= ({"shared-with-child"} if options else set()), options

    fork_under()
    calls = [call for call in calls_in("trace") if call[0] not in ("read", "clone", "wait4")]
    assert ("memfd_create", 1) in calls
    for (name, n), error in some(itertools.product(calls, ["ENOMEM", "EINTR"]), 15):
        fork_under("-e", f"inject={name}:error={error}:when={n}")
        assert was_injected(), (name, n, error)


def gcov_hits():
    report = json.loads(run(need("gcov"), "--json-format", "--stdout", "p-cases.gcda").stdout)
    return sum(function["execution_count"] for file in report["files"]
               for function in file["functions"] if function["name"] == "hit")


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=["linked", "unlinked"])
def test_the_agent_killed_at_every_step(shop, work, route):
    run(need("gcc"), "-D_GNU_SOURCE", "--coverage", TREE / "cases.c", "-o", "p",
        *(shop.flags("--gcc") if route.linked else []))
    llvm = shop.build(TREE / "cases.c", linked=route.linked)
    command = shop.command(route, "run", "-o", "out", "--", "sh", "-c",
                           './p quick_exit_call; "$0" returns', llvm)
    run("./p", "returns")
    traced(shop, command)
    writing = ("openat", "write", "pwrite64", "renameat", "renameat2", "rename", "ftruncate",
               "unlinkat", "fcntl", "linkat", "mkdirat")
    total = gcov_hits()
    assert total == 200
    kills = 0
    for name, n in some([call for call in calls_in("trace") if call[0] in writing], 25):
        traced(shop, command, name, "signal=KILL", n)
        kills += "killed by SIGKILL" in Path("trace").read_text()
        check_directory()
        before, total = total, gcov_hits()
        assert total - before in (0, 100), (name, n)
    assert kills > 12
    # The kills have left nothing in the way of the next run.
    run(*command)
    assert (Output("out").run["complete"], gcov_hits()) == (True, total + 100)
