/*
 * Explains two kinds of file that cannot be collected: a file without section headers, which would
 * otherwise seem uninstrumented, and a file that mixes LLVM versions, which would seem damaged.
 */
#pragma once

#include "toolchain/elf_file.h"
#include "toolchain/llvm/records.h"

/*
 * For a file without section headers: 0 when it is not instrumented, and -ENOTSUP when it contains
 * LLVM's profile runtime. The coverage mapping was removed along with the headers, so the file's
 * counts could be neither mended nor reported.
 */
int llvm_diagnosis_check_headerless(const struct elf_file *file, struct error *error);

/*
 * Call this when reading a module has failed with `code`. If the reason is that compilers of
 * different raw versions built the module, it says so in `error` and returns -ENOTSUP. Otherwise it
 * returns `code`.
 */
int llvm_diagnosis_explain(const struct elf_file *file, const struct llvm_records *records,
			   struct llvm_span counters, int code, struct error *error);

/* Refuses MC/DC code of LLVM 18 beside that of 19 to 22, whose records have the same size. */
int llvm_diagnosis_check_bitmaps(const struct elf_file *file, const struct llvm_records *records,
				 struct error *error);
