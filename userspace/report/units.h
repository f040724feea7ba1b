/*
 * Durations and sizes for people to read. The text is returned in a struct, so `.text` of a call is
 * valid until the end of the statement.
 */
#pragma once

#include <stdint.h>

struct quantity {
	char text[24];
};

/* Both give "-" for 0, which stands for unknown. */
struct quantity units_duration(uint64_t ns);
struct quantity units_size(uint64_t bytes);
