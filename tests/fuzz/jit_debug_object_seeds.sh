#!/usr/bin/env bash
# Objects with load addresses, lines and frames, as a JIT gives them to gdb; and a file with the hook.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
programs=$root/tests/programs/jit
cd "$1"

gcc -O1 -gdwarf-5 -c "$programs/hosted.c" -o gcc.o
"clang-$OLD_LLVM" -O1 -gdwarf-4 -mcmodel=large -c "$programs/hosted.c" -o clang.o
"clang-$OLD_LLVM" -O1 -g -funwind-tables --target=aarch64-linux-gnu -c "$programs/leaf.c" -o arm64.o
objcopy --change-section-vma .text=0x50000 gcc.o
objcopy --change-section-vma .text=0x7f0000050000 clang.o
aarch64-linux-gnu-objcopy --change-section-vma .text=0x50000 arm64.o

echo 'int __jit_debug_descriptor; void __jit_debug_register_code(void) {}' |
	gcc -O1 -g -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro -x c - -o linked
