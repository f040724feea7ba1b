"""Finding and running real programs."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PROFKEEP_BUILD", ROOT / "build"))
PROFKEEP = BUILD / "profkeep"
PROGRAMS = ROOT / "tests" / "programs"
NOBODY = 65534


def need(tool):
    """The path of a tool; skips the test when it is not installed."""
    return shutil.which(tool) or pytest.skip(f"{tool} is not installed")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def run(*command, status=0, env=None, **options):
    """Runs a command with `env` added, and checks its exit status unless that is None."""
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            errors="replace", env={**os.environ, **(env or {})}, **options)
    if status is not None:
        assert result.returncode == status, f"{command}\n{result.stdout}\n{result.stderr}"
    return result
