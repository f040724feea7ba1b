"""The counts of a program that has a function hit...() in each of its GCC objects."""
import re

from . import gcov
from .tools import PROFKEEP, run


def reported():
    """The run's count of each function whose name begins with hit, in each source file."""
    text = run(PROFKEEP, "report", "out", "--lcov", "-").stdout
    return [int(count) for count in re.findall(r"^FNDA:(\d+),hit", text, re.M)]


def delivered(names):
    """The same from each object's .gcda file."""
    return [entry["execution_count"] for file in gcov.report(*(f"{name}.gcda" for name in names))
            for entry in file["functions"] if entry["name"].startswith("hit")]
