/* What the machine code before and after an open call says of one resident (see residents.h). */
#pragma once

#include "toolchain/gcov/landmarks.h"

/* A count in `raised` for a counter whose increase depends on data. */
#define GCOV_UNKNOWN_AMOUNT (-1)
#define GCOV_MAX_NEARBY 32

/* Different numbers, in no order. It drops those for which it has no room. */
struct gcov_small_set {
	uint64_t items[GCOV_MAX_NEARBY];
	size_t count;
};

void gcov_small_set_add(struct gcov_small_set *set, uint64_t item);
bool gcov_small_set_has(const struct gcov_small_set *set, uint64_t item);

/* The resident's counters along the site's path. Start it zeroed. */
struct gcov_trail {
	int64_t *raised;       /* by counter, from the entry to the site */
	uint32_t last_counter; /* the latest of those, or GCOV_NO_COUNTER */
	/* The plain ones (see enum gcov_trace) that can be the first such after the site. */
	struct gcov_small_set next_counters;
	/* Those that the site's machine block raises later, and earlier but since its last call. */
	struct gcov_small_set later_counters, recent_counters;
	bool is_before_vague; /* a vague one can come before those */
	struct gcov_landmarks landmarks;
	/* Other calls in the site's machine block, with no counter between them and the site. */
	bool has_call_before, has_call_after;
};

/* 0 or -ENOMEM. */
int gcov_trail_init(struct gcov_trail *trail, const struct call_site *site,
		    const struct gcov_resident *resident);
void gcov_trail_deinit(struct gcov_trail *trail);

/* How many inlined copies of a resident the path has been through, apart from the `open` ones. */
size_t gcov_trail_count_finished(const struct call_site *site,
				 const struct gcov_residents *residents,
				 const struct gcov_resident *resident,
				 const struct gcov_activation *open, size_t open_count);

/* The latest line of the activation's notes on the path, other than the one it is on; or NULL. */
const struct gcov_mention *gcov_trail_line_before(const struct call_site *site,
						  const struct gcov_residents *residents,
						  const struct gcov_activation *activation);

/*
 * How many of a block's lines the activation has begun, given that it stands in that block on
 * `activation->line`. That is not simply the line's position, since a statement that spans lines
 * comes back to its first.
 */
uint32_t gcov_trail_count_lines(const struct call_site *site,
				const struct gcov_residents *residents,
				const struct gcov_activation *activation, uint32_t block);
