/* Reading a process's command and variables from /proc, when BPF did not see its exec. */
#pragma once

#include "collect/tree.h"

/* Keeps only the `variables` named, a list that ends with NULL. */
void description_read(struct tree *tree, struct process *process, const char *const *variables);
