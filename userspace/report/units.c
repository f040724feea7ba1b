#include "report/units.h"

#include <stdio.h>

struct unit {
	const char *name;
	double next; /* how many make the next unit */
};

static struct quantity scale(double value, const struct unit *unit)
{
	struct quantity quantity = {"-"};

	if (!value)
		return quantity;
	for (; unit->next && value >= 999.5; unit++)
		value /= unit->next;
	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", value < 9.95 ? 1 : 0, value,
		 unit->name);
	return quantity;
}

struct quantity units_duration(uint64_t ns)
{
	static const struct unit units[] = {{"ms", 1000}, {"s", 60}, {"min", 60}, {"h", 0}};

	return scale(ns / 1e6, units);
}

struct quantity units_size(uint64_t bytes)
{
	static const struct unit units[] = {{"KiB", 1024}, {"MiB", 1024}, {"GiB", 0}};

	return scale(bytes / 1024.0, units);
}
