#!/usr/bin/env bash
# The files of real runs: one for each raw version that is installed, and one with value profiles.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/llvm/features.c")
profkeep=$PROFKEEP_BUILD/profkeep
read -ra link < <("$profkeep" flags)
cd "$1"

seed() {
	local name=$1
	shift
	"$@" "$source" -o plain
	"$@" "$source" "${link[@]}" -o linked
	LLVM_PROFILE_FILE=stock ./plain > /dev/null
	"$profkeep" run -o out -- ./linked > /dev/null 2>&1
	python3 - out/*.lines out/*.profraw stock > "$name" <<'END'
import struct, sys
files = [open(name, "rb").read() for name in sys.argv[1:]]
sys.stdout.buffer.write(struct.pack("<HH", len(files[0]), len(files[1])) + b"".join(files))
END
	rm -r plain linked stock out
}

coverage=(-fprofile-instr-generate -fcoverage-mapping "-Wl,--build-id=0x0123456789abcdef")
seed old "clang-$OLD_LLVM" "${coverage[@]}"
seed mcdc "clang-$LLVM" "${coverage[@]}" -fcoverage-mcdc
seed values "clang-$NEW_LLVM" -O1 -fprofile-generate
