#include "history.h"

#include <search.h>
#include <stdlib.h>

struct occupant {
	struct code_range range; /* first, for compare_ranges() */
	bool is_live;
	uint64_t seen_ns; /* when its load or its unloading was reported */
};

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	if (a->end <= b->start)
		return -1;
	return b->end <= a->start;
}

/* Any occupant that overlaps these addresses, or NULL. */
static struct occupant *find(const struct history *history, uint64_t start, uint64_t end)
{
	struct code_range key = {start, end, NULL};
	struct occupant **found = start < end ? tfind(&key, &history->root, compare_ranges) : NULL;

	return found ? *found : NULL;
}

/* Adds `occupant` with these addresses, if there are any. */
static void insert(struct history *history, struct occupant occupant, uint64_t start, uint64_t end)
{
	struct occupant *copy = start < end ? malloc(sizeof(*copy)) : NULL;

	if (!copy)
		return;
	*copy = occupant;
	copy->range.start = start;
	copy->range.end = end;
	if (!tsearch(copy, &history->root, compare_ranges))
		free(copy);
}

void history_deinit(struct history *history)
{
	tdestroy(history->root, free);
	history->root = NULL;
}

bool history_has(const struct history *history, struct code_range range)
{
	const struct occupant *occupant = find(history, range.start, range.end);

	if (!occupant || !occupant->is_live || occupant->range.method != range.method)
		return false;
	if (!range.method)
		return occupant->range.start >= range.start && occupant->range.end <= range.end;
	return occupant->range.start == range.start && occupant->range.end == range.end;
}

uint64_t history_add(struct history *history, struct code_range range, uint64_t now_ns)
{
	uint64_t since_ns = history->start_ns;

	for (struct occupant *found; (found = find(history, range.start, range.end));) {
		struct occupant old = *found;

		/*
		 * A method whose unloading has not been reported may have run until just now. The
		 * only stubs that get replaced are the compilers' buffers, which never run.
		 */
		if (old.is_live && old.range.method) {
			old.is_live = false;
			old.seen_ns = now_ns;
		}
		if (old.seen_ns >= since_ns)
			since_ns = old.seen_ns + 1;
		tdelete(found, &history->root, compare_ranges);
		free(found);
		insert(history, old, old.range.start, range.start);
		insert(history, old, range.end, old.range.end);
	}
	insert(history, (struct occupant){range, true, now_ns}, range.start, range.end);
	return since_ns;
}

void history_unload(struct history *history, uint64_t address, uint64_t now_ns)
{
	struct occupant *occupant = find(history, address, address + 1);

	if (occupant && occupant->range.method) {
		occupant->is_live = false;
		occupant->seen_ns = now_ns;
	}
}
