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
