/* The code of one source line: tells from a module's counts alone whether it ran. */
#pragma once

#include "toolchain/toolchain.h"

struct llvm_line;

/* `file` is a source's path or a tail of it. *out is NULL when the module has no code there. */
int llvm_line_create(struct module *module, const char *file, uint32_t number,
		     struct llvm_line **out, struct error *error);
void llvm_line_destroy(struct llvm_line *line);
bool llvm_line_ran(const struct llvm_line *line, const struct counts *counts);
