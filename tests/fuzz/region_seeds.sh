#!/usr/bin/env bash
# A sound region of two named counters, with a baseline.
set -euo pipefail
/usr/bin/python3 - "$1/named" <<'PYTHON'
import struct
import sys

text = b"program\0PROFKEEP_LABEL=x\0"
message = struct.pack("<IHHQQ6I4Q4QII3Q72x", 0x70656b70, 1, 1, 1, 0, 3, 7, 0, 0, 0, 8,
                      0, 0, 0, 0, 0, 64, 88, 1, 1, 0, 0, 16, 72) + text
region = struct.pack("<IIQ48x8s4Q", 1, 0, 8, b"one\0two\0", 5, 6, 8, 2)
open(sys.argv[1], "wb").write(struct.pack("<H", len(message)) + message + region)
PYTHON
