"""The command line of `profkeep perf -p`. tests/runtimes/test_attach.py has what it records."""
import os
import threading

from support.attaching import recorded_pids
from support.tools import PROFKEEP, need, run


def test_a_command_times_the_recording_and_is_left_out_with_profkeep(work):
    need("perf")
    script = '"$0" perf -p $$ -- sh -c "env; exit 3"; echo $$ $?'
    *variables, last = run("sh", "-c", script, PROFKEEP).stdout.splitlines()
    assert not {line.partition("=")[0] for line in variables} - {*os.environ, "PWD", "_"}
    assert last.split()[1] == "3" and recorded_pids() <= {int(last.split()[0])}


def test_bad_targets_are_explained(work):
    need("perf")

    def refusal(*words):
        return run(PROFKEEP, "perf", *words, status=125).stderr

    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    of_thread = refusal("-p", thread.native_id)
    done.set()
    assert f"use -p {os.getpid()}" in of_thread
    assert "no process 4194305" in refusal(f"--pid={os.getpid()},4194305")
    assert "process ids" in refusal("-p", "1x") and "process ids" in refusal("-p")
    assert "no process 4194305" in refusal("-gp", "4194305", "--", "true")
    assert "no process 4194305" in refusal("-gTp4194305")
    assert "-t cannot" in refusal("-gt", os.getpid(), "--", "true")
    assert "not a cgroup" in refusal("--cgroup", work)
    assert "does not go with" in refusal("--cgroup", work, "-p", os.getpid())
    assert "put -- before" in refusal("-p", os.getpid(), "-g", "sleep", "1")
    assert "no-such" in refusal("-p", os.getpid(), "--no-such")
    assert not list(work.iterdir())
