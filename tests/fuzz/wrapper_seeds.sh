#!/usr/bin/env bash
# A command line, a record of the build log, an object and an archive.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/cover/c/twice.c")
cd "$1"

printf '%s\0' -O2 -x c -c a.c -o a.o -Wl,-r,-lm --target=x86_64-linux-gnu -Xlinker b.a --output=c > line
printf '%s\0' Ko T1 P/p D/p F/p/a.o 'Va b' S/p/a.c I/p/b.o '' > log
"$GCC" --coverage -c "$source"
ar rcs twice.a twice.o
