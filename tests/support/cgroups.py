"""A cgroup of the test's own."""
import contextlib
import os
from pathlib import Path

import pytest

from support.tools import need_root, run


@contextlib.contextmanager
def own_cgroup():
    need_root()
    mounts = run("findmnt", "-nt", "cgroup2", "-o", "TARGET", status=None).stdout.split()
    path = Path(mounts[0] if mounts else pytest.skip("no cgroup v2"), f"profkeep-{os.getpid()}")
    path.mkdir()
    try:
        yield path
    finally:
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)


@contextlib.contextmanager
def memory_cgroup(limit):
    """A new cgroup with a limit, in whichever hierarchy has the memory controller."""
    need_root()
    is_v1 = Path("/sys/fs/cgroup/memory").is_dir()
    path = Path("/sys/fs/cgroup", "memory" if is_v1 else "", f"profkeep-test-{os.getpid()}")
    path.mkdir()
    try:
        (path / ("memory.limit_in_bytes" if is_v1 else "memory.max")).write_text(str(limit))
        with contextlib.suppress(OSError):
            (path / ("memory.swappiness" if is_v1 else "memory.swap.max")).write_text("0")
        yield path
    finally:
        path.rmdir()
