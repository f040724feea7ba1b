"""Running shell scripts under another kernel, in QEMU, and bringing back what they leave."""
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from support.tools import ROOT, need, run

DISK_BYTES = 1 << 30
SWAP_DEVICE = "/dev/disk2"


class Guest:
    """Boots at once, with `files` at the paths that they have here, and runs `jobs` by name."""

    def __init__(self, folder, kernel, options, files, jobs):
        self.folder = folder
        self.results = folder / "results"
        self.console = folder / "console"
        disks = []
        for number in 1, 2:
            with open(folder / f"disk{number}", "wb") as disk:
                disk.truncate(DISK_BYTES)
            disks += ["-drive", f"file={disk.name},format=raw,if=none,id=d{number},cache=unsafe",
                      "-device", f"nvme-ns,drive=d{number},nsid={number}"]
        self.process = subprocess.Popen(
            [need("qemu-system-x86_64"), "-accel", "tcg", "-smp", "2", "-m", "1G", "-nodefaults",
             "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{self.console}",
             "-device", "nvme,serial=0", *disks, "-kernel", kernel,
             "-initrd", self.pack(files, jobs), "-append",
             f"console=ttyS0 quiet panic=-1 mitigations=off no_timer_check cryptomgr.notests "
             f"{options}"], stdin=subprocess.DEVNULL)

    def pack(self, files, jobs):
        root = self.folder / "root"
        for name in "bin", "dev", "jobs", "proc", "sys", "tmp":
            (root / name).mkdir(parents=True)
        libraries = re.findall(r"(/\S+) \(0x", run("ldd", *files, status=None).stdout)
        for path in {*map(str, files), *libraries}:
            copy = root / Path(path).relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        shutil.copy(need("busybox"), root / "bin")
        for applet in set(run("busybox", "--list").stdout.split()) - {"busybox"}:
            (root / "bin" / applet).symlink_to("busybox")
        shutil.copy(ROOT / "tests/vm/init", root)
        for name, script in jobs.items():
            (root / "jobs" / name).write_text(script)
        names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
        run(need("cpio"), "-o", "-H", "newc", "-R", "0:0", "-O", self.folder / "initramfs",
            input=names, cwd=root)
        return self.folder / "initramfs"

    def result(self, name):
        """Waits until the guest has powered off, and returns a job's folder."""
        assert self.process.wait() == 0
        if not self.results.exists():
            with tarfile.open(self.folder / "disk1", "r:") as archive:
                assert archive.getnames(), self.console.read_text(errors="replace")
                archive.extractall(self.results)
        return self.results / name

    def end(self):
        self.process.kill()
        self.process.wait()
