"""Linked modules that the agent adds in slices, lends, or keeps out of its memory."""
import shutil
from pathlib import Path

import pytest
from support import stacks
from support.padding import times_counted
from support.runs import LINKED, ORDINARY, TREE, Output, name_of
from support.tools import need, run

COUNTERS = 600_000  # more than a label or a reading of a live process holds in memory


@pytest.fixture
def large(shop):
    return shop.build(TREE / "large.c", "-g", shop.padding(COUNTERS), linked=True)


def test_a_child_takes_only_the_pages_that_it_touches(shop, work, large):
    output = shop.collect(LINKED, large, "fork_idle_child")
    parent_kib, child_kib = map(int, output.result.stdout.split())
    assert parent_kib > COUNTERS * 8 / 1100 and child_kib <= 5 * 64
    assert (output.hits(), times_counted(output)) == (2, 1)


@pytest.mark.parametrize("route", [LINKED, ORDINARY], ids=name_of)
def test_views_and_labels_count_each_slice_once(shop, work, large, route):
    look = f"{shop.profkeep} snapshot out && mkdir live && cp out/*.json out/*.profraw live"
    output = shop.collect(route, "env", "PROFKEEP_LABEL=only", large, "around", look)
    assert (times_counted(Output("live")), times_counted(output)) == (1, 2)
    whole, labelled = (run(shop.profkeep, "report", "--lcov", "-", *options, "out").stdout
                       for options in ([], ["--label", "only"]))
    assert labelled == whole


def test_a_lent_region_of_many_slices_starts_clean(shop, work, large):
    script = """for i in 1 2 3 4; do "$0" around 'grep -m1 memfd /proc/$PPID/maps'
                "$1" snapshot out; done"""
    output = shop.collect(LINKED, "sh", "-c", script, large, shop.profkeep)
    assert len({line.split()[4] for line in output.result.stdout.splitlines()}) < 4
    assert times_counted(output) == 8


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_profiled_values_survive_slicing(shop, work, linker):
    program = shop.build(TREE / "large.c", shop.padding(COUNTERS), f"-fuse-ld={linker}",
                         linked=True, instrument=["-fprofile-generate"])
    output = shop.collect(ORDINARY, program, "around", "true")
    targets = output.show("--function=around", "--ic-targets")
    assert [line.split()[-3] for line in targets.splitlines()
            if "count_everywhere" in line] == ["1", "1"]
    assert times_counted(output) == 2


def with_large_mappings(program):
    """A copy whose coverage mappings are repeated, to more than the agent keeps in memory."""
    run(need("objcopy"), "--dump-section", "__llvm_covfun=covfun", program, "/dev/null")
    once = Path("covfun").read_bytes()
    once += bytes(-len(once) % 8)
    Path("covfun").write_bytes(once * ((3 << 20) // len(once)))
    run("objcopy", "--update-section", "__llvm_covfun=covfun", program, "bulky")
    return Path("bulky").absolute()


@pytest.mark.parametrize("afterwards", ["true", "rm out/*.lines"])
def test_large_mappings_give_the_same_report(shop, work, afterwards):
    small = shop.build(TREE / "forks.c", "-g", linked=True)
    reports = []
    for program in shutil.copy(small, work / "small"), with_large_mappings(small):
        output = shop.collect(LINKED, "sh", "-c", f"""
            "$0" around_forks; "$1" snapshot out; : > "$0"; {afterwards}""", program, shop.profkeep)
        assert not stacks.unverified(output) and not list(output.path.glob("*.partial"))
        run(shop.profkeep, "report", "--lcov", "lcov.info", "out")
        reports.append(Path("lcov.info").read_text())
    assert reports[0] == reports[1]


@pytest.mark.parametrize("flags, causes", [([], set()), (["-DRESETS"], {"unseen-reset"})])
def test_a_large_module_that_cannot_share_is_searched_for_resets(shop, work, flags, causes):
    program = shop.build(TREE / "worker.c", *flags, shop.padding(COUNTERS), linked=True)
    output = shop.collect(LINKED, "prlimit", "--fsize=0", program, "use_stock_api", status=137,
                          complete=not causes)
    assert output.causes() == causes
