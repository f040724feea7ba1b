#!/usr/bin/env bash
# A source with every form of marker.
set -euo pipefail
printf '{ // LCOV_EXCL_%s\n' LINE START FUNCTION STOP BR_{LINE,START,STOP,SOURCE} \
	'BR_WITHOUT_HIT: 1/1' EXCEPTION_BR_{LINE,START,STOP} > "$1/marked.c"
