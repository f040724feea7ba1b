/* Repairs, in place, what well-known writers get wrong in a jitdump's lines. */
#pragma once

#include "base/cursor.h"

/* `records` must start after the header, and its memory must be writable. */
void dump_repair_lines(struct cursor records);
