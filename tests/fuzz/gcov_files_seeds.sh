#!/usr/bin/env bash
# What libgcov and the compiler write, in both lengths of record.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/gcov/shapes.c")
cd "$1"

for compiler in "$OLD_GCC" "$GCC"; do
	"$compiler" -O1 -fprofile-generate -ftest-coverage "$source" -o shapes
	./shapes
	length=$(stat -c %s shapes.gcda)
	printf -v head '\\x%02x\\x%02x\\0\\0' $((length % 256)) $((length / 256))
	printf %b "$head" | cat - shapes.gcda shapes.gcno > "$compiler-notes"
	printf %b "$head" | cat - shapes.gcda shapes.gcda > "$compiler-twice"
	rm shapes*
done
