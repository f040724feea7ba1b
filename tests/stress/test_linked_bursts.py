"""Many deaths at once of a linked program with 100 MB of counters."""
import pytest
from support.padding import times_counted
from support.runs import LINKED, ORDINARY, TREE, name_of
from support.stress import IS_FULL

COUNTERS = 12_500_000


@pytest.mark.parametrize("route, is_stopped", [(LINKED, True), (ORDINARY, False)], ids=name_of)
def test_a_burst_loses_nothing_in_bounded_memory(shop, work, route, is_stopped):
    """The agent either sleeps through it all, or writes a view while the children are alive."""
    count = 64 if IS_FULL and is_stopped else 4
    program = shop.build(TREE / "large.c", shop.padding(COUNTERS), linked=True)
    before, look = ("kill -STOP $PPID", "true") if is_stopped else ("", "$1 snapshot out")
    output = shop.collect(route, "sh", "-c", f"""{before}
        "$0" burst {count} "{look}"; kill -CONT $PPID
        "$1" snapshot out && grep VmHWM /proc/$PPID/status""", program, shop.profkeep, timeout=300)
    assert times_counted(output) == count
    assert int(output.result.stdout.split()[1]) * 1024 < (64 << 20) + 2 * 8 * COUNTERS
