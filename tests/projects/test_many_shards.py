"""profkeep merge, and report, on 1,000 shards."""
import os
import random
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.compilers import CLANG, GCC
from support.menu import build, collect, line_of
from support.output import tracefile
from support.runs import Output
from support.shards import contents, merge, reports
from support.tools import PROFKEEP, need, run

COUNT = 1000
# The others are copies. The number is a multiple of 6, so that a copy ran the same dishes.
REAL_RUNS = COUNT if os.environ.get("PROJECTS") == "full" else 60
DISHES = ["hot", "cold", "salad"]


def descriptors(limit):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))}


@pytest.fixture
def shards(work):
    """Each ran a program by each compiler. GCC's is built anew for every 5."""
    build(CLANG, "clang")
    names = [f"shards/{number}" for number in range(COUNT)]
    for number, name in enumerate(names):
        if number >= REAL_RUNS:
            shutil.copytree(names[number % REAL_RUNS], name, copy_function=os.link)
            continue
        if number % 5 == 0:
            build(GCC, "gcc")
        collect(f"./gcc {DISHES[number % 3]}", f"./clang {DISHES[number % 2]}", directory=name)
    return names


def peak_kib(names):
    run(need("time"), "-f", "%M", "-o", "peak", PROFKEEP, "merge", "-o", "measured", *names)
    return int(Path("peak").read_text())


def test_a_thousand_shards(shards, work):
    expected = reports(*shards, **descriptors(1024))
    assert tracefile("all.info")[str(work / "menu.c")][line_of("hot")] == 334 + 500
    assert "'profkeep merge'" in run(PROFKEEP, "report", *shards, status=125,
                                     **descriptors(256)).stderr

    merge("flat", "--from", "-", input="\0".join(shards), **descriptors(20))
    chance = random.Random(1)
    left = chance.sample(shards, COUNT)
    while len(left) > 1:
        size = chance.randint(2, 100)
        group, left = left[:size], left[size:]
        left.insert(chance.randint(0, len(left)), f"group{len(left)}")
        merge(f"group{len(left) - 1}", *group)
    assert reports("flat") == reports(*left) == expected
    assert len(Output("flat").run["modules"]) == len(Output(*left).run["modules"]) == 2
    assert reports("flat", "--label=cold") == reports(*left, "--label=cold") == reports(
        *shards, "--label=cold")
    assert run(PROFKEEP, "tree", "flat", "--json").stdout == run(PROFKEEP, "tree", *left,
                                                                 "--json").stdout
    for name, page in ("flat", "flat.html"), (*left, "nested.html"):
        Path(name).rename("same-name")
        run(PROFKEEP, "report", "same-name", "--html", page)
        Path("same-name").rename(name)
    assert contents("flat.html") == contents("nested.html")

    # A kibibyte for each shard covers its name and its origin, and none of its content.
    assert peak_kib(shards) - peak_kib(shards[:10]) < COUNT

    # Interrupted once it has begun to write, a merge leaves the output as it was.
    before = contents("measured")
    with subprocess.Popen([need("inotifywait"), "-e", "create", "measured"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        while "established" not in watcher.stderr.readline():
            assert watcher.poll() is None
        with subprocess.Popen([PROFKEEP, "merge", "-o", "measured", *shards]) as merger:
            watcher.wait()
            merger.terminate()
    assert merger.returncode == -signal.SIGTERM and contents("measured") == before
