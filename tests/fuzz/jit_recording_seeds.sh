#!/usr/bin/env bash
# Recordings from the real perf, each followed by the jitdump and the perf map that it needs.
set -euo pipefail
programs=$(realpath "$(dirname "$0")/../programs/jit")
cd "$1"

# sample PERF-OPTION... COMMAND... leaves work/perf.data.
sample() {
	mkdir work
	(cd work && perf record -q -k mono -e cpu-clock -B -N --no-bpf-event --all-user -F 200 \
		-o perf.data "$@")
	# The features after the records are most of the file, and only their table is parsed.
	read -r offset size < <(od -A n -t u8 -j 40 -N 16 work/perf.data)
	truncate -s $((offset + size + 512)) work/perf.data
}

# record NAME SCENE [PERF-OPTION...]
record() {
	sample "${@:3}" /usr/bin/python3 -S "$programs/foreign.py" "$2" 1 10
	read -r pid _ < work/truth
	touch "/tmp/perf-$pid.map"
	{ cat work/perf.data "work/jit-$pid.dump" && echo && cat "/tmp/perf-$pid.map"; } > "$1"
	rm -r work "/tmp/perf-$pid.map"
}

# The JIT in these generates x86-64 code.
[[ $(uname -m) == x86_64 ]] || exit 0
record flat churn
record stacks mixed -g --data -e task-clock
record copies mixed --call-graph dwarf,64

# The library's jitdump has unwind tables and inlined calls.
gcc -D_GNU_SOURCE -I"$PROFKEEP_BUILD/include" -I"$programs/../../.." "$programs/workloads.c" \
	"$programs/../../../examples/jit/compiler.c" "$PROFKEEP_BUILD/lib/libprofkeep-jit.a" \
	"$PROFKEEP_BUILD/lib/libprofkeep.a" -o workloads
PROFKEEP_JIT=dump,plain PROFKEEP_JIT_DIR=. sample ../workloads inlined
cat work/perf.data work/*/jit-*.dump > inlined
rm -r work workloads
