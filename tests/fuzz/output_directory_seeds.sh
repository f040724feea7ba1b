#!/usr/bin/env bash
# A real run, whose modules are made to list a file that the fuzzer's directory has.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/report/menu.c")
profkeep=$PROFKEEP_BUILD/profkeep
mkdir "$1/work"
cd "$1/work"

read -ra flags < <("$profkeep" flags)
"clang-$LLVM" -fprofile-instr-generate -fcoverage-mapping "$source" "${flags[@]}" -o menu
"$profkeep" run --no-bpf --label-env TEST -o out -- \
	sh -c 'TEST=hot ./menu hot; TEST=cold ./menu cold; ./menu hot; ./menu hot; false' 2>/dev/null ||
	test -s out/labels.bin
killed_at='"killed_at":{"file":"/source.c","line":3,"function":"main","module":"menu"}'
{
	sed 's/"[^"]*\.\(profraw\|lines\)"/"run.json"/' out/run.json
	printf '\0%s\n\0' "$(sed "1s|}\$|,$killed_at}|" out/processes.jsonl)"
	printf '%s\0%s\n\0' "$(cat out/sources.json)" "$(cat "$source")"
	cat out/labels.bin
} >../run
cd ..
rm -r work
