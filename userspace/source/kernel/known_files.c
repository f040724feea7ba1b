#include "source/kernel/known_files.h"

#include <errno.h>

#include "source/kernel/locate.h"

#define MAX_RELATIVES 4

void known_files_deinit(struct known_files *known_files)
{
	HASH_DESTROY(known_files->files, free);
	part_indexes_deinit(&known_files->part_indexes);
	plain_files_deinit(&known_files->plain);
	file_copies_deinit(&known_files->copies);
	refused_files_deinit(&known_files->refused);
	code_index_deinit(&known_files->code);
}

const struct known_file *known_files_find(const struct known_files *known_files,
					  const struct file_key *key)
{
	struct known_file *file;

	HASH_FIND(hh, known_files->files, key, sizeof(*key), file);
	return file;
}

static uint64_t bias_of(const struct known_file *file, const struct mapping *mapping)
{
	return mapping->anchor - file->binary->anchors[mapping->anchor_kind];
}

static bool extent_has(struct extent extent, uint64_t address)
{
	return address >= extent.start && address < extent.end;
}

int known_file_capture(const struct known_file *file, const struct mapping *mapping,
		       struct capture_set *set)
{
	for (size_t i = 0; file && i < MAX_MODULES_PER_FILE; i++) {
		struct tracked_module *tracked = file->binary->tracked[i];

		if (!tracked)
			continue;

		struct capture *capture =
			capture_set_add(set, file->binary, i, bias_of(file, mapping));

		if (!capture)
			return -ENOMEM;
		capture->file = &file->key;
		capture->anchor_kind = mapping->anchor_kind;
		capture->is_packed = module_bulk(tracked->module, capture->placement).end;
		capture->is_inherited = mapping->flags & MAPPING_INHERITED;
		capture->has_raced_parent = mapping->flags & MAPPING_WROTE_PARENTS_REGION;
		capture->parts = file->parts[i];
		capture->is_shared =
			extent_has(mapping->shared, capture->bias + tracked->module->home);
	}
	return 0;
}

void known_files_note_sharing(struct known_files *known_files, const struct sharing_record *record)
{
	const struct known_file *file = known_files_find(known_files, &record->mapping.file);
	struct collection *collection = known_files->collection;

	for (size_t i = 0; file && i < MAX_MODULES_PER_FILE; i++) {
		const struct tracked_module *tracked = file->binary->tracked[i];

		if (tracked && extent_has(record->window,
					  bias_of(file, &record->mapping) + tracked->module->home))
			handovers_seen(&collection->handovers, record->inode, tracked,
				       tree_find(&collection->tree, record->head.process));
	}
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct chunk_range *)a)->address,
		       ((const struct chunk_range *)b)->address);
}

static void add_ranges(struct file_layout *layout, const struct placement *placement, size_t index)
{
	_Static_assert(MODULE_MAX_SECTIONS * MAX_MODULES_PER_FILE <= MAX_RANGES, "all must fit");

	for (const struct section *section = placement->sections;
	     section < placement->sections + placement->section_count; section++) {
		uint64_t start = ALIGN_DOWN(section->address, CHUNK_BYTES);
		uint64_t end = ALIGN_UP(section->address + section->size, CHUNK_BYTES);

		layout->ranges[layout->range_count++] = (struct chunk_range){
			.address = start,
			.chunk_count = (end - start) / CHUNK_BYTES,
			.modules = 1 << index,
			.send_zeros = section->fill != 0,
		};
	}
}

/* Sorts and joins the ranges, so that BPF sends each chunk once, and by rising address. */
static void merge_ranges(struct file_layout *layout)
{
	size_t count = 0;

	qsort(layout->ranges, layout->range_count, sizeof(struct chunk_range), by_address);
	for (size_t i = 0; i < layout->range_count; i++) {
		struct chunk_range range = layout->ranges[i],
				   *last = &layout->ranges[count - !!count];
		uint64_t skip = (range.address - last->address) / CHUNK_BYTES;

		if (!count || skip >= last->chunk_count) {
			layout->ranges[count++] = range;
			continue;
		}
		last->chunk_count = MAX(last->chunk_count, skip + range.chunk_count);
		last->modules |= range.modules;
		last->send_zeros |= range.send_zeros;
	}
	layout->range_count = count;
}

