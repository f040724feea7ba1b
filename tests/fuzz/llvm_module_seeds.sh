#!/usr/bin/env bash
# Modules of each kind, linked without the stock runtime so that they are mostly metadata.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/llvm/features.c")
cd "$1"

seed() {
	local name=$1 compiler=$2 link=$3
	shift 3
	"$compiler" "$@" -fPIC -c "$source" -o "$name.o"
	"ld.lld-$LLVM" -shared -N --build-id "$link" "$name.o" -o "$name"
	rm "$name.o"
}

coverage=(-fprofile-instr-generate -fcoverage-mapping)
seed old "clang-$OLD_LLVM" -s "${coverage[@]}"
seed mcdc "clang-$LLVM" -s "${coverage[@]}" -fcoverage-mcdc
seed bytes "clang-$LLVM" -x "${coverage[@]}" -mllvm -enable-single-byte-coverage
seed values "clang-$NEW_LLVM" -x -O1 -fprofile-generate -fprofile-continuous
seed narrow "clang-$OLD_LLVM" -s -O1 -fprofile-generate -m32

# Whole programs too, for the code that reads the stock runtime.
uses=$(dirname "$source")/../stock/uses.c
"clang-$LLVM" -O2 "${coverage[@]}" -DBY_CALL "$uses" -s -o resets
"clang-$OLD_LLVM" -O2 -fprofile-generate=own "$uses" -no-pie -Wl,--gc-sections -o fixed
"llvm-objcopy-$OLD_LLVM" --strip-sections resets bare
