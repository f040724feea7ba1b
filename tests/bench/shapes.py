"""Generated test programs in the shapes of real projects: many objects, or very many functions."""
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness import CACHE, HERE, check, flags, repeat
from support import compilers

GCC = [compilers.GCC, "--coverage", "-fdata-sections"]
CLANG = [compilers.NEW_CLANG, "-fprofile-instr-generate", "-fcoverage-mapping"]

# Six counters on one line.
FUNCTION = """static int step%d(int n) { int sum = %d; if (n & 1) sum += 2; if (n & 2) sum ^= 9; \
if (n & 4) sum--; for (int i = n & 3; i > 0; i--) sum += i; if (n & 8) sum *= 5; return sum; }
"""
# The floor is a program that counts but writes nothing. libgcov is told of no object, and LLVM's
# runtime never starts.
GCC_FLOOR = ["-Wl,--wrap=__gcov_init,--defsym=__wrap___gcov_init=ignore_object"]
CLANG_FLOOR = ["-Wl,--defsym=__llvm_profile_runtime=0"]


def part_source(functions):
    """The linker joins the parts' tables, so that the main program needs no list of them."""
    names = ", ".join(f"step{n}" for n in range(functions))
    return "".join(FUNCTION % (n, n) for n in range(functions)) + (
        '__attribute__((used, retain, section("steps"), aligned(8)))\n'
        f"static int (*entries[])(int) = {{{names}}};\n")


def compile_once(compiler, source, text):
    target = source.with_suffix(".o")
    if not target.exists() or source.read_text() != text:
        source.write_text(text)
        check(*compiler, "-c", source, "-o", target)
    return target


class Shape(NamedTuple):
    name: str
    compiler: list
    objects: int
    functions: int  # in each object
    calls: int  # by each run, spread over the whole program
    children: int  # of each run, one at a time
    runs: int

    @property
    def folder(self):
        return CACHE / self.name

    @property
    def processes(self):
        return self.runs * (1 + self.children)

    def object_folder(self, continuous=False):
        """Shapes that differ only in their numbers of objects and calls share their objects."""
        return CACHE / "objects" / f"{self.compiler[0]}-{self.functions}{'-c' * continuous}"

    def compile(self, continuous):
        folder = self.object_folder(continuous)
        folder.mkdir(parents=True, exist_ok=True)
        compiler = self.compiler + ["-fprofile-continuous"] * continuous
        sources = {f"part{n}.c": part_source(self.functions) for n in range(self.objects)}
        sources["main.c"] = (HERE / "shape_main.c").read_text()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda name: compile_once(compiler, folder / name, sources[name]),
                                 sources))

    def build(self, kind):
        """Returns the program: "stock", "linked", "floor", or "continuous" for LLVM's %c."""
        is_gcc = self.compiler is GCC
        link = {"floor": GCC_FLOOR if is_gcc else CLANG_FLOOR,
                "linked": flags("--gcc") if is_gcc else flags(),
                "continuous": ["-fprofile-continuous"], "stock": []}[kind]
        self.folder.mkdir(parents=True, exist_ok=True)
        check(*self.compiler, *self.compile(kind == "continuous"), *link, "-o", self.folder / kind)
        return self.folder / kind

    def command(self, kind):
        """Builds the program, and returns the command that does all the runs."""
        return repeat(self.runs, self.build(kind), self.calls, self.children)


# git's shape: each process writes 400 .gcda files.
MANY_OBJECTS = Shape("many-objects", GCC, 400, 30, calls=400, children=0, runs=100)
# 120,000 counters.
SHORT = Shape("short", CLANG, 20, 1000, calls=400, children=0, runs=500)
# 1.2 million counters, and a tenth of the functions run.
LARGE = Shape("large", CLANG, 200, 1000, calls=20_000, children=0, runs=60)
# A server that has run all its functions, and then forks a child for each request.
FORKING = Shape("forking", CLANG, 200, 1000, calls=200_000, children=100, runs=2)
SHAPES = {shape.name: shape for shape in (MANY_OBJECTS, SHORT, LARGE, FORKING)}
