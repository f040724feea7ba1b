#include "source/kernel/live.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/proc.h"
#include "source/kernel/formats.h"
#include "source/pages.h"

#define MAX_ATTEMPTS 8

const struct cause cause_unreadable_process = {
	.id = "unreadable-process",
	.is_loss = true,
	.fix = "let the process end first, with a longer --linger, or link it with 'profkeep "
	       "flags'",
};

static int add_captures(const struct kernel *kernel, const struct space *space,
			struct capture_set *set)
{
	for (struct mapping_key key = {set->record.space, 0}; key.slot < space->slot_count;
	     key.slot++) {
		struct mapping mapping;
		int r = tables_lookup(&kernel->tracer.tables, TABLE_MAPPINGS, &key, &mapping);

		if (r < 0 && r != -ENOENT)
			return r;
		if (r < 0 || !mapping.anchor)
			continue;
		r = known_file_capture(known_files_find(&kernel->known_files, &mapping.file),
				       &mapping, set);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool has_private_counters(const struct capture_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		if (!set->captures[i].is_shared)
			return true;
	return false;
}

/* Whether the merge has a profile mapped. BPF's put_stock_state() makes the same test. */
static bool is_in_merge(int memory_fd, const struct merge *merge)
{
	for (int i = 0; merge->thread && i < MERGE_PLACES; i++) {
		uint64_t magic;

		if (file_read_at(memory_fd, &magic, sizeof(magic), MERGE_PLACE(merge, i)) == 0 &&
		    formats_find_merge(magic))
			return true;
	}
	return false;
}

static int read_captures(struct capture_set *set, int memory_fd)
{
	int r = memory_fd < 0 ? memory_fd : 0;

	for (struct capture *capture = set->captures; capture < set->captures + set->count;
	     capture++) {
		const struct placement *placement = capture->placement;

		for (size_t i = 0; r == 0 && !capture->is_shared && i < placement->section_count;
		     i++)
			r = pages_read(memory_fd, capture->bias + placement->sections[i].address,
				       placement->sections[i], &capture->words);
	}
	return r;
}

/*
 * Fills the set with an empty capture for each module that the address space has now. Leaves the
 * set empty when the space is gone, or belongs to a child that has not yet run.
 */
static int list_modules(struct kernel *kernel, uint64_t id, struct capture_set *set)
{
	struct space space;
	int r = tables_lookup(&kernel->tracer.tables, TABLE_SPACES, &id, &space);

	/* Drain after the lookup, so that a baseline which BPF has taken has arrived too. */
	kernel_drain(kernel);
	if (r < 0 || space.awaits_baseline)
		return r == -ENOENT ? 0 : r;
	set->record = (struct snapshot_record){
		.space = id,
		.moment = MOMENT_COUNT,
		.dump = space.dump,
		.merge = space.merge,
		.flags = space.flags | (space.dump.file ? SNAPSHOT_IN_DUMP : 0),
	};
	set->process = tree_find(&kernel->collection->tree, space.process);
	return add_captures(kernel, &space, set);
}

static bool same_modules(const struct capture_set *a, const struct capture_set *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (a->captures[i].tracked != b->captures[i].tracked ||
		    a->captures[i].bias != b->captures[i].bias ||
		    a->captures[i].is_shared != b->captures[i].is_shared)
			return false;
	return a->count == b->count;
}

/*
 * Adds one address space to the view. What was read is valid only if the space kept its modules and
 * took no snapshot meanwhile. Otherwise the process could have ended, run another program, or had
 * its stock runtime add a file into memory, and the result is -EAGAIN.
 */
static int view_space(struct kernel *kernel, uint64_t id, bool is_last_attempt)
{
	_cleanup_(capture_set_deinit) struct capture_set set = {0}, after = {0};
	int r = list_modules(kernel, id, &set);

	if (r == 0 && !has_private_counters(&set))
		return 0;

	_cleanup_close_ int memory_fd = -ESRCH;

	if (set.process)
		memory_fd = proc_open(proc_live_thread(set.process->pid), "mem", O_RDONLY);
	kernel->spaces.watched = id;
	kernel->spaces.changes = 0;
	if (r == 0)
		r = read_captures(&set, memory_fd);

	int checked = list_modules(kernel, id, &after);

	if (r == 0)
		r = checked;
	if (r == 0 && (kernel->spaces.changes || !same_modules(&set, &after)))
		r = -EAGAIN;
	if (r == 0) {
		set.record = after.record;
		if (is_in_merge(memory_fd, &set.record.merge))
			set.record.flags |= SNAPSHOT_IN_MERGE;
		spaces_view(&kernel->spaces, &set);
	} else if (is_last_attempt) {
		findings_add(process_blame(&kernel->collection->view_findings, set.process),
			     &cause_unreadable_process, NULL,
			     "cannot read the counters of a running process: %s", strerror(-r));
	}
	return r;
}

void live_view(struct kernel *kernel, void (*between)(void *context), void *context)
{
	_cleanup_free_ uint64_t *ids = NULL;
	size_t count = 0;
	int r = tables_list_spaces(&kernel->tracer.tables, &ids, &count);

	if (r < 0)
		findings_add(&kernel->collection->view_findings, &cause_unreadable_process, NULL,
			     "cannot list the running processes: %s", strerror(-r));
	for (size_t i = 0; i < count; i++) {
		/* A process in the middle of exiting is unreadable, and soon gone. */
		for (int attempt = 1; view_space(kernel, ids[i], attempt == MAX_ATTEMPTS) < 0 &&
				      attempt < MAX_ATTEMPTS;
		     attempt++)
			usleep(100 << attempt);
		between(context);
	}
	kernel_drain(kernel);
}
