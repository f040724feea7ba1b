"""Counters that have lost increments. The losses are written into a profile, so they repeat."""
import struct
from pathlib import Path

from support.output import tracefile
from support.runs import ORDINARY
from support.tools import PROFKEEP, run

SOURCE = """volatile int yes = 1, sink;
static void step(int i) {
    if (yes && i != -1)
        sink++;
    else
        sink = -1; /* never */
    if (i < 70001)
        sink++;
    else
        sink = -2; /* never */
    if (i == 7)
        return;
    sink--; /* often */
}
int main(int argc, char **argv) {
    for (int i = 0; i < 70000 && argc == 1; i++)
        step(i);
}
"""


def test_a_difference_of_raced_counters_shows_no_line_as_run(shop, work):
    Path("race.c").write_text(SOURCE)
    program = shop.build(work / "race.c", linked=True)
    output = shop.collect(ORDINARY, program)
    assert not output.causes("notes") & {"raced-counters"}

    # The function's counters begin with its entry and its first `then`.
    profile, counted = output.profiles[0], struct.pack("5Q", *[70000] * 5)
    assert profile.read_bytes().count(counted) >= 1
    start = profile.read_bytes().rindex(counted)
    content = bytearray(profile.read_bytes())
    struct.pack_into("2Q", content, start, 66000, 61000)
    profile.write_bytes(content)

    output = shop.collect(ORDINARY, program, "idle", options=["--append"])
    [note] = [note for note in output.run["notes"] if note["cause"] == "raced-counters"]
    assert "step" in note["detail"] and "-fprofile-update=atomic" in note["fix"]
    assert "-fprofile-update=atomic" in output.result.stderr
    assert struct.pack("2Q", 66000, 61000) in profile.read_bytes()

    run(PROFKEEP, "report", "out", "--lcov", "all.info")
    lines = tracefile("all.info")[str(work / "race.c")]
    assert [lines[number] for number in (4, 6, 8, 10, 13)] == [61000, 0, 70000, 0, 65999]
