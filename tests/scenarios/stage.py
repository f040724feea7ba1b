"""Lays out a batch of scenarios in a folder, with a script that runs them under profkeep.

    run.sh              needs root, a shell and util-linux or busybox; takes profkeep's path
    out/                profkeep's output
    NN-NAME/            one scenario
        tree/           the modules, their .gcno files, and by default their .gcda files
        real/           what tree/ leads to, where that is a link or a mount
        cwd/, own/, jail/, sealed/
        ledger, earlier-ledger, status
"""
import os
from pathlib import Path
from shlex import join, quote

from support.tools import NOBODY

from . import workshop
from .model import earlier_steps
from .scenario import FOLDERS, NAMES, PREFIXES, PROFILES, words_of

LEDGER_BYTES = 4096
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


class Stage:
    """The folder of one scenario."""

    def __init__(self, scenario, slot, batch_folder):
        self.scenario = scenario
        self.slot = slot
        self.folder = batch_folder / f"{slot:02}-{NAMES[scenario.name]}"
        self.tree = self.folder / "tree"
        self.real = self.folder / "real"

    @property
    def strip_levels(self):
        return {"unset": 0, "1": 1, "all": len(self.tree.parts) - 1}[self.scenario.strip]

    def variables(self):
        values = {"LLVM_PROFILE_FILE": PROFILES[self.scenario.profile],
                  "GCOV_PREFIX": PREFIXES[self.scenario.prefix],
                  "GCOV_PREFIX_STRIP": self.strip_levels and str(self.strip_levels)}
        return [f"{name}={value.format(self.folder)}" for name, value in values.items() if value]

    def folder_of(self, place):
        """Where the .gcda files of one of the model's places go, as the program sees it."""
        if place == "default":
            return self.tree
        prefix = (PREFIXES[self.scenario.prefix] or ".").format(self.folder)
        return Path(self.folder, "cwd", place, prefix, *self.tree.parts[1 + self.strip_levels:])

    def notes(self):
        """{stem: path} of the .gcno files of all its modules."""
        notes = {}
        for name in self.scenario.modules:
            notes.update(workshop.notes_of(workshop.module_of(self.scenario, name)))
        return notes

    def make_folder(self, path):
        if not path.exists():
            path.mkdir()
            path.chmod(0o777 if self.scenario.folders == "open" else 0o755)

    def fill(self, tree):
        self.make_folder(tree)
        for name in self.scenario.modules:
            write(tree / workshop.file_name(name),
                  workshop.copy_for(self.scenario, name, self.tree), 0o755)
        for stem, path in self.notes().items():
            self.make_folder((tree / stem).parent)
            write(tree / f"{stem}.gcno", path.read_bytes(), 0o644)

    def lay_out(self):
        for name in ("", "cwd", "own", "jail", "sealed", *(f"cwd/{name}" for name in FOLDERS)):
            self.make_folder(self.folder / name)
        (self.folder / "own").chmod(0o777)
        (self.folder / "sealed").chmod(0o755)
        for name in "ledger", "earlier-ledger":
            write(self.folder / name, bytes(LEDGER_BYTES), 0o666)
        if self.scenario.view == "plain":
            self.fill(self.tree)
            return
        self.fill(self.real)
        if self.scenario.view == "symlink":
            self.tree.symlink_to("real")
            return
        # Under the mount lie the same files, for the report to find once the mount has gone.
        self.make_folder(self.tree)
        for path in sorted(self.real.rglob("*")):
            if path.is_dir():
                self.make_folder(self.tree / path.relative_to(self.real))
            else:
                os.link(path, self.tree / path.relative_to(self.real))

    def mount_command(self):
        return join(["mount", "--bind", str(self.real), str(self.tree)])

    def command(self, steps, ledger):
        words = [str(self.tree / "program"), str(self.folder), str(self.slot), ledger,
                 *words_of(steps)]
        if self.scenario.view == "private":
            script = f'{self.mount_command()} && exec "$@"'
            words = ["unshare", "-m", "sh", "-c", script, "sh", *words]
        return join(words)

    def line(self, command):
        """A line of shell that runs a command in the scenario's surroundings."""
        exports = "".join(f"export {quote(variable)}; " for variable in self.variables())
        return f"(cd {quote(str(self.folder / 'cwd/start'))}; {exports}exec {command})"

    def main_line(self, launcher=""):
        command = self.command(self.scenario.steps, "ledger")
        return f"{self.line(f'{launcher} {command}')}; echo $? >{quote(f'{self.folder}/status')}"

    def earlier_line(self):
        command = self.command(earlier_steps(self.scenario), "earlier-ledger")
        launcher = join(AS_NOBODY) if self.scenario.user == "nobody" else ""
        return self.line(f"{launcher} {command}")


def write(path, content, mode):
    path.write_bytes(content)
    path.chmod(mode)


def stages_of(batch, folder):
    return [Stage(scenario, slot, folder) for slot, scenario in enumerate(batch)]


def profkeep_run(scenario, folder):
    launcher, options = [], ["-q", "-o", str(folder / "out"), "--linger", "60"]
    if scenario.user == "nobody" and scenario.bpf == "no":
        launcher = AS_NOBODY
    elif scenario.user == "nobody":
        options += ["--user", "nobody"]
    elif scenario.bpf == "no":
        options.append("--no-bpf")
    return f'{join(launcher)} "$1" run {join(options)} --'


def lay_out(batch, folder):
    """Fills an empty folder, whose path has no symbolic link in it."""
    folder.chmod(0o777)
    stages = stages_of(batch, folder)
    lines = ["ulimit -c 0", "umask 022"]
    mounts = [stage.mount_command() for stage in stages if stage.scenario.view == "bind"]
    if mounts:
        lines += ['[ "$2" = unshared ] || exec unshare -m sh "$0" "$1" unshared', *mounts]
    for stage in stages:
        stage.lay_out()
        if stage.scenario.earlier == "yes":
            lines.append(stage.earlier_line())

    launcher = profkeep_run(batch[0], folder)
    if len(stages) == 1:
        # The program is the command itself, and its variables are set for profkeep too.
        lines.append(stages[0].main_line(launcher))
    else:
        script = "".join(f"{stage.main_line()}\n" for stage in stages)
        write(folder / "batch.sh", script.encode(), 0o644)
        lines.append(f"{launcher} sh {quote(str(folder / 'batch.sh'))}")
    write(folder / "run.sh", "\n".join([*lines, ""]).encode(), 0o644)
