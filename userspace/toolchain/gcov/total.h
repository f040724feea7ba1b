/* A sum of samples over a whole module, from which each object's .gcda image is made. */
#pragma once

#include "toolchain/gcov/module.h"
#include "toolchain/gcov/values.h"

#define GCOV_ALL_OBJECTS (-1)

/* What a sample did to the counters. It is worked out once, and added to several totals. */
struct gcov_changes {
	struct gcov_change {
		uint64_t value; /* for a site, what its total gained */
		uint32_t counter;
		uint8_t kind;
		uint8_t rule;
	} * items; /* by rising counter */
	size_t count, capacity;
	uint64_t highest_arc;
};

/* Replaces the content of `changes`. `before` may be NULL. 0 or -ENOMEM. */
int gcov_changes_find(struct gcov_changes *changes, const struct gcov_module *module,
		      const struct snapshot *now, const struct snapshot *before);

/* All zeros is an empty total, which takes no memory. */
struct gcov_total {
	/* By counter. A site has its total, then 1 + its index in `lists` or 0. */
	uint64_t *counters;
	struct gcov_values *lists; /* whose own totals are not kept up */
	size_t list_count, list_capacity;
	struct gcov_runs {
		uint32_t count, sum_max;
	} * runs; /* of each object, and then of all of them at once */
};

void gcov_total_deinit(struct gcov_total *total);

/* These return 0 or -ENOMEM. The other additions need gcov_total_prepare() to have succeeded. */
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
