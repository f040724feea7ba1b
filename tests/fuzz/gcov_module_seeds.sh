#!/usr/bin/env bash
# Modules of each kind, linked without libgcov so that they are mostly metadata, and then a note.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/gcov/shapes.c")
cd "$1"

seed() {
	local name=$1
	shift
	"$@" -fPIC -c "$source" -o "$name.o"
	ld.lld-19 -shared -N -s --defsym=__gcov_merge_{add,topn,ior,time_profile}=main "$name.o" \
		-o "$name"
	rm "$name.o"
	printf '\1\0\0\0\0\0\0\0\1\0\0\0\40\0\0\0GCOV_PREFIX=%%q{A}\0%%q{A}=/%%p/abc\0' >> "$name"
	head -c 80 /dev/zero >> "$name"
}

seed old gcc-11 -fprofile-arcs
seed values gcc-12 -O1 -fprofile-generate
seed narrow gcc-12 -O1 -fprofile-generate -m32

# Whole files too, for the code that reads libgcov.
uses=$(dirname "$source")/../stock/uses.c
gcc-12 -O2 --coverage "$uses" -s -shared -fPIC -o wrappers
gcc-12 -O2 --coverage "$uses" -s -m32 -no-pie -o fixed
aarch64-linux-gnu-gcc -O2 --coverage "$uses" -Wl,-z,max-page-size=4096 -o arm64
llvm-objcopy-14 --strip-sections wrappers bare
rm -f ./*.gcno
