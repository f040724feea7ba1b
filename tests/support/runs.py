"""Building programs with clang, running them under profkeep, and reading the result with LLVM."""
import contextlib
import json
import os
import re
import shutil
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

from support.tools import BUILD, NOBODY, PROGRAMS, need, need_root, run

from .compilers import OLD_LLVM

TREE = PROGRAMS / "tree"
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping"]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

# A way to collect: whether programs are linked with the runtime, and who runs profkeep.
Route = namedtuple("Route", "name linked root")
LINKED = Route("linked", True, True)
ORDINARY = Route("ordinary-user", True, False)
UNLINKED = Route("unlinked", False, True)
ROUTES = [LINKED, ORDINARY, UNLINKED]


def name_of(value):
    """For pytest's ids."""
    return getattr(value, "name", None)


class Workshop:
    """Compiles each program once, in a place that an ordinary user can read."""

    def __init__(self, common_dir):
        self.common_dir = common_dir
        self.profkeep = Path(shutil.copy(BUILD / "profkeep", common_dir))
        self.built = {}

    @staticmethod
    def flags(*options):
        return run(BUILD / "profkeep", "flags", *options).stdout.split()

    def build(self, *words, linked=False, version=OLD_LLVM, instrument=COVERAGE, name="program"):
        key = (*map(str, words), linked, version, *instrument, name)
        if key not in self.built:
            output = self.common_dir / f"build{len(self.built)}" / name
            output.parent.mkdir(exist_ok=True)
            run(need(f"clang-{version}"), "-D_GNU_SOURCE", "-pthread", *instrument, *words,
                *(["-idirafter", "/usr/include/x86_64-linux-gnu"] if "-m32" in words else []),
                *(self.flags() if linked else []), "-o", output)
            self.built[key] = output
        return self.built[key]

    def library(self, *words, **options):
        return self.build("-shared", "-fPIC", TREE / "library.c", *words, name="library.so",
                          **options)

    def padding(self, counters=2_000_000, version=OLD_LLVM):
        """An object with one function of that many counters, which no C compiles quickly to."""
        source = self.common_dir / f"padding{counters}.ll"
        pointer = "ptr" if version > 14 else "i8*"
        name = "@name" if version > 14 else "bitcast ([3 x i8]* @name to i8*)"
        source.write_text(f"""
            @name = private constant [3 x i8] c"pad"
            declare void @llvm.instrprof.increment({pointer}, i64, i32, i32)
            define void @pad() {{
              call void @llvm.instrprof.increment({pointer} {name}, i64 1, i32 {counters}, i32 0)
              ret void
            }}""")
        return self.build("-c", "-fPIC", "-Wno-override-module", source, version=version,
                          instrument=COVERAGE[:1], name="padding.o")

    def command(self, route, *words):
        """The words that run profkeep as the route's user."""
        if route.root:
            need_root()
        lower = AS_NOBODY if not route.root and os.geteuid() == 0 else []
        return [str(word) for word in (*lower, self.profkeep, *words)]

    def collect(self, route, *command, options=(), out="out", status=0, complete=True, **more):
        result = run(*self.command(route, "run", "-o", out, *options, "--", *command),
                     status=status, **more)
        output = Output(out, result)
        if complete is not None:
            assert output.run["complete"] is complete, result.stderr
        return output

    @contextlib.contextmanager
    def start(self, route, *command, options=(), out="out", **more):
        """`profkeep run` in a session of its own, with pipes to the command."""
        with talk_to(*self.command(route, "run", "-o", out, *options, "--", *command),
                     **more) as process:
            yield process


@contextlib.contextmanager
def talk_to(*command, **options):
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, text=True,
                               stdout=subprocess.PIPE, bufsize=1, start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, 9)
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
        process.stdout.close()
        process.wait()


def ask(process, line):
    """Sends a line to a program, and returns its answer."""
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def merged_text(files, version=OLD_LLVM):
    return run(need(f"llvm-profdata-{version}"), "merge", "--text", *files, "-o", "-").stdout


class Output:
    """An output directory."""

    def __init__(self, path, result=None):
        self.path = Path(path).absolute()
        self.result = result
        self.run = json.loads((self.path / "run.json").read_text())
        self.profiles = sorted(self.path.glob("*.profraw"))

    @property
    def processes(self):
        return [json.loads(line) for line in (self.path / "processes.jsonl").open()]

    def causes(self, kind="losses"):
        return {finding["cause"] for finding in self.run[kind]}

    @property
    def counting_notes(self):
        """The causes of the notes, but for the one that says which stacks are missing."""
        return self.causes("notes") - {"unverified-lines"}

    def merge(self, version=OLD_LLVM):
        merged = self.path.parent / f"{self.path.name}.profdata"
        run(need(f"llvm-profdata-{version}"), "merge", *self.profiles, "-o", merged)
        return merged

    def show(self, *options, version=OLD_LLVM):
        return run(need(f"llvm-profdata-{version}"), "show", *options, self.merge(version)).stdout

    def calls(self, version=OLD_LLVM):
        """The count of each function that ran, in a front-end profile."""
        counts = Counter()
        for name, count in re.findall(r"^ +(\S+), max count = (\d+)", self.show(
                "--topn=1000", version=version), re.M):
            counts[re.split("[:;]", name)[-1]] += int(count)
        return counts

    def hits(self, version=OLD_LLVM):
        calls = self.calls(version)
        return calls["hit"] + calls["library_hit"]

    def lines(self, program, version=OLD_LLVM):
        """{(file name, line): count}, as llvm-cov has them."""
        return line_counts(self.merge(version), program, version)


def line_counts(profdata, program, version=OLD_LLVM):
    text = run(need(f"llvm-cov-{version}"), "export", "--format=lcov", "--skip-functions",
               f"--instr-profile={profdata}", program).stdout
    counts = {}
    for line in text.splitlines():
        if line.startswith("SF:"):
            name = Path(line[3:]).name
        elif line.startswith("DA:"):
            number, count = line[3:].split(",")
            counts[name, int(number)] = int(count)
    return counts
