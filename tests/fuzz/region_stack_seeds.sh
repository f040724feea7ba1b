#!/usr/bin/env bash
# The seeds of open_calls, each after a region whose stack holds the module's return addresses.
set -euo pipefail
"$(dirname "$0")/open_calls_seeds.sh" "$1"
/usr/bin/python3 - "llvm-objdump-$LLVM" "$1"/* <<'PYTHON'
import itertools
import re
import struct
import subprocess
import sys

BIAS, STACK, FRAMES = 0x100000, 0x7000000, 32
MAPS = (b"200000-202000 r-xp 0 00:00 0 [vdso]\n"
        b"300000-301000 r-xs 0 00:01 7 /memfd:profkeep-gate (deleted)\n")

for path in sys.argv[2:]:
    module = open(path, "rb").read()
    listing = subprocess.check_output([sys.argv[1], "-d", path], text=True)
    returns = itertools.cycle(BIAS + int(address, 16) for address in
                              re.findall(r"\t(?:call[lq]|bl)\t.*\n +(\w+):", listing))
    # Each pair is a frame pointer and a return address.
    stack = b"".join(struct.pack("<2Q", STACK + 16 * (frame + 1), next(returns))
                     for frame in range(FRAMES))
    header = struct.pack("<24xQ4I16x", 64, 1, 1, 1, 1)
    copy = struct.pack("<2IQ33Q2I", module[18], 2**32 - 1, next(returns), *[STACK] * 33,
                       len(stack), len(MAPS))
    open(path, "wb").write((header + copy + stack + MAPS).ljust(1024, b"\0") + module)
PYTHON
