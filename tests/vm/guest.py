"""Running shell scripts under another kernel, in QEMU, and bringing back what they leave."""
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from support.tools import ROOT, need, run

from .machines import ARCHITECTURE, SYSROOT

RESULT_BYTES = 1 << 28
SWAP_BYTES = 1 << 26
SWAP_DEVICE = "/dev/nvme0n1"
TRIPLET = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[ARCHITECTURE]
CONSOLE = {"amd64": "ttyS0", "arm64": "ttyAMA0"}[ARCHITECTURE]


def system_file(name):
    """A program or a library for the guest, from Debian's packages; or None."""
    folders = "usr/bin", "bin", f"usr/lib/{TRIPLET}", f"lib/{TRIPLET}", "lib64", "lib"
    paths = (SYSROOT / folder / name for folder in folders)
    return next((path for path in paths if path.exists()), None)


def libraries_of(files):
    """{path in the guest: path here} of the loader and of all that `files` need."""
    # glibc loads libgcc_s when a thread exits early.
    found = {f"/lib/{TRIPLET}/libgcc_s.so.1": system_file("libgcc_s.so.1")}
    while files:
        text = run("readelf", "-dlW", *files, status=None).stdout
        paths = {f"/lib/{TRIPLET}/{name}" for name in re.findall(r"NEEDED.*\[(.*)\]", text)}
        paths |= set(re.findall(r"program interpreter: (.*)\]", text))
        new = {path: system_file(Path(path).name) for path in paths - set(found)}
        found |= {path: file for path, file in new.items() if file}
        files = [file for file in new.values() if file]
    return found


class Guest:
    """Runs `jobs` by name. It has `files`, and folders too, at the paths that they have here."""

    def __init__(self, folder, machine, files, commands, jobs):
        self.folder, self.machine = folder, machine
        self.results = folder / "results"
        self.console = folder / "console"
        self.initramfs = self.pack(files, commands, jobs)

    def pack(self, files, commands, jobs):
        root = self.folder / "root"
        for name in "bin", "dev", "etc", "jobs", "proc", "sys", "tmp":
            (root / name).mkdir(parents=True)
        (root / "tmp").chmod(0o1777)
        (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:\n")
        if files:
            run("cp", "-a", "--parents", *(Path(file).relative_to("/") for file in files), root,
                cwd="/")

        # busybox's own versions of these do not take all that the scenarios give them.
        tools = {name: name for name in ("busybox", "mount", "setpriv", "unshare")} | {"sh": "dash"}
        commands = commands | {name: system_file(file) for name, file in tools.items()}
        programs = [*commands.values(), *(file for file in files if Path(file).is_file())]
        copies = {f"/bin/{name}": path for name, path in commands.items()} | libraries_of(programs)
        for path, source in copies.items():
            copy = root / Path(path).relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)
        for applet in set(run(need("busybox"), "--list").stdout.split()) - set(commands):
            (root / "bin" / applet).symlink_to("busybox")

        shutil.copy(ROOT / "tests/vm/init", root)
        for name, script in jobs.items():
            (root / "jobs" / name).write_text(script)
        with open(self.folder / "initramfs", "wb") as archive:
            subprocess.run(f"find . -mindepth 1 -print0 | {need('cpio')} -0 -o -H newc -R 0:0 "
                           "--quiet", shell=True, check=True, cwd=root, stdout=archive)
        shutil.rmtree(root)
        return archive.name

    def emulator(self):
        if ARCHITECTURE == "arm64":
            return [need("qemu-system-aarch64"), "-accel", "tcg", "-machine", "virt",
                    "-cpu", self.machine.processor]
        # With a thread for each CPU, QEMU can run a breakpoint that the kernel has put in its own
        # code for a moment, as it does to switch a tracepoint on. That crashes the guest.
        return [need("qemu-system-x86_64"), "-accel", "tcg,thread=single"]

    def run(self):
        """Boots the guest, and waits until it has powered off."""
        memory, swap = self.folder / "memory", self.folder / "swap"
        with open(swap, "wb") as disk:
            disk.truncate(SWAP_BYTES)
        run(*self.emulator(), "-smp", "2", "-m", "2G", "-nodefaults",
            "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{self.console}",
            "-object", f"memory-backend-file,id=results,size={RESULT_BYTES},share=on,"
                       f"mem-path={memory}", "-device", "ivshmem-plain,memdev=results",
            "-drive", f"file={swap},format=raw,if=none,id=swap,cache=unsafe",
            "-device", "nvme,serial=0,drive=swap",
            "-kernel", self.machine.kernel(), "-initrd", self.initramfs, "-append",
            f"console={CONSOLE} quiet panic=-1 mitigations=off no_timer_check cryptomgr.notests "
            f"{self.machine.options}", stdin=subprocess.DEVNULL)
        with tarfile.open(memory, "r:") as archive:
            assert archive.getnames(), self.console.read_text(errors="replace")
        self.results.mkdir()
        run("tar", "-x", "-f", memory, "-C", self.results)

    def result(self, name):
        """A job's folder. The first call runs all the jobs."""
        if not self.console.exists():
            self.run()
        return self.results / name
