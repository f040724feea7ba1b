"""What a JIT record costs, beside one write() and stdio in the same run. Exits 1 on a miss."""
import os
import re
import statistics
import subprocess
import sys
import tempfile

ROUNDS = 9
METHODS = ("library", "plain", "write", "stdio")
# Title, format, code bytes, functions, pause between them in ns, least speed-up over write().
CASES = (
    ("map line", "map", 64, 200_000, 0, 10),
    ("jitdump, 64 B of code", "dump", 64, 200_000, 0, 5),
    ("jitdump, 1 KiB of code", "dump", 1024, 50_000, 0, 0),
    ("map line, 5 µs apart", "map", 64, 20_000, 5000, 0),
    ("jitdump, 64 B, 5 µs apart", "dump", 64, 20_000, 5000, 0),
)
GDB_FUNCTIONS = 4000
GDB_TARGET = 50


def measure_ns(*command):
    # In /tmp, where a perf map has to be, so that all methods meet one file system.
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        output = subprocess.run([str(word) for word in command], check=True, text=True,
                                stdout=subprocess.PIPE,
                                env={**os.environ, "PROFKEEP_JIT_DIR": directory}).stdout
    return float(re.search(r"^ns: (\S+)", output, re.M)[1])


def verdict(ratio, target):
    if not target:
        return f"{ratio:.1f}×"
    return f"{ratio:.1f}× (target {target}×{'' if ratio >= target else ': MISSED'})"


def main(program):
    met = True
    print(f"| ns per record | {' | '.join(METHODS)} | write / library |\n{'|---' * 6}|")
    for title, *arguments, target in CASES:
        rounds = [[measure_ns(program, method, *arguments) for method in METHODS]
                  for _ in range(ROUNDS)]
        times = dict(zip(METHODS, map(statistics.median, zip(*rounds))))
        ratio = times["write"] / times["library"]
        met &= ratio >= target
        cells = " | ".join(f"{time:.0f}" for time in times.values())
        print(f"| {title} | {cells} | {verdict(ratio, target)} |", flush=True)

    single, batch = (measure_ns("gdb", "-q", "-nx", "-batch", "-ex", "run", "--args", program,
                                method, "gdb", 64, GDB_FUNCTIONS, 0) * GDB_FUNCTIONS / 1e9
                     for method in ("single", "batch"))
    print(f"\n{GDB_FUNCTIONS} functions under gdb: {single:.1f} s one by one, "
          f"{batch:.3f} s in a batch: {verdict(single / batch, GDB_TARGET)}")
    return 0 if met and single / batch >= GDB_TARGET else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
