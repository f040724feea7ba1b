#!/usr/bin/env bash
# One seed for each function of a program that is full of macros and decisions.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/llvm/tricky.cc")
cd "$1"

"clang++-$LLVM" -std=c++17 -w -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc -shared -fPIC \
	"$source" -o program
"llvm-objcopy-$LLVM" --dump-section __llvm_covfun=covfun program
python3 - <<'END'
import struct
covfun, at = open("covfun", "rb").read(), 0
while at < len(covfun):
    end = at + 28 + struct.unpack_from("<I", covfun, at + 8)[0]
    open(f"function-{at}", "wb").write(b"\xdb" * 24 + covfun[at + 28:end])
    at = end + -end % 8
END
rm program covfun
