"""`who --diff` with 10,000 labels, on profkeep's own code. Exits 1 on a miss.

Usage: who_diff.py PROFKEEP [COMPILER...], with the variables that labels.mk sets

Running 10,000 tests would take many minutes. So a few hundred commands are run, and each label gets
the records of three of them, as a test that runs three commands would.
"""
import itertools
import json
import os
import random
import re
import shutil
import struct
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from labels import MAX_SECONDS, TESTS, output, seconds
from support import compilers

ROOT = Path(__file__).resolve().parents[2]
COMMANDS_PER_TEST = 3
FILES, EDITS_PER_FILE = 12, 4
HEADER_BYTES, ID_BYTES = 8, 16
COUNT = re.compile(r"^DA:(\d+),(\d+)", re.M)


def build(profkeep, compiler):
    is_gcc = compiler == compilers.GCC
    coverage = ["--coverage"] if is_gcc else ["-fprofile-instr-generate", "-fcoverage-mapping"]
    built = Path(profkeep).parent
    flags = ["-w", "-fdata-sections", "-D_GNU_SOURCE",
             '-DPROFKEEP_VERSION="0"', "-Iuserspace", f"-I{ROOT}",
             f"-I{ROOT}/runtime/include", f"-I{built}/bpf", f"-I{built}", *coverage,
             *os.environ["INCLUDES"].split()]

    def compile_one(source):
        target = Path.cwd() / source.with_suffix(".o")
        output(compiler, *flags, f"-Wa,-I{ROOT}", "-c", source, "-o", target)
        return target

    shutil.copytree(ROOT / "userspace", "userspace")
    sources = [Path(name) for name in os.environ["SOURCES"].split()]
    output("git", "init", "-q")
    output("git", "add", "userspace")
    output("git", "-c", "user.name=T", "-c", "user.email=t@example.org", "commit", "-qm", "Base")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_one, sources))
    output(compiler, *coverage, *objects, "-o", "program",
           *os.environ["LIBS"].split(),
           *output(profkeep, "flags", *["--gcc"] * is_gcc).split())


def run_commands(profkeep):
    directories = sorted(path.parent for path in (ROOT / "tests/fixtures").rglob("run.json"))
    forms = ("report", "report --json", "report --lcov -", "report --cobertura -", "tree",
             "report --markdown -", "report --html html", "report --sonar -", "tree --json",
             "who {} main", "report --base {}", "merge -o merged")
    lines = [f"TEST={number} ./program {form.format(directory)} {directory} >log 2>&1"
             for number, (form, directory) in enumerate(itertools.product(forms, directories))]
    output(profkeep, "run", "--no-bpf", "--label-env", "TEST", "-o", "out", "--", "sh", "-c",
           "\n".join([*lines, "true"]))


def multiply_labels(directory):
    """Rewrites labels.bin with TESTS labels, and returns its size."""
    path = Path(directory, "labels.bin")
    data, at, records = path.read_bytes(), HEADER_BYTES, []
    while at < len(data):
        start = data.index(b"\0", at)
        (size,) = struct.unpack_from("<I", data, start + 1 + ID_BYTES)
        at = start + 1 + ID_BYTES + 4 + size
        records.append(data[start:at])
    with path.open("wb") as out:
        out.write(data[:HEADER_BYTES])
        for test in range(TESTS):
            for record in random.choices(records, k=COMMANDS_PER_TEST):
                out.write(b"Suite.Test%d" % test + record)
    run = Path(directory, "run.json")
    run.write_text(json.dumps({**json.loads(run.read_text()), "labels_bytes": path.stat().st_size}))
    return path.stat().st_size


def edit(tracefile, ran):
    """Changes statements that ran, or that did not, in the files of which most lines ran."""
    files = {name: [(int(line), count != "0") for line, count in COUNT.findall(text)]
             for name, text in re.findall(r"^SF:(\S*\.c)$(.*?)^end_of", tracefile, re.M | re.S)}
    for name in sorted(files, key=lambda name: -sum(hit for _, hit in files[name]))[:FILES]:
        lines = Path(name).read_text("latin-1").split("\n")
        numbers = [number for number, hit in files[name]
                   if hit == ran and lines[number - 1].endswith(";")]
        for number in random.sample(numbers, min(EDITS_PER_FILE, len(numbers))):
            lines[number - 1] = f"{lines[number - 1][:-1]} + 1;"
        Path(name).write_text("\n".join(lines), "latin-1")


def measure(profkeep, compiler):
    random.seed(1)
    build(profkeep, compiler)
    run_commands(profkeep)
    print(f"{compiler}: {TESTS} labels in {multiply_labels('out') / 1e6:.0f} MB")
    output(profkeep, "report", "out", "--lcov", "all.info")
    peer = seconds(profkeep, "report", "out", "--label", "Suite.Test0") * TESTS
    slowest = 0
    # Lines that no test runs are the worst case, since no label is done with early.
    for ran in True, False:
        edit(Path("all.info").read_text(), ran)
        command = profkeep, "who", "out", "--diff", "HEAD"
        named, took = len(output(*command).splitlines()), seconds(*command)
        slowest = max(slowest, took)
        print(f"  edits in {FILES} files, of lines that {'' if ran else 'never '}ran: "
              f"{named} labels in {took:.2f} s (target {MAX_SECONDS}), "
              f"1/{peer / took:.0f} of a report for each label")
        output("git", "checkout", "-q", ".")
    return slowest < MAX_SECONDS


if __name__ == "__main__":
    results = []
    for chosen in sys.argv[2:] or [compilers.GCC, compilers.CLANG]:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            results.append(measure(sys.argv[1], chosen))
    sys.exit(0 if all(results) else 1)
