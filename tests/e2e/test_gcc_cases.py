"""Every way for a process to end gives gcov the exact count, by every route."""
import os
import shutil
from pathlib import Path

import pytest
from support import gcov
from support.cases import CASES, LIBRARY_SOURCE, SOURCE
from support.compilers import GCC, OLD_GCC
from support.runs import ROUTES, UNLINKED, name_of
from support.tools import NOBODY, need, run

PADDING_COUNTERS = 2_000_000


def pad(compiler, flags):
    """One function with very many counters: GCC's own output, with the array made longer."""
    Path("pad.c").write_text("void pad(void) {}")
    run(compiler, "-fprofile-arcs", *flags, "-S", "pad.c")
    text = Path("pad.s").read_text()
    for old, new in [("__gcov0.pad:\n\t.zero\t8", f"__gcov0.pad:\n\t.zero\t{8 * PADDING_COUNTERS}"),
                     (".comm\t__gcov0.pad,8,", f".comm\t__gcov0.pad,{8 * PADDING_COUNTERS},"),
                     (".long\t1\n\t.zero\t4\n\t.quad\t__gcov0.pad",
                      f".long\t{PADDING_COUNTERS}\n\t.zero\t4\n\t.quad\t__gcov0.pad")]:
        text = text.replace(old, new)
    assert str(PADDING_COUNTERS) + "\n" in text and str(8 * PADDING_COUNTERS) in text
    Path("pad.s").write_text(text)
    return "pad.s"


@pytest.fixture
def build(common_dir, work, monkeypatch):
    """Compiles each program once. Its .gcda files go beside it, and start afresh for each test."""
    def build(route, compiler, kind):
        folder = common_dir / f"gcc-{route.name}-{kind}"
        if not folder.exists():
            folder.mkdir()
            folder.chmod(0o755)
            if not route.root and os.geteuid() == 0:
                shutil.chown(folder, NOBODY)
            linking = gcov.link_flags() * route.linked
            command = [need(compiler), "-D_GNU_SOURCE", "-O1", "--coverage", *linking]
            with monkeypatch.context() as patch:
                patch.chdir(folder)
                extra = {"plain": lambda: "-g", "atomic": lambda: "-fprofile-update=atomic",
                         "large": lambda: pad(compiler, linking)}[kind]()
                run(*command, SOURCE, extra, "-o", "cases")
                if kind == "plain":
                    run(*command, "-shared", "-fPIC", LIBRARY_SOURCE, "-o", "library.so")
        for old in folder.glob("*.gcda"):
            old.unlink()
        return folder
    return build


@pytest.mark.parametrize("case", CASES, ids=name_of)
@pytest.mark.parametrize("route, compiler", [*zip(ROUTES, (GCC, OLD_GCC, GCC))],
                         ids=name_of)
def test_case(shop, build, route, compiler, case):
    folder = build(route, compiler, case.build)
    # A kill that lands while libgcov is writing cannot be made good, but must be reported.
    is_racy = (route, case.name) == (UNLINKED, "pdeathsig_exiting")
    output = shop.collect(route, folder / "cases", case.name, folder / "library.so",
                          status=case.status, complete=None if is_racy else True)
    in_place = [path for path in folder.glob("*.gcda") if path.with_suffix(".gcno").exists()]
    if output.run["losses"]:
        assert "killed-while-writing" in output.causes()
        in_place = []
    for files in filter(None, (in_place, gcov.stored_files("out"))):
        sources = gcov.report(*files, compiler=compiler)
        assert sum(function["execution_count"] for file in sources for function in file["functions"]
                   if function["name"] in ("hit", "library_hit")) == case.count
        assert all(0 <= line["count"] <= case.count + 100
                   for file in sources for line in file["lines"])
    assert in_place or is_racy
    assert {way for module in output.run["modules"] for way in module["routes"]} == {
        "region" if route.linked else "kernel"}
