/* Turns the samples that `perf script` prints into stacks of labels, and counts them. */
#pragma once

#include <stdio.h>

#include "jit/flame/call_tree.h"
#include "jit/flame/code_files.h"

/* Reads `script` (script_reader.h) to its end. */
int stacks_count(FILE *script, struct code_files *files, struct call_tree *tree,
		 struct error *error);
