"""10,000 labelled tests, beside one .profraw for each of them. Exits 1 on a miss."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import compilers

TESTS = 10_000
FUNCTIONS = 20_000  # of six counters each
CALLED = FUNCTIONS // 50
ROUNDS = 5
MAX_BYTES = 100e6
MAX_SECONDS = 1

FUNCTION = """void f%d(int n) { for (int i = 0; i < n; i++) {
    if (i & 1) sink++; if (i & 2) sink++; if (i & 4) sink++;
    if (i == 1) sink--; } }
"""
MAIN = f"""int main(int argc, char **argv) {{
    srand(atoi(argv[1]) + 1);
    for (int i = 0; i < {CALLED}; i++) table[50 * i + rand() % 50](5 + rand() % 300);
}}"""


def output(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def seconds(*command):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        output(*command)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(profkeep):
    Path("big.c").write_text(
        "#include <stdlib.h>\nstatic int sink;\n" +
        "".join(FUNCTION % n for n in range(FUNCTIONS)) +
        f"void (*table[])(int) = {{{','.join(f'f{n}' for n in range(FUNCTIONS))}}};\n{MAIN}")
    output(compilers.CLANG, "-fprofile-instr-generate", "-fcoverage-mapping", "big.c", "-o", "big",
           *output(profkeep, "flags").split())
    output("./big", "0", env={"LLVM_PROFILE_FILE": "one.profraw"})
    output(profkeep, "run", "--strict", "--label-env", "TEST", "-o", "out", "--", "sh", "-c",
           f"for n in $(seq {TESTS}); do TEST=Suite.Test$n ./big $n; done")
    assert len(output(profkeep, "who", "out", "main").splitlines()) == TESTS

    size, peer_size = os.path.getsize("out/labels.bin"), os.path.getsize("one.profraw") * TESTS
    print(f"{TESTS} labels: {size / 1e6:.0f} MB (target {MAX_BYTES / 1e6:.0f}), "
          f"1/{peer_size / size:.0f} of a .profraw for each test")
    peer = seconds(f"llvm-profdata-{compilers.LLVM}", "show", "--function=f19999",
                   "one.profraw") * TESTS
    slowest = 0
    for place in "f19999", f"big.c:{3 * FUNCTIONS + 2}":
        took = seconds(profkeep, "who", "out", place)
        slowest = max(slowest, took)
        print(f"who {place}: {took:.2f} s (target {MAX_SECONDS}), "
              f"1/{peer / took:.0f} of llvm-profdata on each file")
    print(f"tree: {seconds(profkeep, 'tree', 'out'):.2f} s")
    return 0 if size <= MAX_BYTES and slowest < MAX_SECONDS else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        sys.exit(main(sys.argv[1]))
