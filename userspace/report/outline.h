/*
 * The process tree as rows to show, with repeats folded.
 *
 * A row is siblings that ended alike; its children are all of theirs. At first only identical
 * commands share a row. While that gives too many rows, those of one program do, and then those of
 * many.
 */
#pragma once

#include "report/processes.h"

#define ROW_MAX_HOT 3
#define ROW_MAX_EVENTS 16

struct row {
	const struct process_record **members; /* the first to start is first */
	size_t count;
	size_t depth;
	bool is_last;	/* of its siblings */
	bool is_pooled; /* it holds descendants of any depth, and has no children */
};

struct outline {
	const struct process_record **order;
	struct row *rows; /* each before its children */
	size_t count;
	size_t capacity;
};

/* What a row's processes add up to. Its names are borrowed, but for `command` and `label`. */
struct row_totals {
	char *command; /* a description, where they differ */
	char *label;
	uint64_t longest_ns, cpu_ns, peak_bytes;
	struct figure hot[ROW_MAX_HOT], events[ROW_MAX_EVENTS];
	size_t hot_count, event_count;
};

/* With `fold` false, each process has a row. 0 or -ENOMEM. */
int outline_init(struct outline *outline, const struct processes *processes, bool fold);
void outline_deinit(struct outline *outline);

/* 0 or -ENOMEM. */
int row_totals_init(struct row_totals *totals, const struct row *row);
void row_totals_deinit(struct row_totals *totals);
