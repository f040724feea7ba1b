"""Every way for a process to end gives the exact count, by every route."""
import random

import pytest
from support.cases import CASES, SOURCE
from support.compilers import LLVM, NEW_LLVM, OLD_LLVM
from support.runs import ROUTES, UNLINKED, name_of


def build_case(shop, route, build, version):
    extra = {"plain": [], "atomic": ["-fprofile-update=atomic"]}.get(build)
    return shop.build("-O1", SOURCE, *([shop.padding(version=version)] if extra is None else extra),
                      linked=route.linked, version=version)


@pytest.mark.parametrize("case", CASES, ids=name_of)
@pytest.mark.parametrize("route, version", [*zip(ROUTES, (NEW_LLVM, OLD_LLVM, LLVM))], ids=name_of)
def test_case(shop, work, route, version, case):
    program = build_case(shop, route, case.build, version)
    library = shop.library(linked=route.linked, version=version) if case.name == "unloads" else 0
    output = shop.collect(route, program, case.name, library, status=case.status)
    assert output.hits(version) == case.count
    assert output.run["mode"] == ("bpf" if route.root else "no-bpf")
    assert {way for module in output.run["modules"] for way in module["routes"]} == {
        "region" if route.linked else "kernel"}
    # With no environment, an unlinked program's own runtime writes where it always would.
    if (route, case.name) != (UNLINKED, "execs_without_environment"):
        assert not list(work.glob("*.profraw"))


@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_parent_leaves_at_random_moments(shop, work, route):
    program = build_case(shop, route, "large", OLD_LLVM)
    delays = random.Random(1).choices(range(1500), k=200)
    output = shop.collect(route, "sh", "-c", 'for delay; do "$0" pdeathsig_exiting $delay; done',
                          program, *delays)
    assert output.hits() == 200 * 110
