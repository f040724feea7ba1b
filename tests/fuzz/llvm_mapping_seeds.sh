#!/usr/bin/env bash
# One seed for each function of two test programs.
set -euo pipefail
programs=$(realpath "$(dirname "$0")/../programs/llvm")
cd "$1"

"clang-$LLVM" -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc -DLIBRARY \
	"$programs/features.c" "$programs/forks.c" -o program
"llvm-objcopy-$LLVM" --dump-section __llvm_covfun=covfun program
python3 - <<'END'
import struct
covfun, at = open("covfun", "rb").read(), 0
while at < len(covfun):
    end = at + 28 + struct.unpack_from("<I", covfun, at + 8)[0]
    open(f"function-{at}", "wb").write(bytes([0, 1, 1, 0, 2, 1] * 4) + covfun[at + 28:end])
    at = end + -end % 8
END
rm program covfun
