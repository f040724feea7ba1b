"""What the hooks cost processes outside the tree, in each guest that GUESTS names."""
import tempfile
from pathlib import Path

from support.runs import Workshop

from .guest import Guest
from .machines import MACHINES, chosen
from .scripts import Scripts

ROUNDS = 5
MODES = {"none": None, "no-copy": "--no-copy", "copying": ""}
# The mmap_lock tracepoint of Linux 6.12 builds the path of the caller's memory cgroup.
IN_SESSION = """cd /sys/fs/cgroup
    for name in user.slice user-1000.slice session-1.scope; do
        echo +memory > cgroup.subtree_control
        mkdir $name && cd $name
    done
    echo 0 > cgroup.procs
    cd /results
    mkfifo /tmp/in /tmp/out
"""


def measure(mode, options):
    if options is None:
        return f"load 20 >> {mode}\n"
    return f"""profkeep run -q -o /tmp/run {options} -- sh -c 'echo; read end' </tmp/in >/tmp/out &
        exec 3> /tmp/in
        read started < /tmp/out
        load 20 >> {mode}
        echo >&3
        wait
        sleep 3 # for the kernel to take the hooks out
    """


def best_times(path):
    best = {}
    for name, nanoseconds in map(str.split, path.read_text().splitlines()):
        best[name] = min(best.get(name, float("inf")), float(nanoseconds))
    return best


def main():
    script = IN_SESSION + ROUNDS * "".join(measure(*mode) for mode in MODES.items())
    for name in chosen():
        with tempfile.TemporaryDirectory() as text:
            folder = Path(text)
            commands = Scripts(Workshop(folder), folder, "").commands
            guest = Guest(folder, MACHINES[name], [], commands, {"cost": script})
            results = guest.result("cost").parent
            times = {mode: best_times(results / mode) for mode in MODES}
        print(f"Linux {name}: time with an agent, as a ratio to the time with none")
        for step, plain in times.pop("none").items():
            print(f"  {step:20}", *(f"{mode} {best[step] / plain:.2f}"
                                    for mode, best in times.items()), sep="  ")


if __name__ == "__main__":
    main()
