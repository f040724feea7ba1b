#include "source/kernel/live.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/proc.h"
#include "source/kernel/formats.h"
#include "source/kernel/live_stacks.h"
#include "source/pages.h"
#include "source/region/live_regions.h"

#define CHUNKS_PER_READ 32
#define MAX_ATTEMPTS 8
/* How many of them may be spent because a thread has woken up. */
#define MAX_QUIET_ATTEMPTS 3

/* What a view is gathered with. */
struct viewer {
	struct kernel *kernel;
	struct regions *regions;
	void (*between)(void *context);
	void *context;
};

/* What has been read of one address space. Start it zeroed. */
struct reading {
	struct capture_set set;
	bool has_lines; /* so the other two are in use */
	struct region_reading regions;
	struct live_stacks stacks;
};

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

/* Appends the words of the section that lie in an extent of the file's addresses. */
static int read_words(struct capture *capture, int memory_fd, struct section section,
		      struct extent extent)
{
	uint64_t start = MAX(section.address, extent.start);
	uint64_t end = MIN(section.address + section.size, extent.end);

	if (start >= end)
		return 0;
	section.address = start;
	section.size = end - start;
	return pages_read(memory_fd, capture->bias + start, section, &capture->words);
}

/* Puts the chunks from `start` up to `end`, which are run-time addresses, into the bulk. */
static int read_bulk(struct capture *capture, int memory_fd, uint64_t start, uint64_t end)
{
	static uint64_t chunks[CHUNKS_PER_READ][CHUNK_WORDS];
	int r = 0;

	for (; r == 0 && start < end; start += sizeof(chunks)) {
		size_t size = MIN(end - start, sizeof(chunks));

		r = file_read_at(memory_fd, chunks, size, start);
		for (size_t i = 0; r == 0 && i < size / CHUNK_BYTES; i++)
			r = packed_put_words(&capture->bulk, start + i * CHUNK_BYTES, chunks[i]);
	}
	return r;
}

static int read_section(struct capture *capture, int memory_fd, struct section section)
{
	struct extent bulk = module_bulk(capture->tracked->module, capture->placement);
	uint64_t start = MAX(ALIGN_DOWN(section.address, CHUNK_BYTES), bulk.start);
	uint64_t end = MIN(ALIGN_UP(section.address + section.size, CHUNK_BYTES), bulk.end);
	int r = read_words(capture, memory_fd, section, (struct extent){0, bulk.start});

	if (r == 0)
		r = read_bulk(capture, memory_fd, capture->bias + start, capture->bias + end);
	if (r < 0)
		return r;
	return read_words(capture, memory_fd, section, (struct extent){bulk.end, UINT64_MAX});
}

