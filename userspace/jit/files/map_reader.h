/*
 * Reads a perf map from any writer. Each line has an address in hexadecimal, one separator byte, a
 * size in hexadecimal, one separator byte, and a name.
 */
#pragma once

#include "base/cursor.h"

struct map_entry {
	uint64_t address;
	uint64_t size;
	const char *name; /* has no NUL after it */
	size_t name_length;
};

/* Steps over a line, and returns it without its newline. */
struct cursor map_next_line(struct cursor *file);
/* False if the line does not have the three parts. */
bool map_parse_line(struct cursor line, struct map_entry *entry);
