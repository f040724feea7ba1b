"""Running shell scripts in whole projects, with profkeep on PATH, as root or an ordinary user."""
import os
import shlex
import shutil
from pathlib import Path

import pytest
from support.runs import AS_NOBODY
from support.tools import BUILD, NOBODY, need, need_root, run

IS_FULL = os.environ.get("PROJECTS") == "full"


def only_in_full(*values, **options):
    """The parameters of a test for PROJECTS=full. They are left out, since a skip fails in CI."""
    return [pytest.param(*values, **options)] if IS_FULL else []


class Workbench:
    """A folder that an ordinary user can write, with a copy of profkeep that this user can run."""

    def __init__(self, folder):
        self.folder = Path(folder)
        prefix = self.folder / "profkeep"
        for name in "lib", "include":
            shutil.copytree(BUILD / name, prefix / name, symlinks=True)
        shutil.copy(BUILD / "profkeep", prefix)
        for specs in prefix.glob("lib/profkeep/*.specs"):
            specs.write_text(specs.read_text().replace(str(BUILD), str(prefix)))
        self.path = [prefix]
        self.mounts = []
        self.give_away(self.folder / "home", make=True)

    def give_away(self, folder, make=False):
        if make:
            folder.mkdir()
        if os.geteuid() == 0:
            run("chown", "-R", f"{NOBODY}:{NOBODY}", folder)

    def mount(self, source, target):
        """Has each script see `source` at `target`, in a mount namespace of its own."""
        need_root()
        self.mounts.append(shlex.join(["mount", "--bind", "-o", "ro", str(source), str(target)]))

    def add_conda(self, package):
        """Puts a package of conda-forge's, given as NAME=VERSION, first on PATH."""
        prefix = self.folder / package.replace("=", "-")
        run(need("micromamba"), "create", "--quiet", "--yes", "--prefix", prefix,
            "--override-channels", "--channel", "conda-forge", package)
        self.path.insert(0, prefix / "bin")

    def add_rust(self):
        """Root's Rust may lie where no one else can see it, so each script gets it as a mount."""
        need("cargo")
        if os.geteuid() == 0:
            (self.folder / "rust").mkdir()
            self.mount(run("rustc", "--print", "sysroot").stdout.strip(), self.folder / "rust")
            self.path.append(self.folder / "rust/bin")

    def sh(self, script, cwd, root=False, **options):
        if root:
            need_root()
        path = ":".join([*map(str, self.path), os.environ["PATH"]])
        command = ["env", f"PATH={path}", "sh", "-ec", script]
        if os.geteuid() == 0:
            home = self.folder / "home"
            command[1:1] = ["-u", "CARGO_HOME", "-u", "XDG_CACHE_HOME", f"HOME={home}"]
            command = command if root else [*AS_NOBODY, *command]
        if self.mounts:
            mounting = "; ".join([*self.mounts, 'exec "$@"'])
            command = ["unshare", "--mount", "sh", "-ec", mounting, "sh", *command]
        return run(*command, cwd=cwd, **options)
