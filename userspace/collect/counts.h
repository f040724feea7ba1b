/* Arithmetic on sparse counts. Each returns 0 or -ENOMEM. */
#pragma once

#include "toolchain/toolchain.h"

void counts_deinit(struct counts *counts);
int counts_add(struct counts *total, const struct counts *more);
/* Takes from each what both have, so that no counter is left in both. */
void counts_cancel(struct counts *a, struct counts *b);
