"""A small git project with labelled tests, for `--diff` and `--base`."""
import json
import shutil
from pathlib import Path

from support.compilers import GCC
from support.tools import PROFKEEP, PROGRAMS, need, run

PRICE = ["first", "other", "second"]
DISCOUNT = ["guest", "member", "negative"]
SHIPPING = ["heavy", "light"]
TESTS = sorted(PRICE + DISCOUNT + SHIPPING)
SOURCE = "src/shop.c"


class Project:
    def __init__(self, path, compiler=GCC, program="changes"):
        self.path = Path(path)
        self.compiler = compiler
        shutil.copytree(PROGRAMS / program, self.path)
        (self.path / ".gitignore").write_text("*.out\n*.gc??\n*.diff\n/program\n")
        (self.path / "Makefile").write_text("all:\n")
        (self.path / "README.md").write_text("A shop.\n")
        self.git("init", "-q", "-b", "main")
        self.commit()

    def git(self, *words):
        return run(need("git"), "-c", "user.name=T", "-c", "user.email=t@example.org", *words,
                   cwd=self.path, env={"GIT_CONFIG_GLOBAL": str(self.path / "none")}).stdout

    def commit(self, message="A change"):
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message)

    def edit(self, old, new, name=SOURCE):
        text = (self.path / name).read_bytes().decode("latin-1")
        assert text.count(old) == 1, old
        (self.path / name).write_bytes(text.replace(old, new).encode("latin-1"))

    def line(self, text, name=SOURCE):
        lines = (self.path / name).read_text("latin-1").splitlines()
        (number,) = [number for number, line in enumerate(lines, 1) if text in line]
        return number

    def build(self, *sources):
        is_gcc = "clang" not in self.compiler
        flags = ["--coverage"] if is_gcc else ["-fprofile-instr-generate", "-fcoverage-mapping"]
        for notes in self.path.glob("*.gc??"):
            notes.unlink()
        run(need(self.compiler), "-g", "-w", *flags, *(sources or ["main.c", SOURCE]), "-o",
            "program", *run(PROFKEEP, "flags", *["--gcc"] * is_gcc).stdout.split(), cwd=self.path)

    def test(self, out="profkeep.out", tests=TESTS, more=":"):
        self.profkeep("run", "--no-bpf", "-o", out, "--label-env", "TEST", "--", "sh", "-c",
                      f"for t in {' '.join(tests)}; do TEST=$t ./program $t; done; {more}")

    def profkeep(self, *words, cwd=".", **options):
        return run(PROFKEEP, *words, cwd=self.path / cwd, **options)

    def json(self, *words, **options):
        return json.loads(self.profkeep(*words, "--json", **options).stdout)

    def who(self, *words, diff="HEAD", **options):
        """The labels, and the causes of what was not judged."""
        answer = self.json("who", *words, "--diff", diff, **options)
        assert answer["whole"] == (not answer["unjudged"])
        return answer["labels"], sorted({doubt["cause"] for doubt in answer["unjudged"]})

    def changed(self, *words, diff="HEAD", **options):
        """{file's name: (lines that ran, lines, those that did not run)} under --diff."""
        return {Path(file["path"]).name: (*file["lines"].values(), file["uncovered"])
                for file in self.json("report", *words, "--diff", diff, **options)["files"]}


def drop_digests(directory):
    """Leaves a directory as releases before `--diff` wrote it."""
    path = Path(directory, "sources.json")
    sources = json.loads(path.read_text())
    del sources["files"]
    path.write_text(json.dumps(sources))
