"""The commands of docs/recipes.md, as they stand there, in the projects of examples/recipes."""
import os
import re
import shutil
from pathlib import Path

import pytest
from support.compilers import OLD_CLANG
from support.runs import AS_NOBODY, Output
from support.tools import BUILD, NOBODY, ROOT, need, need_root, run


def recipe(title, index):
    section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    return re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)[index]


def as_ordinary_user(script, project):
    """The command that runs it so. Root's Rust may lie where no one else can see it."""
    if os.geteuid() != 0:
        return ["bash", "-euc", script]
    run("chown", "-R", NOBODY, project)
    if "cargo" not in script:
        return [*AS_NOBODY, "bash", "-euc", script]
    Path("rust").mkdir()
    return ["unshare", "--mount", "sh", "-ec",
            'mount --bind -o ro "$(rustc --print sysroot)" ../rust; exec "$@"', "sh", *AS_NOBODY,
            "bash", "-euc", f"PATH={Path('rust/bin').absolute()}:$PATH HOME=$PWD\n{script}"]


def follow(script, project):
    """Returns what the script prints. Only one with --sudo has root, and so needs no sudo."""
    shutil.copytree(ROOT / "examples/recipes" / project, project)
    Path("prefix/bin").mkdir(parents=True)
    Path("prefix/bin/clang").symlink_to(need(OLD_CLANG))
    shutil.copy(BUILD / "profkeep", "prefix/bin")
    for folder in "lib", "include":
        shutil.copytree(BUILD / folder, f"prefix/{folder}")
    specs = Path("prefix/lib/profkeep/gcc.specs")
    specs.write_text(specs.read_text().replace(str(BUILD), os.path.abspath("prefix")))
    if "sudo" in script:
        need_root()
        command = ["bash", "-euc", script]
    else:
        command = as_ordinary_user(script, project)
    return run(*command, cwd=project,
               env={"PATH": f"{Path('prefix/bin').absolute()}:{os.environ['PATH']}"}).stdout


@pytest.mark.parametrize("title, index, tool, route, label", [
    ("Make", 0, "make", "kernel", "check server"),
    ("CMake", 0, "cmake", "kernel", "check server"),
    ("Meson", 0, "meson", "region", "check server"),
    ("Meson", 1, "meson", "region", "check server"),
    ("Cargo", 0, "cargo", "kernel", None),
    ("Cargo", 1, "cargo", "region", "server-[0-9a-f]+")])
def test_recipe(work, title, index, tool, route, label):
    need(tool)
    project, source = ("cargo", "src/main.rs") if tool == "cargo" else ("c", "server.c")
    printed = follow(recipe(title, index), project)

    output = Output(f"{project}/profkeep.out")
    assert output.run["complete"] and output.run["killed"] == 1
    assert {way for module in output.run["modules"] for way in module["routes"]} == {route}
    assert re.search(rf"^{source} +\d+/\d+", printed, re.M), printed
    assert re.search(rf"^Total .*\n{label}\n\Z" if label else r"^Total .*\n\Z", printed, re.M)

    tracefile = Path(project, "coverage.info").read_text()
    counts = dict(re.findall(r"DA:(\d+),(\d+)$", tracefile.split(f"/{source}\n")[1].split(
        "end_of_record")[0], re.M))
    lines = Path(project, source).read_text().splitlines()

    def count_of(text):
        return int(counts[next(str(at) for at, line in enumerate(lines, 1) if text in line)])

    # Only the killed server runs the first line. rustc counts a loop's pass when it ends.
    questions = 2 if tool == "cargo" else 1
    # clang's --coverage counts it at the loop's end, which the kill may come before.
    assert count_of("square(number)") in ({0, 1} if (title, index) == ("Meson", 1)
                                          else {1, questions})
    assert count_of("number * number") == questions + 1
