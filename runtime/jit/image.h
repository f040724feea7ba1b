/* The ELF file from which gdb learns of some functions: symbols, lines and frames, but no code. */
#pragma once

#include <elf.h>

#include "function.h"

#if defined(__x86_64__)
#define JIT_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define JIT_MACHINE EM_AARCH64
#else
#error "the JIT library knows x86-64 and arm64"
#endif

/* Writes the file. Every function must have `details`. */
void jit_image_put(struct jit_writer *out, struct jit_function *const *functions, size_t count);
