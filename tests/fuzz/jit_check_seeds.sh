#!/usr/bin/env bash
# A dump with every kind of record, and a map, from the library's own test program.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
cd "$1"

gcc -D_GNU_SOURCE -I"$PROFKEEP_BUILD/include" "$root/tests/programs/jit/library.c" \
	"$PROFKEEP_BUILD/lib/libprofkeep-jit.a" -o library
PROFKEEP_JIT=plain PROFKEEP_JIT_DIR=. ./library family fork | cut -d ' ' -f 2 | xargs mv -t .
mv profkeep-jit-*/* .
rm -r library profkeep-jit-*
