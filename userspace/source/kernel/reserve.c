#include "source/kernel/reserve.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"

/* The ring holds a burst of smaller snapshots. */
#define SMALLEST_FILE_BYTES (512 << 10)
#define SNAPSHOTS 4
#define CHECK_INTERVAL_NS (50 * NS_PER_MS)
#define RECLAIM_BYTES (8 << 20)

void reserve_note_file(struct reserve *reserve, uint64_t bytes)
{
	if (bytes < SMALLEST_FILE_BYTES || bytes <= reserve->largest_file_bytes)
		return;
	reserve->largest_file_bytes = bytes;
	reserve->check_at_ns = 0;
}

/* Makes the kernel reclaim some of the page cache, by using that much memory for a moment. */
static void reclaim(void)
{
	void *memory = mmap(NULL, RECLAIM_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory != MAP_FAILED)
		munmap(memory, RECLAIM_BYTES);
}

static int add_entry(const struct tables *tables, enum table table, uint64_t number)
{
	static const struct chunk_sum empty;
	struct sum_key sum_key = {.round = RESERVE_ROUND, .offset = number};
	uint64_t cell_key = FIRST_RESERVE_KEY + number;

	if (table == TABLE_SUMS)
		return tables_add(tables, table, &sum_key, &empty);
	return tables_add(tables, table, &cell_key, &empty);
}

static void add_entries(const struct tables *tables, enum table table,
			struct reserve_counts *counts, uint64_t missing)
{
	for (; missing; missing--) {
		int r = add_entry(tables, table, counts->made);

		if (r == -ENOMEM) {
			reclaim();
			r = add_entry(tables, table, counts->made);
		}
		if (r < 0)
			return;
		__atomic_fetch_add(&counts->made, 1, __ATOMIC_RELEASE);
	}
}

static uint64_t count_missing(const struct reserve_counts *counts, uint64_t wanted)
{
	uint64_t goal = __atomic_load_n(&counts->taken, __ATOMIC_RELAXED) + wanted;

	return goal - MIN(counts->made, goal);
}

void reserve_fill(struct reserve *reserve, const struct backlog *backlog)
{
	if (!reserve->largest_file_bytes || clock_now_ns() < reserve->check_at_ns)
		return;
	reserve->check_at_ns = clock_now_ns() + CHECK_INTERVAL_NS;

	struct backlog_state *state = backlog->state;
	uint64_t chunks = MIN(reserve->largest_file_bytes, backlog->max_bytes / 8) / CHUNK_BYTES;
	uint64_t cells = count_missing(&state->cell_reserve, SNAPSHOTS * chunks);
	uint64_t sums = count_missing(&state->sum_reserve, chunks);

	if (!cells && !sums)
		return;

	struct memory memory = memory_measure();
	/* The kernel rounds a sum up to two pages. */
	uint64_t bytes = (cells + 2 * sums) * CHUNK_BYTES + RECLAIM_BYTES;

	if (!memory.has_cgroup_limit && memory.free_bytes >= backlog->max_bytes)
		return;
	/* Take only what can well be spared, so that no program runs short. */
	if (memory.available_bytes < 2 * bytes)
		return;
	add_entries(backlog->tables, TABLE_CELLS, &state->cell_reserve, cells);
	add_entries(backlog->tables, TABLE_SUMS, &state->sum_reserve, sums);
	if (!count_missing(&state->cell_reserve, SNAPSHOTS * chunks / 2))
		state->few_reserve_cells = SNAPSHOTS * chunks / 2;
}
