"""`profkeep perf --flamegraph` and `profkeep flamegraph`. tests/runtimes has the slower cases."""
import os
import shutil
from pathlib import Path

import pytest

from support.flame import perf_totals, read_boxes, samples_in, totals
from support.jit import BINARIES, generated_samples, need_x86, record
from support.tools import PROFKEEP, run


def test_jit_frames_are_marked_and_counted_as_perf_counts_them(work):
    need_x86()
    record(BINARIES / "showcase", "worker", "caller", "callee", options=["--flamegraph", "a.svg"])
    boxes = read_boxes("a.svg")
    assert totals("a.svg") == perf_totals()
    kinds = {box.stack[-1]: box.kind for box in boxes[1:]}
    assert [kinds[name] for name in ("worker", "main", "caller", "around_call", "callee", "deep")] \
        == ["thread", "native", "jit", "inlined", "jit", "inlined"]
    in_callee = samples_in(boxes, "main", "caller", "around_call", "callee")
    assert in_callee >= sum(sample.frames[0].name == "callee" for sample in generated_samples()) - 2
    assert 0 < samples_in(boxes, "callee", "shallow", "deep") < in_callee
    for box in boxes:
        assert box.width == pytest.approx(boxes[0].width * box.weight / boxes[0].weight, abs=1.1)

    run(PROFKEEP, "flamegraph", "b.svg")
    assert Path("b.svg").read_bytes() == Path("a.svg").read_bytes()
    shutil.copy("perf.data", "other.data")
    assert "is a recording" in run(PROFKEEP, "flamegraph", "other.data", status=125).stderr


@pytest.mark.parametrize("name, complaint", [
    ("missing/a.svg", "cannot write missing/a.svg: No such file"), (".", "not a regular file"),
    ("link.svg", "not a regular file"), ("./perf.data", "is a recording"), ("", "needs a name"),
    ("-", "needs a name")])
def test_a_bad_file_is_refused_before_the_command_runs(work, name, complaint):
    Path("link.svg").symlink_to("elsewhere")
    assert complaint in record("touch", "ran", options=[f"--flamegraph={name}"], status=125).stderr
    assert os.listdir() == ["link.svg"]


def test_what_is_not_a_recording_leaves_the_earlier_graph(work):
    Path("a.svg").write_text("earlier")
    Path("notes").write_text("some text")
    assert "perf.data" in run(PROFKEEP, "flamegraph", "a.svg", status=125).stderr
    result = run(PROFKEEP, "flamegraph", "-i", "notes", "a.svg", status=125)
    assert "notes is not a" in result.stderr
    assert Path("a.svg").read_text() == "earlier"
