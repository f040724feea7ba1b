"""The capabilities that docs/recipes.md names, in namespaces and limits like Docker's defaults."""
import os
import re

import pytest
from support.cgroups import own_cgroup
from support.runs import AS_NOBODY, TREE, Output
from support.tools import PROGRAMS, need, run

DOCKERS = ("chown dac_override fsetid fowner mknod net_raw setgid setuid setfcap setpcap "
           "net_bind_service sys_chroot kill audit_write").split()
FOR_BPF = ["bpf", "perfmon"]

# No container can read the kernel's log. With no boot options either, profkeep takes a kernel with
# dynamic preemption for one that preempts.
SETUP = """
    echo 0 > "$CGROUP/cgroup.procs"
    exec unshare --cgroup sh -ec '
        mount --bind /dev/null /dev/kmsg
        : > no-options && mount --bind no-options /proc/cmdline
        mount --bind -o ro /proc/sys /proc/sys
        mount -t sysfs -o ro sysfs /sys
        mount -t cgroup2 -o ro cgroup2 /sys/fs/cgroup
        if [ "$TRACEFS" ]; then
            mount -t tracefs tracefs /sys/kernel/tracing
            mount -o remount,bind,ro /sys/kernel/tracing
        fi
        exec "$@"' sh "$@"
"""


@pytest.fixture
def container(shop, work):
    """Runs a script, in which $1 is profkeep and $2 an unlinked program."""
    confine = shop.build(PROGRAMS / "sudo/confine.c", instrument=[])

    def start(added, script, tracefs=True):
        capabilities = ",+".join(["-all", *DOCKERS, *added])
        return run(need("unshare"), "--mount", "--pid", "--net", "--ipc", "--uts", "--kill-child",
                   "--mount-proc", "sh", "-ec", SETUP, "sh", need("setpriv"),
                   f"--bounding-set={capabilities}", "--no-new-privs", confine, "bash", "-c",
                   script, "bash", shop.profkeep, shop.build(TREE / "worker.c"),
                   env={"CGROUP": str(cgroup), "TRACEFS": "yes" * tracefs,
                        "LLVM_PROFILE_FILE": os.devnull})

    with own_cgroup() as cgroup:
        yield start


@pytest.mark.parametrize("added, mode", [
    (["bpf"], "no-bpf"), (["perfmon"], "no-bpf"), (FOR_BPF, "bpf")])
def test_run(container, added, mode):
    container(added, '"$1" run -o out --user nobody -- "$2" count_and_die 3; true')
    output = Output("out")
    assert (output.run["mode"], output.run["complete"]) == (mode, mode == "bpf")
    assert mode != "bpf" or output.hits() == 3


@pytest.mark.parametrize("target, user, added, complete", [
    ("--pid $COPROC_PID", [], FOR_BPF, True),
    ("--cgroup /sys/fs/cgroup", [], FOR_BPF, True),
    ("--pid $COPROC_PID", AS_NOBODY, FOR_BPF, False),
    ("--cgroup /sys/fs/cgroup", AS_NOBODY, [*FOR_BPF, "sys_ptrace"], True)],
    ids=["pid", "cgroup", "other-user", "other-user-with-ptrace"])
def test_agent(container, target, user, added, complete):
    container(added, f"""
        coproc {{ exec {" ".join(user)} "$2" serve; }}
        echo 4 >&${{COPROC[1]}} && read -u ${{COPROC[0]}}
        "$1" agent --background -o out {target} && "$1" stop out""")
    output = Output("out")
    assert output.causes() == (set() if complete else {"unreadable-process"})
    assert not complete or output.hits() == 4


def test_tracefs_is_enough_for_the_hooks(container):
    """Only Linux 7.0 and later need it, and there doctor has a line about it."""
    def hooks(added, tracefs):
        text = container(added, '"$1" doctor; true', tracefs).stdout
        assert "ok   copying counters at exit" in text
        return re.findall(r"^(ok|no) +hooks that cannot be preempted(?:, through perf|: tracefs)",
                          text, re.M)

    system = os.uname()
    needs_it = int(system.release.split(".")[0]) >= 7 and "PREEMPT" in system.version
    assert hooks(FOR_BPF, tracefs=True) == ["ok"] * needs_it
    assert hooks(FOR_BPF, tracefs=False) == ["no"] * needs_it
