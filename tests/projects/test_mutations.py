"""`who --diff`, from one stored run of Jansson, names each test that a one-line change breaks."""
import json
import os
import re
import statistics

from support import debian
from support.mutations import random_mutations, set_line
from support.output import tracefile
from support.tools import need
from support.workbench import IS_FULL, Workbench

COUNT = int(os.environ.get("MUTATIONS", 50 if IS_FULL else 8))
SEED = int(os.environ.get("SEED", 1))


class Jansson:
    """A checkout with a stored run, and a build without coverage in which to try changes."""

    def __init__(self, work):
        need("cmake"), need("ninja")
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

    def failures(self, tests):
        """Runs the tests until one fails. Going on could cost each of them its limit of time."""
        if not tests:
            return []
        numbers = ",".join(str(self.numbers[test]) for test in sorted(tests))
        # A change can make a test loop, or allocate or write without end.
        result = self.sh("ulimit -t 2; ulimit -v 2000000; ulimit -f 100000; "
                         "ctest --test-dir ../plain --timeout 60 --stop-on-failure "
                         f"-I 0,0,0,{numbers}", status=None)
        failed = re.findall(r"^\t *\d+ - (\S+) \(", result.stdout, re.M)
        assert bool(failed) == bool(result.returncode), result.stdout + result.stderr
        assert failed or f"failed out of {len(tests)}\n" in result.stdout
        return failed

    def try_change(self):
        answer = json.loads(self.sh("profkeep who --diff HEAD --json").stdout)
        named = set(answer["labels"])
        assert named <= set(self.numbers)
        return {"named": len(named), "unjudged": [item["cause"] for item in answer["unjudged"]],
                "killed": bool(self.failures(named)),
                "missed": self.failures(set(self.numbers) - named)}


def try_mutations(project, mutations, count, name):
    """Fails if a test broke that `who` neither named nor warned of. Returns the figures."""
    assert not project.failures(project.numbers)
    trials = []
    for mutation in mutations:
        set_line(mutation, mutation.after)
        if project.build_differs():
            trials.append({"line": f"{mutation.path.name}:{mutation.number}",
                           "after": mutation.after.strip(), **project.try_change()})
        set_line(mutation, mutation.before)
        if len(trials) == count:
            break
    judged = [trial for trial in trials if not trial["unjudged"]]
    figures = {"tests": len(project.numbers), "mutations": len(trials), "judged": len(judged),
               "killed": sum(bool(trial["killed"] or trial["missed"]) for trial in trials),
               "missed": sum(bool(trial["missed"]) for trial in trials),
               "mean_named": statistics.mean(trial["named"] for trial in trials),
               "median_named": statistics.median(trial["named"] for trial in trials)}
    debian.record_figures(name, {**figures, "trials": trials})
    assert [trial for trial in judged if trial["missed"]] == []
    return figures


def test_each_test_that_a_mutation_breaks_is_named(work):
    project = Jansson(work)
    figures = try_mutations(project, random_mutations(project.source.glob("src/*.[ch]"), SEED),
                            COUNT, "mutations")
    # "All tests", "cannot judge" and changes that break nothing would each prove nothing.
    assert figures["mutations"] == COUNT and figures["judged"] >= 0.75 * COUNT
    assert figures["killed"] >= COUNT / 3 and figures["mean_named"] < 0.5 * figures["tests"]


if IS_FULL:
    def test_mutations_of_lines_that_have_no_count(work):
        """Macros, declarations, and the later lines of a statement: the hard ones to judge."""
        project = Jansson(work)
        project.sh("profkeep report --lcov ../base.info")
        counted = tracefile(work / "base.info")
        mutations = [mutation for mutation in random_mutations(project.source.glob("src/*.c"), SEED)
                     if mutation.number not in counted[str(mutation.path)]]
        figures = try_mutations(project, mutations, COUNT // 2, "mutations-uncounted")
        assert figures["killed"] and 0 < figures["judged"] < figures["mutations"]
