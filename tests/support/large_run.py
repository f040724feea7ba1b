"""A run with 5,000 small sources, one of 20,000 lines, and 10,000 labels, for the HTML report."""
import json
import random
import struct
import subprocess
from pathlib import Path

from support.compilers import CLANG

FILES = 5_000
FOLDERS = 50
LONG_FUNCTIONS = 4_000  # of five lines each
LABELS = 10_000
RUNS = 100

SMALL = "static int small%d(int n)\n{\n\tif (n %% 7 == 0)\n\t\treturn 1;\n\treturn n;\n}\n"
LONG = 'static int long%d(int n) { /* one of many */\n\tif (n < 0)\n\t\treturn *"never";\n' \
       "\treturn n + 1;\n}\n"
MAIN = f"""
int main(int argc, char **argv) {{
    int run = atoi(argv[1]);
    for (int i = run; i < {LONG_FUNCTIONS}; i += {RUNS}) longs[i](i);
    for (int i = 0; !argv[1][0] && i < {FILES}; i++) if (i % 3) smalls[i](i);
}}
"""


def small_name(number):
    return f"src/part{number % FOLDERS}/file{number}.h"


def write_sources(folder):
    for number in range(FILES):
        path = folder / small_name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(SMALL % number)
    (folder / "long.h").write_text("".join(LONG % n for n in range(LONG_FUNCTIONS)))
    (folder / "main.c").write_text(
        '#include <stdlib.h>\n#include "long.h"\n' +
        "".join(f'#include "{small_name(n)}"\n' for n in range(FILES)) +
        f"int (*smalls[])(int) = {{{','.join(f'small{n}' for n in range(FILES))}}};\n"
        f"int (*longs[])(int) = {{{','.join(f'long{n}' for n in range(LONG_FUNCTIONS))}}};{MAIN}")


def multiply_labels(output):
    """Makes each new label the sum of two real ones, which is quicker than 10,000 processes.

    Returns the two for each name.
    """
    data, at, records = (output / "labels.bin").read_bytes(), 8, {}
    while at < len(data):
        name_end = data.index(0, at)
        end = name_end + 21 + struct.unpack_from("<I", data, name_end + 17)[0]
        records.setdefault(int(data[at:name_end]), []).append(data[name_end:end])
        at = end
    chance = random.Random(1)
    labels = {f"Suite.Test{n}": chance.sample(range(RUNS), 2) for n in range(LABELS)}
    data = data[:8] + b"".join(name.encode() + record for name, runs in labels.items()
                               for run in runs for record in records[run])
    (output / "labels.bin").write_bytes(data)
    summary = json.loads((output / "run.json").read_text())
    (output / "run.json").write_text(json.dumps({**summary, "labels_bytes": len(data)}))
    return labels


def make(folder: Path, profkeep):
    """Leaves the run in folder/out. Run R calls each function longN where N % RUNS is R."""
    def call(*command):
        return subprocess.run(command, cwd=folder, check=True, text=True,
                              stdout=subprocess.PIPE).stdout

    write_sources(folder)
    call(CLANG, "-fprofile-instr-generate", "-fcoverage-mapping", "main.c", "-o", "main",
         *call(profkeep, "flags").split())
    call(profkeep, "run", "--quiet", "--no-bpf", "--label-env", "RUN", "-o", "out", "--", "sh",
         "-c", f"./main ''; for n in $(seq 0 {RUNS - 1}); do RUN=$n ./main $n; done")
    return multiply_labels(folder / "out")
