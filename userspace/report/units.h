/* Quantities for people to read. Each result lasts to the end of the statement, if not stored. */
#pragma once

#include <stdint.h>

struct quantity {
	char text[24];
};

/* Both give "-" for 0, which stands for unknown. */
struct quantity units_duration(uint64_t ns);
struct quantity units_size(uint64_t bytes);
