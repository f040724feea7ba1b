"""The commands of docs/recipes.md, as they stand there, in the projects of examples/recipes."""
import re
import shutil
from pathlib import Path

import pytest
from support.runs import Output
from support.tools import ROOT, need
from support.workbench import Workbench


def recipe(title):
    section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    return re.search(r"^```sh\n(.*?)^```", section, re.M | re.S)[1]


def follow(script, project, work):
    """Returns what the script prints. Only one with --sudo has root, and so needs no sudo."""
    bench = Workbench(work)
    shutil.copytree(ROOT / "examples/recipes" / project, project)
    if project == "cargo":
        bench.add_rust()
    if "sudo" not in script:
        bench.give_away(Path(project))
    return bench.sh(script, project, root="sudo" in script).stdout


@pytest.mark.parametrize("title, tool, route, label", [
    ("Make", "make", "region", None),
    ("CMake", "cmake", "region", "server"),
    ("Meson", "meson", "region", "server"),
    ("Cargo", "cargo", "region", "-p squares --test server"),
    ("A build with its own flags", "make", "kernel", "check server")])
def test_recipe(work, title, tool, route, label):
    need(tool)
    project, source = ("cargo", "src/main.rs") if tool == "cargo" else ("c", "server.c")
    printed = follow(recipe(title), project, work)

    output = Output(f"{project}/profkeep.out")
    assert output.run["complete"] and output.run["killed"] == 1
    assert {way for module in output.run["modules"] for way in module["routes"]} == {route}
    assert re.search(rf"^{Path(source).name} +\d+/\d+", printed, re.M), printed
    assert re.search(rf"^Total .*\n{label}\n\Z" if label else r"^Total .*\n\Z", printed, re.M)

    tracefile = Path(project, "coverage.info").read_text()
    counts = dict(re.findall(r"DA:(\d+),(\d+)$", tracefile.split(f"/{source}\n")[1].split(
        "end_of_record")[0], re.M))
    lines = Path(project, source).read_text().splitlines()

    def count_of(text):
        return int(counts[next(str(at) for at, line in enumerate(lines, 1) if text in line)])

    # Only the killed server runs the first line. rustc counts a loop's pass when it ends.
    questions = 2 if tool == "cargo" else 1
    assert count_of("square(number)") in {1, questions}
    assert count_of("number * number") == questions + 1
