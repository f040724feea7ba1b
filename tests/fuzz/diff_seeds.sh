#!/usr/bin/env bash
# Diffs of a source in each language, alone and as a series, and one from git with a rename.
set -euo pipefail
programs=$(dirname "$0")/../programs
for source in "$programs"/changes/src/shop.c "$programs"/report/stack.cc "$programs"/panics/main.rs; do
	name=${source##*/}
	compare=(diff -U99 --label "a/$name" --label "b/$name")
	sed '0~4d' "$source" | { "${compare[@]}" "$source" - || true; } > "$1/$name"
	sed '0~4d' "$source" | { "${compare[@]}" - "$source" || true; } | cat "$1/$name" - > "$1/$name.series"
	sed 's/1/2/' "$source" | { "${compare[@]}" "$source" - || true; } > "$1/$name.numbers"
done
printf '%s\n' 'diff --git "a/\303\244" b/b c' 'rename from "\303\244"' 'rename to b c' \
	'diff --git a/x b/x' 'new file mode 100644' 'index 0000000..1111111' \
	'Binary files /dev/null and b/x differ' 'Only in new: y.c' > "$1/git"
