/* A sum of samples over a whole module, from which each object's .gcda image is made. */
#pragma once

#include "toolchain/gcov/module.h"
#include "toolchain/gcov/values.h"

#define GCOV_ALL_OBJECTS (-1)

/* What a sample did to the counters. It is worked out once, and added to several totals. */
struct gcov_changes {
	struct gcov_change {
		uint64_t value; /* the gain; for a value site, that of its total */
		uint32_t counter;
		uint8_t kind;
		uint8_t rule;
	} * items; /* by rising counter */
	size_t count, capacity;
	uint64_t highest_arc;
};

/*
 * Replaces the content of `changes`. `before` may be NULL. So may `part`, which otherwise has all
 * of the words. 0 or -ENOMEM.
 */
int gcov_changes_find(struct gcov_changes *changes, const struct gcov_module *module,
		      const struct part *part, const struct snapshot *now,
		      const struct snapshot *before);

/* All zeros is an empty total, which takes no memory. */
struct gcov_total {
	/*
	 * Indexed by counter. For a value site (see values.h), the first counter is its total, and
	 * the second is 1 + its index in `lists`, or 0 if it has no list.
	 */
	uint64_t *counters;
	struct gcov_values *lists; /* their `total` fields are not valid; see `counters` */
	size_t list_count, list_capacity;
	struct gcov_runs {
		uint32_t count, sum_max;
	} * runs; /* one for each object, and a last entry for runs that apply to all objects */
};

void gcov_total_deinit(struct gcov_total *total);

/*
 * Functions that return an int return 0 or a negative errno. Call gcov_total_prepare() before
 * adding anything to a total; calling it again does no harm.
 */
int gcov_total_prepare(struct gcov_total *total, const struct gcov_module *module);
int gcov_total_copy(struct gcov_total *copy, const struct gcov_total *total,
		    const struct gcov_module *module);
void gcov_total_add(struct gcov_total *total, const struct gcov_changes *changes);
void gcov_total_add_run(struct gcov_total *total, const struct gcov_module *module, int object,
			uint64_t highest_arc);
/* Adds to the site that starts at `counter`. */
int gcov_total_add_list(struct gcov_total *total, uint32_t counter,
			const struct gcov_values *values);
/* Adds an image that gcov_total_encode() made. */
int gcov_total_add_image(struct gcov_total *total, const struct gcov_module *module, size_t object,
			 const struct buffer *image, const char *name, struct error *error);

/* Replaces the content of `image`. */
int gcov_total_encode(const struct gcov_total *total, const struct gcov_module *module,
		      size_t object, struct buffer *image);
/* Whether there is neither a run nor a count for this object. */
bool gcov_total_lacks(const struct gcov_total *total, const struct gcov_module *module,
		      size_t object);
