/*
 * Value profiles, which -fprofile-generate collects. A site is one place in the code, and its list
 * has the commonest values seen there: operands, or the identities of functions called.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "runtime/gcov/release.h"

struct gcov_values {
	uint64_t total; /* of all values, listed or not */
	bool dropped;	/* some values did not fit; a file says so with a negative total */
	uint32_t count;
	struct gcov_value {
		uint64_t value;
		uint64_t times;
	} items[GCOV_MAX_VALUES];
};

/* Reads one site in the form that a .gcda file has. */
void gcov_values_read(struct gcov_values *values, struct cursor *cursor);
void gcov_values_write(const struct gcov_values *values, struct buffer *out);

void gcov_values_add(struct gcov_values *values, const struct gcov_values *other);
void gcov_values_subtract(struct gcov_values *values, const struct gcov_values *other);

/* A site's total, from the word that holds it in memory or in a file. */
static inline uint64_t gcov_values_total(uint64_t word)
{
	return (int64_t)word < 0 ? -word : word;
}
