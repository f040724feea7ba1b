#include "source/kernel/series.h"

#include <errno.h>

#include "base/array.h"
#include "source/kernel/dump_match.h"

/* The flags that BPF works out only for the first snapshot of a series. */
#define LASTING_FLAGS                                                                              \
	(SNAPSHOT_CHANGED_MOUNTS | SNAPSHOT_NEWER_AGENT | SNAPSHOT_HAS_SWAPPED |                   \
	 SNAPSHOT_HAS_DIRECTORY)

/* An address space's latest series. */
struct series_state {
	uint64_t space;
	/* From its first snapshot. */
	struct snapshot_record first;
	struct capture capture; /* without words */
	char *directory;
	/* The snapshot whose pieces are arriving. */
	uint64_t serial;
	struct snapshot words;
	bool has_holes;
	UT_hash_handle hh;
};

static void series_state_destroy(struct series_state *state)
{
	snapshot_deinit(&state->words);
	free(state->directory);
	free(state);
}

void series_table_deinit(struct series_table *table)
{
	HASH_DESTROY(table->by_space, series_state_destroy);
}

static struct series_state *find_state(const struct series_table *table, uint64_t space)
{
	struct series_state *state;

	HASH_FIND(hh, table->by_space, &space, sizeof(space), state);
	return state;
}

/* The capture that a series from this snapshot on would be of; or NULL. */
static const struct capture *holder_in(const struct capture_set *set)
{
	if (set->record.moment != MOMENT_DUMP_BEGIN || !set->stack)
		return NULL;
	for (const struct capture *capture = set->captures; capture < set->captures + set->count;
	     capture++)
		if (capture->parts && capture->placement->stock.dump_flags && !capture->is_shared)
			return capture;
	return NULL;
}

int series_note_snapshot(struct series_table *table, const struct capture_set *set)
{
	struct series_state *state = find_state(table, set->record.space);
	const struct capture *holder = holder_in(set);

	if (state && (holder || set->record.moment <= MOMENT_EXEC)) {
		HASH_DEL(table->by_space, state);
		series_state_destroy(state);
	}
	if (!holder)
		return 0;
	state = malloc(sizeof(*state));
	if (!state)
		return -ENOMEM;
	*state = (struct series_state){.space = set->record.space,
				       .first = set->record,
				       .capture = *holder,
				       .directory = set->directory ? strdup(set->directory) : NULL};
	state->capture.words = (struct snapshot){0};
	state->capture.bulk = (struct packed){0};
	state->capture.is_packed = false;
	state->capture.is_on_stack = dump_match_stack(holder, set->stack);
	if (state->directory || !set->directory) {
		HASH_ADD(hh, table->by_space, space, sizeof(state->space), state);
		if (!HASH_ADD_FAILED(state))
			return 0;
	}
	series_state_destroy(state);
	return -ENOMEM;
}

/* Keeps those of the record's words that an ordinary snapshot would have. */
static int add_words(struct series_state *state, const struct series_record *record)
{
	const struct placement *placement = state->capture.placement;
	struct snapshot *words = &state->words;
	uint64_t base = record->address - state->capture.bias;
	int r = 0;

	/* With a line to spare, appending need not grow the array. */
	if (record->size)
		r = ARRAY_RESERVE(words->words, words->capacity,
				  words->count + (record->size + LINE_BYTES) / 8);
	for (size_t i = 0; r == 0 && i < placement->section_count; i++) {
		const struct section *section = &placement->sections[i];
		uint64_t start = MAX(base, section->address);
		uint64_t end = MIN(base + record->size, section->address + section->size);

		if (start < end)
			r = snapshot_append_memory(words, start, &record->words[(start - base) / 8],
						   end - start, 0);
	}
	return r;
}

/* Adds the path and the directory, which only an opening needs. */
static int add_circumstances(const struct series_state *state, const struct series_record *record,
			     struct capture_set *set)
{
	set->path = strdup((const char *)record->words + record->size);
	if (state->directory)
		set->directory = strdup(state->directory);
	if (!set->path || (state->directory && !set->directory))
		return -ENOMEM;
	return 0;
}

static int make_set(struct series_state *state, const struct series_record *record,
		    struct capture_set *set)
{
	set->captures = malloc(sizeof(*set->captures));
	if (!set->captures)
		return -ENOMEM;
	set->count = set->capacity = 1;
	set->captures[0] = state->capture;
	set->captures[0].words = TAKE(state->words, (struct snapshot){0});
	set->captures[0].copied = record->copied;
	set->captures[0].dump_flags = record->dump_flags;
	set->captures[0].has_holes = state->has_holes;
	set->record = state->first;
	set->record.moment = record->moment;
	set->record.serial = record->serial;
	set->record.dump = record->dump;
	set->record.flags = record->flags | (state->first.flags & LASTING_FLAGS);
	if (record->moment == MOMENT_DUMP_BEGIN)
		return add_circumstances(state, record, set);
	set->record.flags |= SNAPSHOT_IN_DUMP;
	return 0;
}

int series_add(struct series_table *table, const struct series_record *record,
	       struct capture_set *set)
{
	struct series_state *state = find_state(table, record->space);

	if (!state || state->first.serial != record->series)
		return -ENOENT;
	if (state->serial != record->serial) {
		state->serial = record->serial;
		state->words.count = 0;
		state->has_holes = false;
	}

	int r = add_words(state, record);

	state->has_holes |= r < 0;
	if (r < 0 || !record->is_last)
		return r;
	r = make_set(state, record, set);
	return r < 0 ? r : 1;
}
