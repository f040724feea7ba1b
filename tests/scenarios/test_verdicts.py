"""The scenarios prove something only if a spoiled run gets the right verdict."""
import shutil
from pathlib import Path

import pytest
from scenarios import verdict
from scenarios.generator import draw_batch
from scenarios.rules import repair
from scenarios.scenario import ROUTES, STEPS, TOOLCHAINS, parse, walk
from scenarios.shrinker import shrink
from scenarios.trial import Bench
from support.compilers import CLANG, GCC
from support.output import edit_run
from support.tools import need, need_root

LINKED = "bpf=no linked=main,library,one,two"
STEPS_TEXT = "count:main:a:2 fork:main [ count:one:common:3 die:kill ] return"


def staged(folder, settings=""):
    """Runs an exact scenario in the folder. Returns a function that judges it anew."""
    need_root()
    batch = (repair(parse(f"{LINKED} {settings} {STEPS_TEXT}")),)
    need(batch[0].toolchain)
    with Bench() as bench:
        assert bench.try_in(batch, folder) == verdict.Verdict(verdict.EXACT)
    return lambda: verdict.judge(batch, folder)


@pytest.mark.parametrize("toolchain", [GCC, CLANG, "rustc"])
def test_a_report_of_other_counts_is_wrong(work, toolchain):
    judge = staged(work, f"toolchain={toolchain}")
    Path("other").mkdir()
    with Bench() as bench:
        bench.try_in((parse(f"{LINKED} toolchain={toolchain} count:main:a:3 return"),),
                     work / "other")
    shutil.rmtree("out")
    Path("other/out").rename("out")
    assert judge()[:2] == (verdict.WRONG, ("report: leaf_all_common_00 is 0, not 3",
                                           "report: leaf_main_a_00 is 3, not 2"))


def test_a_file_that_is_misplaced_doubled_or_missing_is_wrong(work):
    judge = staged(work)
    right, stray = Path("00-s/tree/util.gcda"), Path("00-s/cwd/far/util.gcda")
    shutil.copy(right, stray)
    assert judge()[:2] == (verdict.WRONG, (".gcda: leaf_main_a_00 is 4, not 2",))
    right.unlink()
    assert judge()[:2] == (verdict.WRONG,
                           (".gcda: leaf_main_a_00 is 2 in cwd/far, where at most 0 belong",))
    stray.unlink()
    assert judge()[:2] == (verdict.WRONG, (".gcda: leaf_main_a_00 is 0, not 2",))


def test_profkeep_s_word_alone_excuses_nothing(work):
    judge = staged(work, "resets=main")
    edit_run("out", complete=False, losses=[{"cause": "unseen-reset", "detail": ""}])
    assert judge().outcome == verdict.UNEXCUSED


def test_another_exit_status_is_harm(work):
    judge = staged(work)
    Path("00-s/status").write_text("139\n")
    assert judge()[:2] == (verdict.HARMED, ("program: status is 139, not 0",))


def test_every_step_and_route_is_drawn_and_can_be_replayed():
    scenarios = [scenario for number in range(150)
                 for scenario in draw_batch(1, number, TOOLCHAINS, ROUTES)]
    assert {step.name for scenario in scenarios for step in walk(scenario.steps)} == set(STEPS)
    assert {scenario.route for scenario in scenarios} == set(ROUTES)
    assert all(repair(parse(str(scenario))) == scenario for scenario in scenarios)


def test_shrinking_leaves_only_what_the_failure_needs():
    def drops_in_a_bind_mount(batch):
        return any(scenario.view == "bind" and " drop " in str(scenario) for scenario in batch)

    batches = (draw_batch(1, number, [GCC], ROUTES) for number in range(1000))
    shortest = shrink(next(filter(drops_in_a_bind_mount, batches)), drops_in_a_bind_mount)
    assert [str(scenario) for scenario in shortest] == [f"toolchain={GCC} view=bind drop return"]
