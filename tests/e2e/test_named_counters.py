"""A program's own counters."""
import json

import pytest
from support.runs import LINKED, ORDINARY, TREE, name_of
from support.tools import BUILD, ROOT, run

WAYS = {"flags": None, "static": [BUILD / "lib/libprofkeep.a"],
        "shared": [f"-L{BUILD}/lib", "-lprofkeep", "-Wl,-rpath,$ORIGIN"]}


def build(shop, way="flags"):
    program = shop.build(TREE / "named.c", f"-I{ROOT}/runtime/include", *(WAYS[way] or []),
                         linked=not WAYS[way], instrument=[])
    run("cp", BUILD / "lib/libprofkeep.so.1", program.parent)
    return program


def counters(output):
    content = json.loads((output.path / "counters.json").read_text())
    assert content["format"] == 1
    return content["counters"]


@pytest.mark.parametrize("route, way", [(LINKED, "flags"), (ORDINARY, "static"),
                                        (ORDINARY, "shared")], ids=name_of)
def test_summed_over_forks_and_kills(shop, work, route, way):
    expected = {"both": 111, "child": 5, "parent": 7, "untouched": 0, 'odd "\n? name': 1}
    assert counters(shop.collect(route, build(shop, way), "across_a_fork", status=137)) == expected
    again = shop.collect(route, build(shop, way), "across_a_fork", status=137, options=["--append"])
    assert counters(again) == {name: 2 * value for name, value in expected.items()}


def test_added_by_threads_at_any_time(shop, work):
    assert counters(shop.collect(ORDINARY, build(shop), "from_threads")) == {
        f"n{i}": 4 * i for i in range(3000)}


@pytest.mark.parametrize("scenario, status",
                         [("bad_names", 0), ("from_threads", 0), ("across_a_fork", -9)])
def test_without_an_agent(shop, work, scenario, status):
    assert run(build(shop), scenario, status=status).stderr == ""
