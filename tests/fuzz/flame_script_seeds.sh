#!/usr/bin/env bash
# Samples with a stack, with an empty one, and without, in the form of `perf script`.
set -euo pipefail
cd "$1"

{
	printf 'a thread  1234.000000001:     500250 cpu-clock: \n'
	printf '\t%16s %s\n' ffffffff81000010 'schedule+0x10 ([kernel.kallsyms])' \
		1a2b 'JS:*f (x)+0x2b (/tmp/jitted-7-1.so)' 7f00 '[unknown] (/tmp/perf-7.map)' \
		40 '[unknown] (/usr/bin/node)' 0 '[unknown] ([unknown])'
	printf '\nother  1234.000000002:     500250 cpu-clock: \n\n'
} > stacks
printf '%16s  1234.000000003: %10s page-faults:  %16s main+0x1 (/bin/sh)\n' sh 7 401001 > flat
