"""The guests that can be booted: each is one of Debian's kernels, with boot options."""
import fcntl
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.tools import BUILD, ROOT, run

# The Makefile sets these, and the compilers, when the guests are not of this machine's kind.
ARCHITECTURE = os.environ.get("PROFKEEP_VM_ARCHITECTURE", "amd64")
SYSROOT = Path(os.environ.get("PROFKEEP_VM_SYSROOT", "/"))
GUEST_PROFKEEP = Path(os.environ.get("PROFKEEP_VM_COMMAND", BUILD / "profkeep"))

# What a guest is tested for. Each has the kinds of job (see test_kernels.py) that it runs.
PREEMPTION = {"doctor", "crowd", "scenarios"}
COLLECTION = PREEMPTION | {"case", "gcc", "merge", "attach", "cgroup", "stacks", "live", "backlog"}
EVERYTHING = COLLECTION | {"swap", "jit"}
NO_HOOKS = {"without_hooks"}


class Machine(NamedTuple):
    suite: str
    series: str  # how the kernel's version begins
    jobs: set
    options: str = ""
    flavour: str = "cloud"
    architecture: str = "amd64"
    processor: str = "cortex-a57"  # for arm64; this one does not mark pages as used by itself

    def kernel(self):
        """The path of the newest image of its series, which is downloaded once."""
        name = f"{self.series}-{self.flavour}-{self.architecture}"
        path = BUILD.resolve() / "vm" / f"linux-{name}"
        path.parent.mkdir(exist_ok=True)
        with open(f"{path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                self.download(path)
        return path

    def download(self, path):
        # From 6.19 on, the image and the modules are in separate packages.
        kind = "binary" if tuple(map(int, self.series.split("."))) >= (6, 19) else "image"
        ending = "arm64-16k" if self.flavour == "16k" else f"{self.flavour}-{self.architecture}"
        pattern = rf"^linux-{kind}-{self.series}\.[0-9.+deb-]+{ending}$"
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            run(ROOT / "tests/debian/unpack", "--alone", self.suite, self.architecture, folder,
                pattern)
            shutil.move(max(Path(folder).rglob("vmlinuz*"), key=os.path.getsize).resolve(), path)


BACKPORTS = "trixie-backports"
MACHINES = {
    "6.1": Machine("bookworm", "6.1", EVERYTHING - {"crowd", "scenarios"}),
    "6.12-full": Machine("trixie", "6.12", EVERYTHING, "preempt=full"),
    "7": Machine(BACKPORTS, "7", COLLECTION),
    "arm64": Machine("trixie", "6.12", COLLECTION | {"swap"}, architecture="arm64"),
    # These are booted only when GUESTS names them.
    "5.10": Machine("bullseye", "5.10", NO_HOOKS),
    "6.1-full": Machine("bookworm", "6.1", PREEMPTION, "preempt=full"),
    "6.1-rt": Machine("bookworm", "6.1", PREEMPTION, flavour="rt"),
    "6.12": Machine("trixie", "6.12", EVERYTHING),
    "6.12-rt": Machine("trixie", "6.12", PREEMPTION, flavour="rt"),
    **{series: Machine(BACKPORTS, series, PREEMPTION, "preempt=full")
       for series in ("6.16", "6.17", "6.18", "6.19", "7.0", "7.1", "7.2")},
    "7-full": Machine(BACKPORTS, "7", PREEMPTION, "preempt=full"),
    "7-rt": Machine(BACKPORTS, "7", PREEMPTION, flavour="rt"),
    "7-ignored-option": Machine(BACKPORTS, "7", PREEMPTION, "preempt=voluntary"),
    "arm64-7": Machine(BACKPORTS, "7", PREEMPTION, architecture="arm64"),
    "arm64-16k": Machine("trixie", "6.12", COLLECTION, "", "16k", "arm64", "neoverse-n1"),
    "arm64-6.1": Machine("bookworm", "6.1", NO_HOOKS, architecture="arm64"),
}
USUAL = "6.1 6.12-full 7 arm64"


def chosen():
    """The names of the guests that this run boots."""
    names = (os.environ.get("GUESTS") or USUAL).split()
    unknown = set(names) - set(MACHINES)
    assert not unknown, f"GUESTS may name {', '.join(MACHINES)}"
    return [name for name in names if MACHINES[name].architecture == ARCHITECTURE]
