"""The stacks in a flame graph are perf's, whatever is recorded and however things are named."""
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.flame import perf_totals, read_boxes, read_graphs, samples_in, totals
from support.jit import BINARIES, need_x86, record, samples
from support.tools import PROFKEEP, need, need_root, run

SHOWCASE = [BINARIES / "showcase", "worker", "caller", "callee"]
DRAW = ["--flamegraph", "flame.svg"]
METHODS = pytest.mark.parametrize(
    "method", [[], ["--call-graph", "dwarf,4096"], ["-e", "cpu-clock/call-graph=no/"]],
    ids=["fp", "dwarf", "none"])


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need_x86()


def test_every_named_stack_of_node_has_perf_s_count():
    record(need("node"), "--perf-prof", "-e",
           "const f = n => n < 2 ? n : f(n - 1) + f(n - 2); f(36)", options=DRAW)
    boxes, drawn, expected = read_boxes("flame.svg"), Counter(), Counter()
    for box in boxes:
        drawn[box.stack[1:]] += box.samples
    for sample in samples():
        names = tuple(frame.name for frame in reversed(sample.frames))
        expected.update(names[:end] for end in range(1, len(names) + 1)
                        if "[unknown]" not in names[:end])
    assert {stack: drawn[stack] for stack in expected} == expected
    assert sum(box.samples for box in boxes if box.kind == "jit" and "f " in box.stack[-1]) > 100


@METHODS
def test_odd_names_stay_text(method):
    names = ["a b (c); d", "</title><script>alert(1)</script>]]>&amp;'\"", "f+0x10 (/lib/x.so)",
             "[unknown] x", "é日本\uffff", os.fsdecode(b"bad\xff\xc3"), "two\nlines",
             "é" * 30000 + "1", "é" * 30000 + "2"]
    shown = [*names[:4], "é日本?", "bad??", "two lines", "é" * 498 + "…"]
    folder = Path("a (b)\nc <d>")
    folder.mkdir()
    program = shutil.copy(BINARIES / "showcase", folder / "show) (case")
    record(program, "\n1.123456789: 1", "caller", *names,
           options=[*DRAW, *method, "-o", folder / "<&>.data"])
    boxes = read_boxes("flame.svg")
    assert totals("flame.svg") == perf_totals(folder / "<&>.data")
    callees = [box for box in boxes if box.kind == "jit" and box.stack[-1] != "caller"]
    assert {box.stack[-1] for box in callees} == set(shown)
    assert {box.stack[0] for box in callees} == {"?1.123456789: 1"}
    if "-e" in method:
        assert len(callees) == len(names)  # the long names have a box each
    assert samples_in(boxes, "shallow", "deep") > 20
    assert (samples_in(boxes, "main", "caller", "around_call") > 20) == ("-e" not in method)


def test_each_event_has_a_graph_and_samples_weigh_their_periods():
    need_root()
    record("sh", "-c", '"$@"; /usr/bin/python3 -c "b\'x\' * 40_000_000"', "sh", *SHOWCASE,
           options=[*DRAW, "-e", "cpu-clock", "-e", "page-faults",
                    "-e", "task-clock/call-graph=no/"])
    assert totals("flame.svg") == perf_totals()
    graphs = read_graphs("flame.svg")
    assert len(graphs) == 3
    assert any(box.kind == "kernel" for box in graphs["cpu-clock"])
    faults = graphs["page-faults"]
    assert len({box.weight // box.samples for box in faults}) > 1
    for box in faults:
        assert box.width == pytest.approx(faults[0].width * box.weight / faults[0].weight, abs=1.1)


def test_code_without_a_name_is_still_jit_code():
    record("env", "PROFKEEP_JIT=", *SHOWCASE, options=DRAW)
    boxes = read_boxes("flame.svg")
    assert {box.stack[-1] for box in boxes if box.kind == "jit"} == {"[unnamed JIT code]"}


def test_no_samples():
    result = record("sh", "-c", "exit 3", options=[*DRAW, "-e", "alignment-faults"], status=3)
    assert "flame.svg is empty" in result.stderr
    assert read_graphs("flame.svg") == {} and "has no samples" in Path("flame.svg").read_text()


def test_a_failure_to_draw_leaves_the_recording():
    Path("out").mkdir()
    result = record("rmdir", "out", options=["--flamegraph", "out/flame.svg"], status=125)
    assert "cannot write out/flame.svg" in result.stderr and "perf.data is whole" in result.stderr
    run(PROFKEEP, "flamegraph", "flame.svg")


def test_an_earlier_recording_is_not_drawn_in_place_of_one_that_failed():
    record("true")
    record("true", options=[*DRAW, "-e", "no-such-event"], status=125)
    assert not Path("flame.svg").exists()


def test_perf_s_own_settings_change_nothing(work):
    record(*SHOWCASE, options=DRAW)
    Path(".perfconfig").write_text("[call-graph]\norder = caller\n[report]\nchildren = true\n")
    run(PROFKEEP, "flamegraph", "again.svg", env={"HOME": str(work)})
    assert Path("again.svg").read_bytes() == Path("flame.svg").read_bytes()


def test_ctrl_c_ends_the_recording_and_the_graph_is_still_drawn():
    script = '"$@"; kill -INT 0; sleep 60'
    record("sh", "-c", script, "sh", *SHOWCASE, options=DRAW, start_new_session=True,
           status=128 + signal.SIGINT,
           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert samples_in(read_boxes("flame.svg"), "callee") > 20


def test_a_pack_gives_the_same_graph():
    record(*SHOWCASE, options=DRAW)
    run(PROFKEEP, "pack", "-o", "packed")
    shutil.rmtree("perf.data.jit")
    run(PROFKEEP, "flamegraph", "flame.svg", cwd="packed")
    assert read_boxes("packed/flame.svg") == read_boxes("flame.svg")
