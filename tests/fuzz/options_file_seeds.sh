#!/usr/bin/env bash
# A file with every kind of value.
set -euo pipefail
printf '%s\r\n' '# A comment' 'fail-under = 80% # more' 'exclude = "../a b"' 'include = src' \
	'path-map = old=new' '--json' 'strict = no' 'lcov = -' "html = 'pages'" 'root = .' \
	'object = build' 'label = one' >"$1/profkeep.conf"
