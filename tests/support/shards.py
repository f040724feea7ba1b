"""Merging output directories, and all that can be asked of the result."""
from pathlib import Path

from support.tools import PROFKEEP, run


def merge(output, *arguments, **options):
    return run(PROFKEEP, "merge", "-o", output, *arguments, **options)


def reports(*arguments, **options):
    """Every report of the directories that does not show where one of them ends."""
    files = {"lcov": "all.info", "cobertura": "c.xml", "sonar": "s.xml", "markdown": "c.md"}
    summary = run(PROFKEEP, "report", *arguments, "--json",
                  *(f"--{kind}={name}" for kind, name in files.items()), **options).stdout
    return {"json": summary, **{kind: Path(name).read_text() for kind, name in files.items()}}


def contents(directory):
    """{path: bytes} of everything under a directory, with None for a folder."""
    return {str(path.relative_to(directory)): path.read_bytes() if path.is_file() else None
            for path in Path(directory).rglob("*")}
