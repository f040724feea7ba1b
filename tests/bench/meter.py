"""Runs a command, and measures its time, its tree's CPU time, and profkeep's agent within it."""
import contextlib
import ctypes
import json
import os
import re
import resource
import socket
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from harness import PROFKEEP

LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_CHILD_SUBREAPER = 36
PTRACE_CONT, PTRACE_SEIZE = 7, 0x4206
PTRACE_O_TRACEEXIT, PTRACE_EVENT_EXIT = 0x40, 6


class Reading(NamedTuple):
    status: int
    seconds: float
    cpu_seconds: float  # of every process, the agent too
    agent_cpu_seconds: float
    agent_peak_mib: float


def median(readings):
    return Reading(*map(statistics.median, zip(*readings)))


def ptrace(request, pid, data):
    if LIBC.ptrace(request, pid, None, ctypes.c_long(data)) < 0:
        raise OSError(ctypes.get_errno(), f"cannot trace the agent, process {pid}")


def process_cpu_seconds(pid):
    clock = ctypes.c_int()
    LIBC.clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def usage_at_exit(pid):
    """Waits for a traced process to exit. Returns its own CPU seconds, and its peak in MiB.

    wait4() would mix its children's figures in, and polling would miss a peak in its last write.
    """
    while True:
        status = os.waitpid(pid, 0)[1]
        if status >> 16 == PTRACE_EVENT_EXIT:
            break
        ptrace(PTRACE_CONT, pid, os.WSTOPSIG(status))
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    cpu_seconds = process_cpu_seconds(pid)
    ptrace(PTRACE_CONT, pid, 0)
    os.waitpid(pid, 0)  # only now can its parent reap it
    return cpu_seconds, peak_kib / 1024


def children_cpu_seconds():
    """Counts the orphans too, and so waits for them."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_with_agent(arguments, command, **popen):
    """The command tells us who its parent is, and waits until we trace that: it is the agent."""
    script = 'echo $PPID >&0 && read -r _ && exec "$@" </dev/null'
    ours, theirs = socket.socketpair()
    with ours, theirs:
        launcher = subprocess.Popen(
            [PROFKEEP, *arguments, "--", "sh", "-c", script, "sh", *command],
            stdin=theirs, **popen)
        theirs.close()
        agent = int(ours.recv(32))
        ptrace(PTRACE_SEIZE, agent, PTRACE_O_TRACEEXIT)
        ours.send(b"\n")
    usage = usage_at_exit(agent)
    return launcher.wait(), usage


def run(command, options=None, **popen):
    """With a list of `options`, even an empty one, the command runs under `profkeep run`."""
    command = [str(word) for word in command]
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    cpu_before = children_cpu_seconds()
    start = time.perf_counter()
    if options is None:
        status, agent = subprocess.call(command, stdin=subprocess.DEVNULL, **popen), (0, 0)
    else:
        status, agent = run_with_agent(["run", "--quiet", *options], command, **popen)
    seconds = time.perf_counter() - start
    return Reading(status, seconds, children_cpu_seconds() - cpu_before, *agent)


def losses(output):
    """The causes for which the run in this output directory is incomplete."""
    run_file = json.loads((output / "run.json").read_text())
    causes = {loss["cause"] for loss in run_file["losses"]}
    return causes if causes or run_file["complete"] else {"unfinished"}
