#!/usr/bin/env bash
# Each form of the code that describes the counters, and whole files for the code of the runtime.
set -euo pipefail
sources=$(realpath "$(dirname "$0")/../programs/gcov")
cd "$1"

# Without the runtime, but for the message by which it is known, a file is mostly that code.
echo 'const char message[] = "merge previous GCDA file:"; void stub(void) {}' > stub.c
for i in $(seq 64); do echo "void f$i(void) {}"; done > many.c
for level in 0 2; do
	for source in "$sources/shapes.c" many.c; do
		"clang-$NEW_LLVM" -O$level --coverage -fPIC -c "$source" -o object.o
		"clang-$NEW_LLVM" -fPIC -c stub.c
		"ld.lld-$LLVM" -shared -N -s -Bsymbolic object.o stub.o \
			--defsym=llvm_gc{ov_init,da_{start_file,emit_{function,arcs},summary_info,end_file}}=stub \
			-o "$(basename "$source" .c)-$level"
	done
done
"clang-$OLD_LLVM" -O2 --coverage "$sources/steps.c" -s -no-pie -Wl,--gc-sections -o fixed
"clang-$OLD_LLVM" -O2 --coverage "$sources/steps.c" -s -shared -fPIC -Wl,--gc-sections -o shared
rm -f ./*.gcno ./*.[co]
