#!/usr/bin/env bash
# Modules of each kind, linked without libgcov so that they are mostly metadata, and then a note.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/gcov/shapes.c")
cd "$1"

seed() {
	local name=$1
	shift
	"$@" -fPIC -c "$source" -o "$name.o"
	"ld.lld-$LLVM" -shared -N -s --defsym=__gcov_merge_{add,topn,ior,time_profile}=main "$name.o" \
		-o "$name"
	rm "$name.o"
	printf '\1\0\0\0\0\0\0\0\1\0\0\0\40\0\0\0GCOV_PREFIX=%%q{A}\0%%q{A}=/%%p/abc\0' >> "$name"
	head -c 80 /dev/zero >> "$name"
}

seed old "$OLD_GCC" -fprofile-arcs
seed values "$GCC" -O1 -fprofile-generate
seed narrow "$GCC" -O1 -fprofile-generate -m32

# Whole files too, for the code that reads libgcov.
uses=$(dirname "$source")/../stock/uses.c
"$GCC" -O2 --coverage "$uses" -s -shared -fPIC -o wrappers
"$GCC" -O2 --coverage "$uses" -s -m32 -no-pie -o fixed
aarch64-linux-gnu-gcc -O2 --coverage "$uses" -Wl,-z,max-page-size=4096 -o arm64
"llvm-objcopy-$OLD_LLVM" --strip-sections wrappers bare
rm -f ./*.gcno
