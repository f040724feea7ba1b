"""The projects of tests/programs/cover, under `profkeep cover` as an ordinary user."""
import json
import re
import shutil

from support.tools import PROGRAMS


class Project:
    def __init__(self, bench, folder, kind="c", only=None):
        """`only` names the files to copy."""
        self.bench, self.path = bench, folder.resolve() / "project"
        shutil.copytree(PROGRAMS / "cover" / kind, self.path,
                        ignore=lambda _, names: set(names) - set(only or names))
        bench.give_away(self.path)

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        self.bench.give_away(self.path)

    def sh(self, script, **options):
        return self.bench.sh(script, self.path, **options)

    def counts(self, out="profkeep.out"):
        """Each line's count by file and number, from a later report of a complete run."""
        tracefile = self.sh(f"profkeep report --strict --lcov - {out}").stdout
        return {
            name.removeprefix(f"{self.path}/"):
            {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", text, re.M)}
            for name, text in re.findall(r"^SF:(.*?)\n(.*?)^end_of_record", tracefile, re.M | re.S)}

    def check(self, names, out="profkeep.out"):
        """The report has just these files, and the counts that their comments give."""
        counts = self.counts(out)
        assert sorted(counts) == sorted(names.split())
        for name, lines in counts.items():
            for number, text in enumerate((self.path / name).read_text().splitlines(), 1):
                if expected := re.search(r"/\* ran (\d+) \*/", text):
                    assert lines.get(number) == int(expected[1]), (name, number)
        return counts

    def run_json(self, out="profkeep.out"):
        return json.loads((self.path / out / "run.json").read_text())
