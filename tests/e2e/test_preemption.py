"""The hooks that a kernel which preempts gets. `make test-vm` has kernels that really do."""
import os
import re
from pathlib import Path

import pytest
from support import cases
from support.runs import Output
from support.tools import BUILD, need, need_root, run

SYSTEM = os.uname()
# Only there do the boot options decide, and only there does the choice show.
CAN_CHOOSE_PERF = int(SYSTEM.release.split(".")[0]) >= 7 and "PREEMPT_DYNAMIC" in SYSTEM.version


def booted_with(options):
    """The words that run a command which cannot read the kernel's log, and sees these options."""
    need_root()
    Path("options").write_text(f"{options}\n")
    return [need("unshare"), "--mount", "sh", "-ec", """
        mount --bind /dev/null /dev/kmsg
        mount --bind options /proc/cmdline
        exec "$@" """, "sh"]


@pytest.mark.parametrize("options, preempts", [
    ("quiet", True), ("preempt=none", False), ("preempt=none preempt=lazy", True),
    ("quiet -- preempt=none", True)])
def test_the_boot_options_decide_once_the_log_is_gone(shop, work, options, preempts):
    text = run(*booted_with(options), shop.profkeep, "doctor").stdout
    assert "ok   hooks that cannot be preempted" in text
    if CAN_CHOOSE_PERF:
        assert ("through perf" in text) == preempts


def test_counts(shop, work):
    chosen = [case for case in cases.CASES if case.build == "plain" and case.count < 1000]
    script = "".join(f'"$0" {case.name} "$1"; ' for case in chosen) + "true"
    run(*booted_with("quiet"), shop.profkeep, "run", "--strict", "-o", "out", "--", "sh", "-c",
        script, shop.build(cases.SOURCE), shop.library())
    assert Output("out").hits() == sum(case.count for case in chosen)


def test_other_users_of_perf_still_get_their_events(shop, work):
    text = run(*booted_with("quiet"), "sh", "-ec", """
        mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null || true
        "$0" run -q -- "$1" stat -x, -e sched:sched_process_fork sh -c '(:); (:); (:); :'
    """, shop.profkeep, need("perf")).stderr
    assert re.search(r"^3,,sched:sched_process_fork", text, re.M), text


def test_all_objects_have_their_globals_in_the_same_places():
    """The agent opens each with the skeleton of the first."""
    def globals_of(name):
        rows = map(str.split, run("readelf", "-sW", BUILD / f"bpf/{name}.bpf.o").stdout.split("\n"))
        return {row[7]: row[1:3] for row in rows if row[3:4] == ["OBJECT"]}

    places = globals_of("agent")
    assert {"request", "formats", "spaces"} < set(places)
    for name in "agent_perf", "agent_cgroup", "agent_perf_cgroup":
        assert globals_of(name) == places
