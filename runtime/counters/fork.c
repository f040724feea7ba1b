#include "counters/fork.h"

#include <sys/resource.h>

#include "counters/baseline.h"
#include "counters/lock.h"
#include "counters/region.h"
#include "counters/sandbox.h"
#include "counters/stack.h"

/* The baseline of one region. The next entry follows its words. */
struct fork_entry {
	uint64_t serial; /* of the region; 0 after the last entry */
	uint64_t count;
	struct protocol_word words[];
};

/*
 * The baselines that a thread has saved for the child that it is forking. Each record is a private
 * mapping of its own, so the child inherits a copy.
 */
struct fork_record {
	struct fork_record *next;
	/* sys_thread() of the forking thread, by which parent and child find the record. */
	uintptr_t thread;
	size_t size;
	/* In the order of the hub's regions, and so by falling serial. */
	_Alignas(sizeof(struct protocol_word)) uint64_t entries[];
};

const struct fork_handlers profkeep_fork_handlers = {profkeep_fork_before, profkeep_fork_in_parent,
						     profkeep_fork_in_child};

static struct fork_entry *entry_after(struct fork_entry *entry)
{
	return (struct fork_entry *)(entry->words + entry->count);
}

/* Saves the regions' baselines. NULL when no region needs a baseline, or there is no memory. */
static struct fork_record *record_create(const struct hub *hub)
{
	size_t size = 0;

	for (const struct region *region = hub->regions; region; region = region->next) {
		size_t bytes = profkeep_baseline_max_bytes(region);

		if (bytes)
			size += sizeof(struct fork_entry) + bytes;
	}
	if (!size)
		return NULL;
	size += sizeof(struct fork_record) + sizeof(struct fork_entry);

	struct fork_record *record = sys_map(NULL, size, -1, 0);

	if (!record)
		return NULL;
	record->thread = sys_thread();
	record->size = size;

	struct fork_entry *entry = (struct fork_entry *)record->entries;

	for (const struct region *region = hub->regions; region; region = region->next) {
		if (!profkeep_baseline_max_bytes(region))
			continue;
		entry->serial = region->serial;
		entry->count = profkeep_baseline_take(region, entry->words);
		entry = entry_after(entry);
	}
	return record;
}

/* The link to this thread's newest record, or the NULL at the end of the list. */
static struct fork_record **link_to_own_record(struct hub *hub)
{
	struct fork_record **link = &hub->forks;

	while (*link && (*link)->thread != sys_thread())
		link = &(*link)->next;
	return link;
}

static void record_destroy(struct fork_record **link)
{
	struct fork_record *record = *link;

	*link = record->next;
	sys(munmap, record, record->size);
}

void profkeep_fork_before(void)
{
	if (!profkeep_hub() || profkeep_hub_is_sandboxed())
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();
	struct fork_record *record = hold.may_call ? record_create(hold.hub) : NULL;

	if (!record)
		return;
	record->next = hold.hub->forks;
	/* Another thread may fork at any instant. */
	__atomic_store_n(&hold.hub->forks, record, __ATOMIC_RELEASE);
}

void profkeep_fork_in_parent(void)
{
	struct hub *hub = profkeep_hub();

	if (!hub || !__atomic_load_n(&hub->forks, __ATOMIC_RELAXED))
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();
	struct fork_record **link = link_to_own_record(hub);

	if (*link && hold.may_call)
		record_destroy(link);
}

/*
 * Moves a region to a sequel, with the baseline that the parent saved. `*entry` is the position in
 * the fork record, and only moves forwards. The region may have no entry, since another thread can
 * load or unload modules during a fork.
 */
static int move_region(struct region *region, struct fork_entry **entry)
{
	while (*entry && (*entry)->serial > region->serial)
		*entry = entry_after(*entry);
	if (*entry && (*entry)->serial == region->serial)
		return profkeep_region_move(region, REGION_FORKED, (*entry)->words,
					    (*entry)->count);
	return profkeep_region_move_from_now(region, REGION_FORKED);
}

/*
 * Lets a child that has used all its descriptors open a few more, as far as the hard limit allows.
 * The program cannot notice: the child has one thread, and its signals are blocked. Returns whether
 * `before` must be restored.
 */
static bool raise_descriptor_limit(struct rlimit *before)
{
	if (sys(prlimit64, 0, RLIMIT_NOFILE, NULL, before) < 0 ||
	    before->rlim_cur == before->rlim_max)
		return false;

	struct rlimit raised = {before->rlim_max, before->rlim_max};

	return sys(prlimit64, 0, RLIMIT_NOFILE, &raised, NULL) == 0;
}

/* Tells the agent that parent and child now count in the same region, which may lose counts. */
static void mark_shared(struct region *region)
{
	__atomic_fetch_or(&region->header->events, REGION_WAS_SHARED, __ATOMIC_RELAXED);
}

static void move_regions(struct hub *hub, bool has_new_stack)
{
	struct fork_record *record = *link_to_own_record(hub);
	struct fork_entry *entry = record ? (struct fork_entry *)record->entries : NULL;
	struct rlimit limit = {0};
	bool is_raised = raise_descriptor_limit(&limit);

	profkeep_channel_renew_patience();
	for (struct region *region = hub->regions; region; region = region->next)
		if (move_region(region, &entry) < 0)
			mark_shared(region);
	profkeep_stack_note_child(has_new_stack);
	if (is_raised)
		sys(prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
	/* The other records belong to threads that the child does not have. */
	while (hub->forks)
		record_destroy(&hub->forks);
}

static void start_child(bool has_new_stack)
{
	struct hub *hub = profkeep_hub();

	if (!hub)
		return;
	hub->is_child = true;
	/* The thread that held the lock at the fork, if any, does not exist in the child. */
	hub->threads->lock = LOCK_FREE;
	hub->threads->holder = 0;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	for (struct region *region = hub->regions; region; region = region->next)
		region->is_parents = true;
	if (hold.may_call)
		move_regions(hub, has_new_stack);
	for (struct region *region = hub->regions; region; region = region->next) {
		if (!hold.may_call)
			mark_shared(region);
		if (region->after_fork_in_child)
			region->after_fork_in_child();
	}
}

void profkeep_fork_in_child(void)
{
	start_child(false);
}

void profkeep_fork_in_child_on_new_stack(void)
{
	start_child(true);
}

void profkeep_fork_was_unhandled(void)
{
	if (!profkeep_hub())
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	for (struct region *region = hold.hub->regions; region; region = region->next)
		mark_shared(region);
}
