/*
 * The spots that share one scope, in one module.
 *
 * Most lines have no counter of their own, so whether a label ran one is known only by evaluating
 * the functions that decide it. A probe does that for thousands of labels, and remembers its
 * answers, since many labels go through a function in the same way.
 */
#pragma once

#include "who/line_reader.h"

/* A label's counts in the functions of one probe. */
struct probe_share {
	struct counts counts;	       /* by function, with the adjustments after the counters */
	struct function_set functions; /* those that have any of them */
};

struct probe {
	struct question_file *file;
	struct line_range scope;
	bool is_function;
	struct function_set functions; /* those with code in `scope` */
	struct stretch *stretches;     /* of those functions there */
	size_t stretch_count, stretch_capacity;

	/* Set by probe_prepare(): the lines to look for, each with the spot that wants it. */
	struct wanted_lines {
		struct line_range lines;
		struct spot *spot;
		uint64_t surplus; /* see probe_add_surplus(); it wraps */
	} * wanted;
	size_t wanted_count, wanted_capacity;
	bool wants_all; /* any count in `functions` will do */

	/* Instances and inlined copies that the compiler has folded the wanted lines out of. */
	struct function_set folded;

	struct probe_share share; /* of the label at hand */
	struct remembered_answer *answers;
};

void probe_deinit(struct probe *probe);

/* Takes a stretch of the probe's file, if it lies in the scope. 0 or -ENOMEM. */
int probe_add_stretch(struct probe *probe, const struct stretch *stretch);
/* Chooses the lines of each spot, and sets its `has_code`. */
int probe_prepare(struct probe *probe, struct line_reader *reader, struct error *error);

/* Adds counts of one function to the share, in the order of their indexes. 0 or -ENOMEM. */
int probe_add_share(struct probe *probe, size_t function, struct count_range counts);
void probe_clear_share(struct probe *probe);
/*
 * 1 when the share's label reached a spot, 0 when it did not, or a negative errno. `is_rough` says
 * that its derived counts may be wrong.
 */
int probe_test(struct probe *probe, struct line_reader *reader, bool is_rough, struct error *error);

/* Adds to each `surplus` the counts that the last reading has for its lines, times `sign`. */
void probe_add_surplus(struct probe *probe, const struct line_reader *reader, int sign);
