/* The structures that GCC emits for libgcov, as they are with 64-bit pointers. */
#pragma once

#include "gcov/release.h"

struct gcov_counters {
	uint32_t count;
	uint64_t *values;
};

struct gcov_fn_info {
	const struct gcov_info *key; /* the object that owns the function */
	uint32_t identity[3];
	struct gcov_counters counters[]; /* for each kind that has a merge function */
};

struct gcov_functions {
	uint32_t count;
	const struct gcov_fn_info *const *items;
};

/* One object, which is a compiled source file. `filename` is the path of its .gcda file. */
struct gcov_info {
	uint32_t version;
	struct gcov_info *next;
	uint32_t stamp, checksum;
	const char *filename;
	void *merge[]; /* for each kind of the release; a gcov_functions follows */
};

/* An entry in the list of a value-profile site. */
struct gcov_node {
	uint64_t value, count;
	struct gcov_node *next;
};

static inline const struct gcov_functions *gcov_functions_of(const struct gcov_info *info)
{
	return (const void *)&info->merge[gcov_release_kinds(info->version)];
}

/* The object's function number `i`. NULL when it is absent, or another object owns it. */
static inline const struct gcov_fn_info *gcov_function_at(const struct gcov_info *info, uint32_t i)
{
	const struct gcov_fn_info *function = gcov_functions_of(info)->items[i];

	return function && function->key == info ? function : NULL;
}

static inline bool gcov_has_sites(const struct gcov_info *info)
{
	return info->merge[GCOV_TOP_VALUES] || info->merge[GCOV_INDIRECT_CALLS];
}