/*
 * Tells BPF where the parts of each base name lie. A layout has room for one index, so a file with
 * two modules that dump goes without.
 */
static void offer_index(struct known_files *known_files, const struct known_file *file,
			struct file_layout *layout)
{
	for (size_t i = 0; i < MAX_MODULES_PER_FILE; i++) {
		if (!file->parts[i] || layout->dumping_modules != 1 << i)
			continue;
		layout->part_index = file->parts[i]->id;
		part_indexes_use(&known_files->part_indexes, &known_files->tracer->tables,
				 file->parts[i]);
	}
}

/* Says whether the file's chunks are worth sparing, and which may be summed; see bpf/chunks.h. */
static void describe_bulk(struct known_files *known_files, const struct binary *binary,
			  struct file_layout *layout)
{
	uint64_t chunks = 0;
	size_t modules = 0;

	for (size_t i = 0; i < layout->range_count; i++)
		chunks += layout->ranges[i].chunk_count;
	layout->is_large = chunks * CHUNK_BYTES >= LARGE_MODULE_BYTES;
	if (!binary->has_runtime)
		reserve_note_file(&known_files->reserve, chunks * CHUNK_BYTES);
	for (size_t i = 0; i < MAX_MODULES_PER_FILE; i++) {
		if (!binary->tracked[i])
			continue;
		layout->summable = module_bulk(binary->tracked[i]->module, binary->placements[i]);
		modules++;
	}
	/* One module's bulk may enclose words of another. */
	if (modules > 1)
		layout->summable = (struct extent){0};
}

static int describe(struct known_files *known_files, struct known_file *file,
		    struct file_layout *layout)
{
	memcpy(layout->anchors, file->binary->anchors, sizeof(layout->anchors));
	layout->has_lines = binary_has_lines(file->binary);
	for (size_t i = 0; i < MAX_MODULES_PER_FILE; i++) {
		const struct tracked_module *tracked = file->binary->tracked[i];

		if (!tracked)
			continue;

		const struct stock_facts *stock = &file->binary->placements[i]->stock;

		layout->homes[i] = tracked->module->home;
		add_ranges(layout, file->binary->placements[i], i);
		layout->resetting_modules |= stock->can_reset << i;
		layout->forking_modules |= (stock->fork_return || stock->hides_wrappers) << i;
		if (!module_dumps_parts(tracked->module))
			continue;
		if (part_indexes_get(&known_files->part_indexes, tracked->module, &file->parts[i]) <
		    0)
			return -ENOMEM;
		layout->dump_flags = stock->dump_flags;
		layout->list_slot = stock->list_slot;
		layout->dumping_modules |= 1 << i;
		layout->in_place_modules |= module_dumps_in_place(tracked->module) << i;
	}
	offer_index(known_files, file, layout);
	merge_ranges(layout);
	describe_bulk(known_files, file->binary, layout);
	return 0;
}

const struct known_file *known_files_add(struct known_files *known_files,
					 const struct file_key *key, const struct binary *binary)
{
	const struct known_file *known = known_files_find(known_files, key);
	struct file_layout layout = {.is_refused = refused_files_wants(binary)};

	if (known)
		return known;

	struct known_file *file = binary ? calloc(1, sizeof(*file)) : NULL;
	int r = file ? 0 : -ENOMEM;

	if (file) {
		file->key = *key;
		file->binary = binary;
		r = describe(known_files, file, &layout);
	}
	if (r == 0 && layout.range_count) {
		HASH_ADD(hh, known_files->files, key, sizeof(*key), file);
		r = HASH_ADD_FAILED(file) ? -ENOMEM : 0;
		known = r == 0 ? TAKE_PTR(file) : NULL;
	}
	free(file);
	if (r < 0) {
		findings_add(&known_files->collection->findings, &cause_out_of_memory, NULL,
			     "cannot keep track of a file: %s", strerror(-r));
		layout = (struct file_layout){0};
	}
	/* Without a layout, BPF goes on copying all of the file's data: slower, but correct. */
	if (tables_add(&known_files->tracer->tables, TABLE_LAYOUTS, key, &layout) == 0)
		tables_delete(&known_files->tracer->tables, TABLE_ANNOUNCED, key);
	return known;
}

