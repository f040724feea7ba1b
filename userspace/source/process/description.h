/* A process's command and variables, from /proc, for one whose exec BPF did not see. */
#pragma once

#include "collect/tree.h"

/* Keeps only the `variables` named, a list that ends with NULL. */
void description_read(struct tree *tree, struct process *process, const char *const *variables);
