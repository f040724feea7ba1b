#!/usr/bin/env bash
# What the runtimes and the compilers write: in both of GCC's lengths of record, and in both of
# clang's formats.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/gcov/shapes.c")
cd "$1"

for compiler in "$OLD_GCC" "$GCC" "clang-$OLD_LLVM" "clang-$NEW_LLVM"; do
	mode=-fprofile-generate
	[[ $compiler != clang* ]] || mode=-fprofile-arcs
	"$compiler" -O1 "$mode" -ftest-coverage -c "$source" -o shapes.o
	"$compiler" "$mode" shapes.o -o shapes
	./shapes
	length=$(stat -c %s shapes.gcda)
	printf -v head '\\x%02x\\x%02x\\0\\0' $((length % 256)) $((length / 256))
	printf %b "$head" | cat - shapes.gcda shapes.gcno > "$compiler-notes"
	printf %b "$head" | cat - shapes.gcda shapes.gcda > "$compiler-twice"
	rm shapes*
done
