"""Recording the programs of tests/programs/jit/runtimes, and reading profkeep's summary."""
import os
import re
import subprocess
from collections import namedtuple
from pathlib import Path

from support.attaching import running
from support.jit import SOURCES
from support.tools import PROFKEEP, need, run
from support.workbench import Workbench

SPIN = SOURCES / "runtimes"
Summary = namedtuple("Summary", "count names lines stacks")


def from_conda(folder, package):
    """Installs a package of conda-forge's, and gives the directory of its programs."""
    bench = Workbench(folder)
    bench.add_conda(package)
    return bench.path[0]


def summary(messages):
    found = re.search(r"(\d+) of \d+ samples are in JIT code: (.*)% have names, (.*)% lines, "
                      r"(.*)% stacks", messages)
    assert found, messages
    return Summary(*map(float, found.groups()))


def record_until(number, *command, options=(), env=None):
    """Signals the process group once the program has said its pid. Gives that and the messages."""
    need("perf")
    with running(PROFKEEP, "perf", "-F", "1999", *options, "--", *command, stderr=subprocess.PIPE,
                 env={**os.environ, "HOME": str(Path.cwd()), **(env or {})}) as process:
        pid = int(process.stdout.readline())
        os.killpg(process.pid, number)
        return pid, process.stderr.read()


def birth_time(path):
    return float(run("stat", "--format=%.9W", path).stdout)


def litter(pid):
    """What runtimes leave, in /tmp and below the working directory, which is also HOME."""
    here = [path for pattern in ("isolate-*", "jit-*.dump", ".debug/jit")
            for path in Path().rglob(pattern)]
    # A file that an earlier process with this pid left is rightly left alone.
    return here + [path for name in (f"perf-{pid}.map", f"perfinfo-{pid}.map", f"jit-{pid}.dump")
                   if (path := Path("/tmp", name)).exists() and birth_time(path) >= birth_time(".")]