static int read_captures(struct capture_set *set, int memory_fd)
{
	int r = memory_fd < 0 ? memory_fd : 0;

	for (struct capture *capture = set->captures; capture < set->captures + set->count;
	     capture++) {
		const struct placement *placement = capture->placement;

		for (size_t i = 0; r == 0 && !capture->is_shared && i < placement->section_count;
		     i++)
			r = read_section(capture, memory_fd, placement->sections[i]);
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

static void reading_deinit(struct reading *reading)
{
	capture_set_deinit(&reading->set);
	region_reading_deinit(&reading->regions);
	live_stacks_deinit(&reading->stacks);
}

static bool has_lines(const struct capture_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		if (binary_has_lines(set->captures[i].binary))
			return true;
	return false;
}

/* Leaves out the calls in linked modules whose counts are not in the reading. */
static void drop_calls_without_counts(struct reading *reading)
{
	for (size_t i = 0; i < reading->set.count; i++) {
		const struct capture *capture = &reading->set.captures[i];

		if (!capture->is_shared || capture->tracked->module->lacks_lines ||
		    region_reading_has(&reading->regions, capture->tracked))
			continue;
		open_calls_drop_module(&reading->stacks.calls, capture->tracked);
		live_stacks_doubt(&reading->stacks, UNVERIFIED_RUNNING);
	}
}

/* Reads the counters of the modules in reading->set, and the stacks that go with them. */
static int read_space(const struct viewer *viewer, struct reading *reading, int memory_fd)
{
	struct capture_set *set = &reading->set;
	int r = 0;

	if (reading->has_lines) {
		r = live_stacks_begin(&reading->stacks, viewer->kernel, set->record.space);
		/* This brings in the regions and the stacks that the threads have sent so far. */
		viewer->between(viewer->context);
	}
	if (r == 0 && has_private_counters(set))
		r = read_captures(set, memory_fd);
	if (r < 0 || !reading->has_lines)
		return r;
	regions_read(viewer->regions, set->process, &reading->regions);
	r = live_stacks_finish(&reading->stacks, viewer->kernel, set, memory_fd);
	drop_calls_without_counts(reading);
	return r;
}

static void add_to_view(const struct viewer *viewer, struct reading *reading)
{
	struct kernel *kernel = viewer->kernel;

	if (has_private_counters(&reading->set))
		spaces_view(&kernel->spaces, &reading->set);
	if (!reading->has_lines)
		return;
	regions_view_reading(viewer->regions, &reading->regions);
	drop_calls_without_counts(reading);
	if (reading->stacks.is_unverified)
		unverified_note_live(kernel->collection, reading->set.process,
				     reading->stacks.reason);
	stacks_view(&kernel->stacks, &reading->set, &reading->stacks.calls);
}

/*
 * Adds one address space to the view. What was read is valid only if the space kept its modules and
 * took no snapshot meanwhile. Otherwise the process could have ended, run another program, or had
 * its stock runtime add a file into memory, and the result is -EAGAIN.
 */
static int view_space(const struct viewer *viewer, uint64_t id, int attempt)
{
	_cleanup_(reading_deinit) struct reading reading = {0};
	_cleanup_(capture_set_deinit) struct capture_set after = {0};
	struct kernel *kernel = viewer->kernel;
	struct capture_set *set = &reading.set;
	int r = list_modules(kernel, id, set);
	bool is_private = r < 0 || has_private_counters(set);

	reading.has_lines = has_lines(set);
	if (!is_private && !reading.has_lines)
		return 0;

	_cleanup_close_ int memory_fd = -ESRCH;

	if (set->process)
		memory_fd = proc_open(proc_live_thread(set->process->pid), "mem", O_RDONLY);
	kernel->spaces.watched = id;
	kernel->spaces.changes = 0;
	if (r == 0)
		r = read_space(viewer, &reading, memory_fd);

	int checked = list_modules(kernel, id, &after);

	if (r == 0)
		r = checked;
	if (r == 0 && (kernel->spaces.changes || !same_modules(set, &after) ||
		       (reading.stacks.was_disturbed && attempt < MAX_QUIET_ATTEMPTS)))
		r = -EAGAIN;
	if (r == 0) {
		set->record = after.record;
		if (is_in_merge(memory_fd, &set->record.merge))
			set->record.flags |= SNAPSHOT_IN_MERGE;
		add_to_view(viewer, &reading);
	} else if (attempt == MAX_ATTEMPTS && is_private) {
		findings_add(process_blame(&kernel->collection->view_findings, set->process),
			     &cause_unreadable_process, NULL,
			     "cannot read the counters of a running process: %s", strerror(-r));
	}
	return r;
}

void live_view(struct kernel *kernel, struct regions *regions, void (*between)(void *context),
	       void *context)
{
	struct viewer viewer = {kernel, regions, between, context};
	_cleanup_free_ uint64_t *ids = NULL;
	size_t count = 0;
	int r = tables_list_spaces(&kernel->tracer.tables, &ids, &count);

	if (r < 0)
		findings_add(&kernel->collection->view_findings, &cause_unreadable_process, NULL,
			     "cannot list the running processes: %s", strerror(-r));
	for (size_t i = 0; i < count; i++) {
		/* A process in the middle of exiting is unreadable, and soon gone. */
		for (int attempt = 1;
		     view_space(&viewer, ids[i], attempt) < 0 && attempt < MAX_ATTEMPTS; attempt++)
			usleep(100 << attempt);
		between(context);
	}
	kernel_drain(kernel);
}
