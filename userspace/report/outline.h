/*
 * The process tree as rows to show. A run can have many thousands of processes, so similar
 * processes are folded into one row.
 *
 * A row holds sibling processes that ended in the same way. The rows below it are made from the
 * children of all those processes together. At first, siblings share a row only if their commands,
 * labels and places of death are identical. If that gives too many rows, the outline is built again
 * with more folding: different commands of one program share a row, and at last different programs
 * do.
 */
#pragma once

#include "report/processes.h"

#define ROW_MAX_HOT 3
#define ROW_MAX_EVENTS 16
#define ROW_MAX_PLACES 3

struct row {
	const struct process_record **members; /* in order of starting */
	size_t count;
	size_t depth;
	bool is_last; /* no sibling row follows */
	/* The depth limit is reached: the row mixes all deeper processes, and has no child rows. */
	bool is_pooled;
};

struct outline {
	/* Every process once. The `members` of each row are a slice of this array. */
	const struct process_record **order;
	struct row *rows; /* each before its children */
	size_t count;
	size_t capacity;
};

/* What a row's processes add up to. It owns `command` and `label`, and borrows the other names. */
struct row_totals {
	char *command; /* the command, or a summary when the processes' commands differ */
	char *label;
	uint64_t longest_ns, cpu_ns, peak_bytes;
	struct figure hot[ROW_MAX_HOT], events[ROW_MAX_EVENTS];
	size_t hot_count, event_count;
	/* The commonest places at which they were killed. `place_count` has the rest too. */
	struct figure places[ROW_MAX_PLACES];
	size_t place_count;
};

/* With `fold` false, each process has a row. 0 or -ENOMEM. */
int outline_init(struct outline *outline, const struct processes *processes, bool fold);
void outline_deinit(struct outline *outline);

/* 0 or -ENOMEM. */
int row_totals_init(struct row_totals *totals, const struct row *row);
void row_totals_deinit(struct row_totals *totals);
