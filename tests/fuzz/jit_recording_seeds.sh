#!/usr/bin/env bash
# Recordings from the real perf, each followed by a jitdump that it has a marker for.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
cd "$1"

mkdir work
gcc -D_GNU_SOURCE -I"$PROFKEEP_BUILD/include" "$root/tests/programs/jit/library.c" \
	"$PROFKEEP_BUILD/lib/libprofkeep-jit.a" -o work/library

# record NAME [PERF-OPTION...]
record() {
	PROFKEEP_JIT=plain PROFKEEP_JIT_DIR=work perf record -q -k mono -e cpu-clock -B -N \
		--no-bpf-event --all-user -F 500 -o work/perf.data "${@:2}" work/library family fork |
		cut -d ' ' -f 2 | xargs mv -t work
	# The features after the records are most of the file, and only their table is parsed.
	read -r offset size < <(od -A n -t u8 -j 40 -N 16 work/perf.data)
	truncate -s $((offset + size + 512)) work/perf.data
	for dump in work/profkeep-jit-*/*.dump; do
		cat work/perf.data "$dump" > "$1-$(basename "$dump" .dump)"
	done
	rm -r work/profkeep-jit-* work/perf.data
}

record flat
record stacks -g --data
record copies --call-graph dwarf,64 -e task-clock
rm -r work
