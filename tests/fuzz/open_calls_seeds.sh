#!/usr/bin/env bash
# Modules of each toolchain and machine with debug information, linked without any library.
set -euo pipefail
programs=$(realpath "$(dirname "$0")/../programs")
seeds=$1
# The .gcno files must stay where they were written, and are no seeds.
mkdir -p "$seeds.objects"
cd "$seeds.objects"

link() {
	"ld.lld-$LLVM" -shared -z max-page-size=16 -Bsymbolic --eh-frame-hdr \
		--defsym=__gcov_merge_add=run_small "$1.o" -o "$seeds/$1"
}

seed() {
	local name=$1
	shift
	"$@" -fPIC -c "$programs/graph/small.cc" -o "$name.o"
	link "$name"
}

coverage=(-fprofile-instr-generate -fcoverage-mapping)
seed plain "clang-$LLVM" -O0 -g "${coverage[@]}"
seed optimised "clang-$NEW_LLVM" -O2 -g "${coverage[@]}"
seed narrow "clang-$OLD_LLVM" -O2 -gdwarf-4 -m32 "${coverage[@]}"
seed arm64 "clang-$LLVM" -O2 -g --target=aarch64-linux-gnu "${coverage[@]}"
seed clang-gcov "clang-$LLVM" -O1 -g --coverage
seed gcc "$GCC" -O0 -g -gz --coverage
seed gcc-optimised "$GCC" -O2 -g --coverage -mforce-drap -mpreferred-stack-boundary=5
seed debug-frame "clang-$LLVM" -O1 -g "${coverage[@]}" -fno-exceptions \
	-fno-asynchronous-unwind-tables -fno-unwind-tables
for level in 0 2; do
	rustc --crate-type=lib --emit=obj="rust-$level.o" -g -Cinstrument-coverage -Copt-level=$level \
		-Cdebug-assertions=off "$programs/graph/small.rs"
	link "rust-$level"
done
