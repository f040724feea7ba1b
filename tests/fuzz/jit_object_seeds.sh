#!/usr/bin/env bash
# An object with load addresses, a linked file, and an .eh_frame.
set -euo pipefail
programs=$(realpath "$(dirname "$0")/../programs/jit")
cd "$1"

gcc -O1 -fexceptions -c "$programs/hosted.c" -o object
objcopy --change-section-vma .text=0x50000 --dump-section .eh_frame=frames object
gcc -O1 -shared -nostdlib -s -Wl,-z,noseparate-code,-z,norelro "$programs/leaf.c" -o linked
