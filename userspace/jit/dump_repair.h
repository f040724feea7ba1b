/* Repairs, in place, what well-known writers get wrong in a jitdump's lines. */
#pragma once

#include "base/cursor.h"

/* `records` starts after the header, over memory that can be written. */
void dump_repair_lines(struct cursor records);
