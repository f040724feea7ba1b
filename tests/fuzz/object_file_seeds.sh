#!/usr/bin/env bash
# An object of each toolchain, bitcode, and both kinds of archive. One member has a long name.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/never_run/unused.cc")
cd "$1"

mapping=(-fprofile-instr-generate -fcoverage-mapping)
"clang-$LLVM" "${mapping[@]}" -fcoverage-mcdc -c "$source" -o with-a-coverage-mapping.o
"clang-$LLVM" "${mapping[@]}" -flto -c "$source" -o bitcode.o
"$GCC" --coverage -c "$source" -o gcc.o
ar rc whole.a with-a-coverage-mapping.o gcc.o
ar rcT thin.a with-a-coverage-mapping.o
