#!/usr/bin/env bash
# What a run stores for a program of one object, in both lengths of record.
set -euo pipefail
sources=$(realpath "$(dirname "$0")/../programs/gcov")
profkeep=$PROFKEEP_BUILD/profkeep
read -ra flags <<< "$("$profkeep" flags --gcc)"
cd "$1"

with_lengths() {
	for file; do
		length=$(stat -c %s "$file")
		printf -v head '\\x%02x\\x%02x\\0\\0' $((length % 256)) $((length / 256))
		printf %b "$head" | cat - "$file"
	done
}

make_seeds() {
	name=$1
	shift
	mkdir work
	"$@" "${flags[@]}" -o work/program
	"$profkeep" run --quiet --no-bpf -o work/out -- work/program
	with_lengths work/out/gcda/*/0.counts work/out/gcda/*.notes > "$name"
	with_lengths work/out/gcda/*/layout | cat "$name" - > "$name-layout"
	rm -r work
}

make_seeds values "$OLD_GCC" -O1 -fprofile-generate -ftest-coverage "$sources/shapes.c"
make_seeds tricky "$GXX" --coverage -include "$sources/tricky_part.cc" "$sources/tricky_main.cc"
read -ra flags <<< "$("$profkeep" flags --clang-gcov)"
make_seeds old-clang "clang-$OLD_LLVM" --coverage "$sources/shapes.c"
make_seeds new-clang "clang-$NEW_LLVM" --coverage "$sources/shapes.c"
rm -f ./*.gc{no,da}
