"""Stages, runs and judges batches on this machine."""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.tools import PROFKEEP

from . import stage
from .verdict import EXACT, FAILURES, HARMED, Verdict, judge

HANG_SECONDS = 60


class Result(NamedTuple):
    batch: tuple  # one scenario, or all that it takes to show a failure
    verdict: Verdict


class Bench:
    """A temporary folder with a copy of profkeep, which an ordinary user can run."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="profkeep-scenarios-")).resolve()
        self.folder.chmod(0o755)
        self.profkeep = shutil.copy(PROFKEEP, self.folder)
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder)

    def run_script(self, folder):
        """Returns whether the script ended by itself."""
        with open(folder / "log", "w") as log:
            script = subprocess.Popen(["sh", folder / "run.sh", self.profkeep], stdout=log,
                                      stderr=log, stdin=subprocess.DEVNULL, start_new_session=True,
                                      env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
        has_hung = False

        def end_hang(*_):
            nonlocal has_hung
            has_hung = True
            os.killpg(script.pid, signal.SIGKILL)

        # wait() with a timeout would poll, which adds to every run.
        signal.signal(signal.SIGALRM, end_hang)
        signal.alarm(HANG_SECONDS)
        script.wait()
        signal.alarm(0)
        return not has_hung

    def try_in(self, batch, folder):
        stage.lay_out(batch, folder)
        if not self.run_script(folder):
            return Verdict(HARMED, (f"the run had not ended after {HANG_SECONDS} s",))
        return judge(batch, folder)

    def try_together(self, batch):
        with tempfile.TemporaryDirectory(dir=self.folder, ignore_cleanup_errors=True) as folder:
            return self.try_in(batch, Path(folder))

    def try_alone(self, batch):
        return [Result((scenario,), self.try_together((scenario,))) for scenario in batch]

    def try_batch(self, batch):
        """One result for each scenario."""
        together = self.try_together(batch)
        if together.outcome == EXACT or len(batch) == 1:
            return [Result((scenario,), together) for scenario in batch]
        results = self.try_alone(batch)
        # A failure that needs company, or luck, must not be lost in the split.
        outcomes = {result.verdict.outcome for result in results}
        if together.outcome in FAILURES and together.outcome not in outcomes:
            mildest = min(results, key=lambda result: result.verdict.outcome in FAILURES)
            results[results.index(mildest)] = Result(batch, together)
        return results
