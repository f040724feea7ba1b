/* What differs between the files of each compiler, and how each kind of counter is merged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/gcov/release.h"

/* How two counters of a kind become one. */
enum gcov_rule {
	GCOV_COUNT,  /* a sum that only grows */
	GCOV_SUM,    /* a sum of the program's own values, which may wrap */
	GCOV_BITS,   /* a union */
	GCOV_LEAST,  /* the least that is not 0 */
	GCOV_VALUES, /* value sites, each with a total and a list; see values.h */
};

/* The first record of a function, in .gcda and .gcno files alike. */
#define GCOV_TAG_FUNCTION 0x01000000U

struct gcov_format {
	uint32_t version; /* four characters, such as "B22*" for 12.2 */
	unsigned major, minor;
	unsigned kind_count;
	unsigned length_unit; /* the unit of a record's length, in bytes */
	bool has_checksum;    /* if so, the checksum and not the stamp tells builds apart */
	/* The version does not show this, so gcov_format_init() leaves it false. */
	bool is_clangs;
};

/* False when the word cannot be a version. */
bool gcov_format_init(struct gcov_format *format, uint32_t version);

enum gcov_rule gcov_rule_of(enum gcov_kind kind);

/* For GCOV_VALUES, this combines two totals. */
static inline uint64_t gcov_combine(enum gcov_rule rule, uint64_t a, uint64_t b)
{
	if (rule == GCOV_BITS)
		return a | b;
	if (rule == GCOV_LEAST)
		return !a || (b && b < a) ? b : a;
	return a + b;
}
