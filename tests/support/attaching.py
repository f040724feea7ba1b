"""Running `profkeep perf` on what is running already."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.jit import SOURCES
from support.tools import PROFKEEP, need, run

DRIVEN = ["/usr/bin/python3", "-B", SOURCES / "driven.py"]


@contextlib.contextmanager
def running(*command, **options):
    """A process with pipes to it. It is killed afterwards, with all that it has started."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ask(process, line=""):
    print(line, file=process.stdin, flush=True)
    answer = process.stdout.readline().strip()
    assert answer, f"no answer to {line}"
    return answer


@contextlib.contextmanager
def attached(*options, profkeep=PROFKEEP, stop=signal.SIGINT, **rest):
    """Records from the start of the block to its end, where it sends `stop` unless that is None.

    The process that it gives has all that profkeep printed in `messages` afterwards."""
    need("perf")
    with running(profkeep, "perf", "-F", "1999", *options, stderr=subprocess.PIPE,
                 env={**os.environ, "HOME": str(Path.cwd())}, **rest) as process:
        lines = []
        while not lines or not lines[-1].startswith("profkeep: recording "):
            lines.append(process.stderr.readline())
            assert lines[-1], "".join(lines)
        yield process
        if stop:
            os.killpg(process.pid, stop)
        process.messages = "".join(lines) + process.stderr.read()
        assert process.wait() == (-stop if stop == signal.SIGKILL else 0), process.messages


def recorded_pids():
    """Of every process of which the recording says anything."""
    text = run("perf", "script", "--show-task-events", "--show-mmap-events", "-F", "pid").stdout
    return {int(line.split()[0]) for line in text.splitlines()} - {0, -1}
