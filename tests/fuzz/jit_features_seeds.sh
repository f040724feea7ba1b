#!/usr/bin/env bash
# Recordings from the real perf, each followed by a few of the kernel's symbols.
set -euo pipefail
cd "$1"

for option in --buildid-mmap --buildid-all; do
	perf record -q -k mono -e cpu-clock -N --no-bpf-event "$option" -o "seed$option" true
	{
		printf '\0'
		grep -m 3 -E ' _s?text$| schedule$' /proc/kallsyms
		printf 'ffffffffc0000000 t probe\t[module]\n'
	} >> "seed$option"
done
