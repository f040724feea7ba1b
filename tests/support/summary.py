"""Reports as values to compare."""
import json
from pathlib import Path

from support.tools import PROFKEEP, run

KINDS = "lines", "functions", "branches", "regions", "conditions"


def report(*arguments, **options):
    return run(PROFKEEP, "report", *arguments, **options)


def summary(*arguments, warning=None):
    """{file name: {kind: (hit, total)}}. Fails on any message but one that has `warning`."""
    result = report(*arguments, "--json")
    assert warning in result.stderr if warning else result.stderr == ""
    return {Path(file["path"]).name: {kind: (file[kind]["hit"], file[kind]["total"])
                                      for kind in KINDS}
            for file in json.loads(result.stdout)["files"]}


def records(key, *arguments):
    """The records of one kind in the tracefile, each as a list of its fields."""
    return [line.partition(":")[2].split(",")
            for line in report(*arguments, "--lcov", "-").stdout.splitlines()
            if line.startswith(f"{key}:")]
