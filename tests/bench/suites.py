"""Test programs in the shapes of real projects: many objects, or very many functions."""
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness import CACHE, check, flags
from support import compilers

GCC = [compilers.GCC, "--coverage", "-fdata-sections"]
CLANG = [compilers.NEW_CLANG, "-fprofile-instr-generate", "-fcoverage-mapping"]

# Six counters on one line.
FUNCTION = """static int step%d(int n) { int sum = %d; if (n & 1) sum += 2; if (n & 2) sum ^= 9; \
if (n & 4) sum--; for (int i = n & 3; i > 0; i--) sum += i; if (n & 8) sum *= 5; return sum; }
"""
MAIN = """#include <stdlib.h>
extern int (*const __start_steps[])(int), (*const __stop_steps[])(int);
int main(int argc, char **argv) {
    unsigned long count = __stop_steps - __start_steps, seed = atoi(argv[argc - 1]);
    for (unsigned long call = 0; call < %d; call++)
        __start_steps[(seed * 7919 + call * count / %d) %% count](seed + call);
}
"""


class Suite(NamedTuple):
    name: str
    compiler: list
    objects: int
    functions: int  # in each object
    calls: int  # by each process, spread over the whole program
    processes: int

    @property
    def folder(self):
        return CACHE / self.name

    def sources(self):
        names = ", ".join(f"step{n}" for n in range(self.functions))
        part = "".join(FUNCTION % (n, n) for n in range(self.functions)) + (
            '__attribute__((used, retain, section("steps"), aligned(8)))\n'
            f"static int (*entries[])(int) = {{{names}}};\n")
        return {"main": MAIN % (self.calls, self.calls),
                **{f"part{n}": part for n in range(self.objects)}}

    def compile(self, name, text):
        source, target = self.folder / f"{name}.c", self.folder / f"{name}.o"
        if not target.exists() or source.read_text() != text:
            source.write_text(text)
            check(*self.compiler, "-c", source, "-o", target)
        return target

    def build(self, linked):
        """The program, with or without profkeep's runtime. Its objects are kept for next time."""
        self.folder.mkdir(parents=True, exist_ok=True)
        program = self.folder / ("linked" if linked else "stock")
        runtime = flags(*(["--gcc"] if self.compiler is GCC else [])) if linked else []
        sources = self.sources()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(self.compile, sources, sources.values()))
        check(*self.compiler, *objects, *runtime, "-o", program)
        return program


MANY_OBJECTS = Suite("many-objects", GCC, objects=400, functions=30, calls=400, processes=100)
LARGE = Suite("large", CLANG, objects=200, functions=1000, calls=20_000, processes=60)
