/*
 * Names the real cause for two kinds of file, which would otherwise seem uninstrumented or damaged.
 */
#pragma once

#include "toolchain/elf_file.h"
#include "toolchain/llvm/records.h"

/*
 * For a file without section headers: 0 when it is not instrumented, and -ENOTSUP when it has
 * LLVM's profile runtime. Its coverage mapping went with the headers, so its counts could not be
 * mended or read.
 */
int llvm_diagnosis_check_headerless(const struct elf_file *file, struct error *error);

/*
 * Reading a module has failed with `code`. If that is because compilers of different raw versions
 * built it, says so in `error` and returns -ENOTSUP. Otherwise returns `code`.
 */
int llvm_diagnosis_explain(const struct elf_file *file, const struct llvm_records *records,
			   struct llvm_span counters, int code, struct error *error);
