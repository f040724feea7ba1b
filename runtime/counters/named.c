/*
 * Named counters, which a program creates for itself with profkeep_counter().
 *
 * The program keeps each counter's address, so the storage cannot grow by moving. Instead the
 * counters come in chunks, each twice the size of the last. Each chunk is a region: the values are
 * its one span, and their names, in the same order, are its note.
 */
#include <profkeep/counters.h>
#include <pthread.h>

#include "counters/lock.h"
#include "counters/region.h"
#include "counters/sys.h"

#ifdef PROFKEEP_SHARED
#define EXPORT __attribute__((visibility("default")))
#else
#define EXPORT
#endif

#define FIRST_CHUNK_COUNTERS 256
#define MAX_CHUNKS 14
#define MEAN_NAME_BYTES 64

struct __attribute__((aligned(8))) slot {
	uint32_t name_offset;
	uint32_t counter; /* its index plus one; 0 for a free slot */
};

struct chunk {
	struct region *region; /* mapped with the slots, to outlive an unloaded library */
	uint64_t *values;
	char *names;
	struct slot *slots; /* a hash table with linear probing, of 2 * `capacity` slots */
	size_t capacity;
	size_t count;
	size_t name_bytes;
	/* The chunk takes no more names; see recover_in_child(). */
	bool is_closed;
};

static struct chunk chunks[MAX_CHUNKS];
static size_t chunk_count;
static uint32_t lock;

static int chunk_init(struct chunk *chunk, size_t capacity)
{
	size_t slot_bytes = 2 * capacity * sizeof(struct slot), value_bytes = capacity * 8;
	size_t name_bytes = capacity * MEAN_NAME_BYTES;
	/* The mapping has room for the values and names too, in case there is no agent. */
	struct region *region =
		sys_map(NULL, sizeof(*region) + slot_bytes + value_bytes + name_bytes, -1, 0);

	if (!region)
		return -ENOMEM;
	region->kind = REGION_NAMED;
	region->spans[0] =
		(struct region_span){.size = value_bytes, .is_shadow = true, .has_baseline = true};
	region->span_count = 1;
	region->note_capacity = name_bytes;
	region->note_is_inherited = true;
	region->holds_baseline = true;

	bool shared = profkeep_region_share(region) == 0;
	char *memory = (char *)(region + 1);

	chunk->region = region;
	chunk->capacity = capacity;
	chunk->slots = (struct slot *)memory;
	chunk->values = shared ? region->spans[0].shadow : memory + slot_bytes;
	chunk->names = shared ? profkeep_region_note(region) : memory + slot_bytes + value_bytes;
	return 0;
}

/* The slot that holds `name`, or the free slot where it belongs. */
static struct slot *chunk_find(const struct chunk *chunk, const char *name, uint64_t hash)
{
	for (;; hash++) {
		struct slot *slot = &chunk->slots[hash % (2 * chunk->capacity)];

		if (!slot->counter)
			return slot;

		const char *rest = text_after(chunk->names + slot->name_offset, name);

		if (rest && !*rest)
			return slot;
	}
}

static bool chunk_has_room(const struct chunk *chunk, size_t name_bytes)
{
	const struct protocol_header *header = chunk->region->header;

	/* A child that shares its parent's chunk would take the same counter for another name. */
	if (header &&
	    (header->note_size != chunk->name_bytes || (header->events & REGION_WAS_SHARED)))
		return false;
	return !chunk->is_closed && chunk->count < chunk->capacity &&
	       chunk->name_bytes + name_bytes <= chunk->region->note_capacity;
}

static uint64_t *chunk_add(struct chunk *chunk, const char *name, uint64_t hash)
{
	struct slot slot = {chunk->name_bytes, chunk->count + 1};

	chunk->name_bytes = text_put(chunk->names + chunk->name_bytes, name) + 1 - chunk->names;
	if (chunk->region->header)
		profkeep_region_publish_note(chunk->region, chunk->name_bytes);
	/* The slot is stored last and atomically, since another thread may fork meanwhile. */
	__atomic_store(chunk_find(chunk, name, hash), &slot, __ATOMIC_RELEASE);
	return &chunk->values[chunk->count++];
}

static int find_or_add(const char *name, size_t name_bytes, uint64_t **address)
{
	uint64_t hash = text_hash(name);

	for (struct chunk *chunk = chunks; chunk < chunks + chunk_count; chunk++) {
		const struct slot *slot = chunk_find(chunk, name, hash);

		if (slot->counter) {
			*address = &chunk->values[slot->counter - 1];
			return 0;
		}
	}
	if (!chunk_count || !chunk_has_room(&chunks[chunk_count - 1], name_bytes)) {
		if (chunk_count == MAX_CHUNKS)
			return -ENOSPC;

		int r = chunk_init(&chunks[chunk_count], FIRST_CHUNK_COUNTERS << chunk_count);

		if (r < 0)
			return r;
		__atomic_store_n(&chunk_count, chunk_count + 1, __ATOMIC_RELEASE);
	}
	*address = chunk_add(&chunks[chunk_count - 1], name, hash);
	return 0;
}

/*
 * If a thread held the lock at the fork, that thread is gone and may have left a name half added.
 * The child then puts later names in a new chunk.
 */
static void recover_in_child(void)
{
	if (lock != LOCK_FREE && chunk_count)
		chunks[chunk_count - 1].is_closed = true;
	lock = LOCK_FREE;
}

/*
 * Registers recover_in_child(), which is needed even with no agent. This handler needs no gate (see
 * gate.h): it runs only in the child, where no other thread is left to unload the library. Threads
 * that race here register the handler twice, which does no harm.
 */
static int watch_forks(void)
{
	static bool is_watching;
	int saved_errno = errno;

	if (__atomic_load_n(&is_watching, __ATOMIC_ACQUIRE))
		return 0;

	int failure = pthread_atfork(NULL, NULL, recover_in_child);

	errno = saved_errno;
	if (failure)
		return -ENOMEM;
	__atomic_store_n(&is_watching, true, __ATOMIC_RELEASE);
	return 0;
}

EXPORT int profkeep_counter(const char *name, uint64_t **address)
{
	if (!name || !*name || !address)
		return -EINVAL;

	size_t length = text_length(name);

	if (length > PROFKEEP_COUNTER_NAME_MAX)
		return -ENAMETOOLONG;

	int r = watch_forks();

	if (r < 0)
		return r;
	lock_acquire(&lock);
	r = find_or_add(name, length + 1, address);
	lock_release(&lock);
	return r;
}
