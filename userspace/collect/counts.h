/* Arithmetic on sparse counts, which list the counters that were raised, by rising index. */
#pragma once

#include "toolchain/toolchain.h"

void counts_deinit(struct counts *counts);
/* Adds `more` to `total`. Returns 0, or -ENOMEM with `total` unchanged. */
int counts_add(struct counts *total, const struct counts *more);
/* For each counter, subtracts the smaller of its two values from both lists, and drops zeros. */
void counts_cancel(struct counts *a, struct counts *b);
