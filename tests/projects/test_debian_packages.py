"""`profkeep cover` on real projects, as an ordinary user, beside a stock build's gcovr or llvm-cov.

The projects are unmodified, and none of their tests is killed.
"""
import json
import os
import re
from pathlib import Path

import pytest
from support import debian
from support.llvm_oracle import ratio, read_tracefile, rustc_reader
from support.runs import Output
from support.tools import need, run
from support.workbench import Workbench, only_in_full

# What runs in these depends on addresses, which differ between builds or runs.
HASHES_ADDRESSES = {"src/hashtable.c", "src/lookup3.h", "src/st.c"}


def relative(files, folder):
    return {os.path.relpath(path, folder): file for path, file in files.items()}


def cover(package, bench, folder):
    """The tracefile's files, the report's totals, and the labels."""
    bench.sh(f"profkeep cover --strict --lcov ../ours.info -- sh -c '{package.test}'", folder)
    output = Output(folder / "profkeep.out")
    assert output.run["mode"] == "no-bpf" and output.run["killed"] == 0
    report = json.loads(bench.sh("profkeep report --json", folder).stdout)
    return (relative(read_tracefile((folder.parent / "ours.info").read_text()), folder),
            {kind: report[kind] for kind in ("lines", "functions", "branches", "regions")},
            {process["label"] for process in output.processes if "label" in process})


def gcovr_has_no_line(source, number, count):
    """gcovr 5.2 drops a brace that never ran, and a line that #line puts past a file's end."""
    lines = source.read_text(errors="replace").splitlines()
    return number > len(lines) or (count == 0 and lines[number - 1].strip() == "}")


def compare_with_gcovr(ours, theirs, source):
    lines = {line["line_number"]: line for line in theirs["lines"] if not line.get("gcovr/noncode")}
    assert set(lines) <= set(ours.lines), source
    for number, count in ours.lines.items():
        if number not in lines:
            assert gcovr_has_no_line(source, number, count), f"{source}:{number}"
            continue
        mine = [count, *ours.branches[number]]
        stock = [lines[number]["count"], *(item["count"] for item in lines[number]["branches"])]
        if any(source.match(name) for name in HASHES_ADDRESSES):
            mine, stock = len(mine), len(stock)
        assert mine == stock, f"{source}:{number}"
    assert ({name for name, number in ours.function_lines.items() if number in lines}
            == {function["name"] for function in theirs["functions"]}), source


@pytest.mark.parametrize("package, tests, one_test", [
    pytest.param(debian.JANSSON, 213, "valid__real-underflow__strip", id="cmake"),
    *only_in_full(debian.ONIGURUMA, 21, "sample/callout", id="autotools")])
def test_c_project(work, package, tests, one_test):
    need("gcovr"), need("cmake"), need("ninja"), need("automake"), need("libtoolize")
    bench = Workbench(work)
    debian.fix_random_numbers(bench)
    folder, stock = debian.unpack(package, bench, "ours", "stock")
    ours, totals, labels = cover(package, bench, folder)
    assert len(labels) == tests and one_test in labels

    bench.sh(f"export CFLAGS='--coverage -O0'; {package.test}", stock)
    bench.sh("gcovr --exclude '.*/CompilerIdC/' --json ../lines.json --json-summary ../totals.json",
             stock)
    theirs = {file["file"]: file for file in json.loads(Path("lines.json").read_text())["files"]}
    summary = json.loads(Path("totals.json").read_text())
    debian.record_figures(package.name, {"profkeep": totals, "gcovr": {
        kind: {"hit": summary[f"{kind}_covered"], "total": summary[f"{kind}_total"]}
        for kind in ("line", "function", "branch")}})
    assert set(ours) == set(theirs)
    for name, file in ours.items():
        compare_with_gcovr(file, theirs[name], folder / name)
    assert totals["lines"] == ratio([n for file in ours.values() for n in file.lines.values()])


STOCK_RUST = """export RUSTFLAGS=-Cinstrument-coverage LLVM_PROFILE_FILE=$PWD/%m.profraw
export RUSTC_BOOTSTRAP=1 RUSTDOCFLAGS="$RUSTFLAGS -Zunstable-options --persist-doctests $PWD/doc"
"""


def llvm_cov(folder, places, *options):
    programs = [path for place in places for path in folder.glob(place)
                if path.is_file() and os.access(path, os.X_OK)]
    return run(need(f"llvm-cov-{rustc_reader()}"), "export", "--instr-profile=all.profdata",
               *(f"--object={program}" for program in sorted(programs)), *options).stdout


def test_cargo_project(work):
    bench = Workbench(work)
    bench.add_rust()
    folder, stock = debian.unpack(debian.STRSIM, bench, "ours", "stock")
    ours, totals, labels = cover(debian.STRSIM, bench, folder)
    assert labels == {f"-p strsim {target}" for target in ("--lib", "--test lib", "--doc")}
    assert set(ours) == {"src/lib.rs"}

    bench.sh(STOCK_RUST + debian.STRSIM.test, stock)
    run(need(f"llvm-profdata-{rustc_reader()}"), "merge", *stock.glob("*.profraw"),
        "-o", "all.profdata")
    # The doctests' programs have counts of the library, but also the examples' own lines.
    tests, doctests = "target/debug/deps/*", "doc/*/*"
    lines, counts = (relative(read_tracefile(llvm_cov(stock, places, "--format=lcov")), stock)
                     ["src/lib.rs"].lines for places in ([tests], [tests, doctests]))
    assert ({number: count > 0 for number, count in ours["src/lib.rs"].lines.items()}
            == {number: counts[number] > 0 for number in lines})

    functions, regions = {}, {}
    for function in json.loads(llvm_cov(stock, [tests, doctests]))["data"][0]["functions"]:
        if function["filenames"][0].endswith("src/lib.rs") and not re.search(
                r"rust_out.*main", function["name"]):
            start = function["regions"][0][0]
            functions[start] = functions.get(start, 0) + function["count"]
            for *extent, count in (region[:5] for region in function["regions"]):
                regions[tuple(extent)] = regions.get(tuple(extent), 0) + count
    theirs = {"lines": ratio([counts[number] for number in lines]), "branches": ratio([]),
              "functions": ratio(functions.values()), "regions": ratio(regions.values())}
    debian.record_figures(debian.STRSIM.name, {"profkeep": totals, "llvm-cov": theirs})
    assert totals == theirs
