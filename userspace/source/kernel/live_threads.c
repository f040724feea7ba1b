#include "source/kernel/live_threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"

void live_threads_deinit(struct live_threads *threads)
{
	free(threads->items);
	*threads = (struct live_threads){0};
}

static int by_id(const void *a, const void *b)
{
	return COMPARE(((const struct thread_state *)a)->id, ((const struct thread_state *)b)->id);
}

/* A list that takes several requests can have a thread twice, if another has exited meanwhile. */
static void sort_uniquely(struct live_threads *threads)
{
	size_t kept = 0;

	if (threads->count)
		qsort(threads->items, threads->count, sizeof(*threads->items), by_id);
	for (size_t i = 0; i < threads->count; i++)
		if (!kept || threads->items[kept - 1].id != threads->items[i].id)
			threads->items[kept++] = threads->items[i];
	threads->count = kept;
}

int live_threads_list(const struct tables *tables, uint64_t space, struct live_threads *threads)
{
	struct space state;
	int listed;

	threads->count = 0;
	do {
		listed = tables_list_threads(tables, space, threads->count);
		if (listed < 0 && listed != -ENOENT)
			return listed;
		if (listed <= 0)
			break;
		if (ARRAY_RESERVE(threads->items, threads->capacity, threads->count + listed) < 0)
			return -ENOMEM;
		memcpy(threads->items + threads->count, tables->listed_threads,
		       listed * sizeof(*threads->items));
		threads->count += listed;
	} while (listed == THREADS_PER_REQUEST);
	sort_uniquely(threads);
	threads->has_others = tables_lookup(tables, TABLE_SPACES, &space, &state) < 0 ||
			      state.users > threads->count;
	return 0;
}

static bool is_running(const struct thread_state *thread)
{
	return thread->flags & THREAD_IS_RUNNING;
}

bool live_threads_are_still(const struct live_threads *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		if (is_running(&threads->items[i]))
			return false;
	return !threads->has_others;
}

bool live_threads_has_run(const struct live_threads *later, const struct thread_state *thread)
{
	const struct thread_state *now = NULL;

	if (later->count)
		now = bsearch(thread, later->items, later->count, sizeof(*thread), by_id);
	return !now || is_running(thread) || is_running(now) || now->switches != thread->switches;
}