static void learn(struct known_files *known_files, const struct file_key *key,
		  struct binary *binary, int fd)
{
	code_index_add(&known_files->code, binary, key->inode, fd);
	refused_files_add(&known_files->refused, key, binary, fd);
	known_files_add(known_files, key, binary);
	if (binary && !binary_is_instrumented(binary))
		plain_files_add(&known_files->plain, key, binary);
}

static void report_gone(struct known_files *known_files, const struct file_record *record)
{
	struct collection *collection = known_files->collection;
	const struct process *process = tree_find(&collection->tree, record->head.process);
	_cleanup_free_ char *path = locate_full_path(record);

	if (record->anchor_kind != ANCHOR_NONE)
		findings_add(collection_blame(collection, process), &cause_binary_gone, path,
			     "it was removed or changed before the agent could read it");
	/* Let BPF ask again: the next process to run the file may live long enough. */
	tables_delete(&known_files->tracer->tables, TABLE_ANNOUNCED, &record->file);
}

/* Returns false if the file is gone, or changed while it was being read. */
static bool read_original(struct known_files *known_files, const struct file_record *record)
{
	struct collection *collection = known_files->collection;
	const struct process *process = tree_find(&collection->tree, record->head.process);
	int relatives[MAX_RELATIVES] = {record->head.pid};
	size_t count = 1;
	struct binary *binary;

	for (const struct process *at = process; at && at->parent_pid && count < MAX_RELATIVES;
	     at = tree_find_pid(&collection->tree, at->parent_pid, at->start_ns))
		relatives[count++] = at->parent_pid;

	_cleanup_close_ int fd = locate_file(record, relatives, count);

	collection_blame(collection, process);
	if (fd < 0 || catalog_read_version(&collection->catalog, fd, &record->file, &binary) < 0)
		return false;
	learn(known_files, &record->file, binary, fd);
	return true;
}

/* Processes that start at once each ask about their file, and need one answer. */
static bool has_answered(const struct known_files *known_files, const struct file_key *key)
{
	struct file_layout layout;

	return tables_lookup(&known_files->tracer->tables, TABLE_LAYOUTS, key, &layout) == 0;
}

void known_files_answer(struct known_files *known_files, const struct file_record *record)
{
	/* A copy that is still there has lost its last record, which BPF has counted as a drop. */
	_cleanup_(file_copy_destroy_p) struct file_copy *unfinished _unused_ =
		record->has_copy ? file_copies_take(&known_files->copies, record->stream) : NULL;

	if (record->is_fresh && file_copies_begin(&known_files->copies, record) == 0)
		return;
	if (has_answered(known_files, &record->file) || read_original(known_files, record))
		return;
	if (!record->has_copy || file_copies_begin(&known_files->copies, record) < 0)
		report_gone(known_files, record);
}

void known_files_end_copy(struct known_files *known_files, const struct file_end_record *end)
{
	struct collection *collection = known_files->collection;
	_cleanup_(file_copy_destroy_p) struct file_copy *copy =
		file_copies_take(&known_files->copies, end->stream);

	if (!copy || has_answered(known_files, &copy->file->file))
		return;

	_cleanup_free_ char *path = locate_full_path(copy->file);

	if (!path || !file_copy_finish(copy, end)) {
		if (!copy->file->is_fresh || !read_original(known_files, copy->file))
			report_gone(known_files, copy->file);
		return;
	}
	collection_blame(collection, tree_find(&collection->tree, copy->file->head.process));
	learn(known_files, &copy->file->file,
	      catalog_read_copy(&collection->catalog, copy->fd, path), copy->fd);
}
