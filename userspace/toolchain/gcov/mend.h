/*
 * Mending: changing the arc counters of a .gcda image so that gcov reads it tolerably.
 *
 * A .gcda has no room for stops (see stops.h), so gcov derives false counts in a function that has
 * some. Setting a negative count to 0 would not help, since gcov derives it again from the
 * counters. The counters must describe whole calls. So mending starts from the true counts, and
 * gives each flow that stopped the cheapest way to the exit: onwards over arcs that other flows
 * took, or by taking the flow back to its latest call, whose fake arc can absorb it.
 *
 * A function is mended only if gcov would show a negative count in it, or a line that ran as not
 * run. Mending never picks an outcome of a branch that was neither taken nor shown so before. It
 * shows a line that never ran only to save one that did, and only if the line is due: it lies in
 * the straight run of code from the stop to the next fake arc. Where that leaves no way onwards,
 * the lines since the latest call stay lost to gcov.
 *
 * A function without adjustments is left alone, unless a count is so far below 0 that only a race
 * explains it. A race only drops increments, so mending then raises arcs that gcov shows as run.
 */
#pragma once

#include "base/json.h"
#include "toolchain/gcov/module.h"

struct gcov_mending {
	struct gcov_module *module;
	size_t object;
	const struct counts *adjustments; /* of the module; or NULL */
	/*
	 * The image may lack the counts of some processes that the adjustments are for. A function
	 * is then mended only if it has a negative count, and its adjustments leave none.
	 */
	bool is_partial;
	bool is_trial; /* change nothing, and only look for a race */

	/* Results. Each list may be NULL. */
	json_object *names;	    /* gets the names of the functions that were changed */
	struct counts *added;	    /* gets what was added to each of the module's counters */
	const char *raced_function; /* the name of a function whose counts show a race; or NULL */
};

/*
 * Mends a sound image of the object in place. Returns how many functions were changed, or a
 * negative errno. An object without notes is left alone, and so is a function that does not fit its
 * notes.
 */
int gcov_mend(struct gcov_mending *mending, struct buffer *image, struct error *error);
