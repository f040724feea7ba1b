"""`who --diff`, from one stored run of Jansson, names each test that a one-line change breaks."""
import json
import os
import re
import statistics

from support import debian
from support.mutations import random_mutations, set_line
from support.tools import need
from support.workbench import IS_FULL, Workbench

COUNT = int(os.environ.get("MUTATIONS", 50 if IS_FULL else 8))
SEED = int(os.environ.get("SEED", 1))


class Jansson:
    """A checkout with a stored run, and a build without coverage in which to try changes."""

    def __init__(self, work):
        self.bench = Workbench(work)
        debian.fix_random_numbers(self.bench)
        self.source, = debian.unpack(debian.JANSSON, self.bench, "jansson")
        self.sh("git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm base")
        self.sh(f"profkeep cover --strict -- sh -c '{debian.JANSSON.test}'")
        self.sh("cmake -B ../plain -G Ninja -DJANSSON_BUILD_DOCS=OFF; ninja -C ../plain")
        self.library = work / "plain/lib/libjansson.a"
        self.base_library = self.library.read_bytes()
        listing = json.loads(self.sh("ctest --test-dir ../plain --show-only=json-v1").stdout)
        self.numbers = {test["name"]: number for number, test in enumerate(listing["tests"], 1)}

    def sh(self, script, **options):
        return self.bench.sh(script, self.source, **options)

    def build_differs(self):
        """False also for a change that does not compile, or that the preprocessor drops."""
        return (self.sh("ninja -C ../plain jansson", status=None).returncode == 0
                and self.library.read_bytes() != self.base_library
                and self.sh("ninja -C ../plain", status=None).returncode == 0)

    def failures(self, tests, options=""):
        if not tests:
            return []
        numbers = ",".join(str(self.numbers[test]) for test in sorted(tests))
        # A change can make a test loop, or allocate or write without end.
        result = self.sh("ulimit -t 2; ulimit -v 2000000; ulimit -f 100000; "
                         f"ctest --test-dir ../plain --timeout 60 -I 0,0,0,{numbers} {options}",
                         status=None)
        failed = re.findall(r"^\t *\d+ - (\S+) \(", result.stdout, re.M)
        assert bool(failed) == bool(result.returncode), result.stdout + result.stderr
        assert failed or f"failed out of {len(tests)}\n" in result.stdout
        return failed

    def try_change(self):
        answer = json.loads(self.sh("profkeep who --diff HEAD --json").stdout)
        named = set(answer["labels"])
        assert named <= set(self.numbers)
        return {"named": len(named), "unjudged": [item["cause"] for item in answer["unjudged"]],
                "killed": bool(self.failures(named, "--stop-on-failure")),
                "missed": self.failures(set(self.numbers) - named)}


def test_each_test_that_a_mutation_breaks_is_named(work):
    need("cmake"), need("ninja")
    project = Jansson(work)
    assert not project.failures(project.numbers)
    trials = []
    for mutation in random_mutations(project.source.glob("src/*.[ch]"), SEED):
        set_line(mutation, mutation.after)
        if project.build_differs():
            trials.append({"line": f"{mutation.path.name}:{mutation.number}",
                           "after": mutation.after.strip(), **project.try_change()})
        set_line(mutation, mutation.before)
        if len(trials) == COUNT:
            break

    judged = [trial for trial in trials if not trial["unjudged"]]
    figures = {"tests": len(project.numbers), "mutations": len(trials), "judged": len(judged),
               "killed": sum(bool(trial["killed"] or trial["missed"]) for trial in trials),
               "mean_named": statistics.mean(trial["named"] for trial in trials),
               "median_named": statistics.median(trial["named"] for trial in trials)}
    debian.record_figures("mutations", {**figures, "trials": trials})
    assert [trial for trial in trials if trial["missed"]] == []

    # Answers of "all tests" or "cannot judge", or changes that break nothing, would prove nothing.
    assert len(trials) == COUNT and len(judged) >= 0.75 * COUNT
    assert figures["killed"] >= COUNT / 3 and figures["mean_named"] < 0.5 * figures["tests"]
