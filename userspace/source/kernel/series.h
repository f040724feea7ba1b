/*
 * Making ordinary snapshots out of the short records of a plain dump; see bpf/series.h. What such a
 * record leaves out is the same as in the first snapshot of its series, which is kept here.
 */
#pragma once

#include "source/kernel/capture.h"

struct series_table {
	struct series_state *by_space;
};

void series_table_deinit(struct series_table *table);

/* Call with each ordinary snapshot, which may start a series or end its space. 0 or -ENOMEM. */
int series_note_snapshot(struct series_table *table, const struct capture_set *set);
/*
 * Takes in a record. Returns 1 if that completes a snapshot, which goes into the empty `set`, all
 * but its `process`. Otherwise 0, -ENOMEM, or -ENOENT when the series' first snapshot is missing.
 */
int series_add(struct series_table *table, const struct series_record *record,
	       struct capture_set *set);
