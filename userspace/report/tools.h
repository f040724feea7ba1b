/* Finds the llvm-profdata, llvm-cov or gcov that can read a module's files. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* What is known of the compiler of a module. */
struct compiler {
	bool is_gcc;
	bool is_rustc;
	unsigned major;	      /* of gcc or clang; 0 when unknown */
	unsigned raw_version; /* LLVM's */
};

struct tool {
	struct compiler compiler;
	char *reader;	/* gcov or llvm-cov */
	char *profdata; /* LLVM's */
	struct tool *next;
};

/* Those found so far. Start it zeroed. */
struct tools {
	struct tool *found;
};

void tools_deinit(struct tools *tools);
/* *out lives as long as `tools`. -ENOENT, with the package to install, when there is none. */
int tools_find(struct tools *tools, struct compiler compiler, const struct tool **out,
	       struct error *error);
