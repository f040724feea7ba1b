"""A directory of every released format still opens. The binaries that they came from are gone."""
import json
import shutil

import pytest
from support.runs import Output
from support.tools import PROFKEEP, ROOT, run


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/fixtures/format-*")),
                         ids=lambda path: path.name)
def test_opens_and_takes_an_append(work, stored):
    shutil.copytree(stored, "out")
    for runs in 1, 2:
        output = Output("out")
        assert (output.run["runs"], output.run["complete"], output.hits()) == (runs, True, 30)
        assert json.loads((work / "out/counters.json").read_text())["counters"] == {"runs": 3}
        assert "./gcc x y" in run(PROFKEEP, "tree", "out").stdout
        assert "FNDA:30,hit" in run(PROFKEEP, "report", "out", "--ignore-missing",
                                    "--lcov", "-").stdout
        for label, is_known in ("one", True), ("three", True), ("four", False):
            result = run(PROFKEEP, "report", "out", "--label", label, status=125)
            assert ("is gone" if is_known else "no counts have the label") in result.stderr
        run(PROFKEEP, "run", "--no-bpf", "--append", "-o", "out", "true")
