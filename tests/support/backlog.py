"""Making BPF use its backlog, and making that small."""
from support.runs import UNLINKED, Output
from support.tools import run

WHILE_AGENT_IS_STOPPED = ["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh"]


def collect_with_backlog(shop, backlog_bytes, *command, options=(), status=0):
    """The backlog gets a quarter of the cgroup's memory, so this shows the agent a small cgroup."""
    script = f"""
        mount -t tmpfs x /sys/fs/cgroup
        echo {4 * backlog_bytes} >/sys/fs/cgroup/memory.max
        echo 0 >/sys/fs/cgroup/memory.current
        exec "$@" """
    return Output("out", run("unshare", "-m", "sh", "-ec", script, "sh", *shop.command(
        UNLINKED, "run", "-o", "out", *options, "--", *command), status=status))
