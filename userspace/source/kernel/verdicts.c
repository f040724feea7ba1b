#include "source/kernel/verdicts.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "source/kernel/locate.h"

#define MAX_RELATIVES 4

static void known_file_destroy(struct known_file *file)
{
	for (size_t i = 0; i < MAX_MODULES_PER_FILE; i++)
		free(file->part_hashes[i]);
	free(file);
}

void verdicts_deinit(struct verdicts *verdicts)
{
	HASH_DESTROY(verdicts->files, known_file_destroy);
}

const struct known_file *verdicts_find(const struct verdicts *verdicts, const struct file_key *key)
{
	struct known_file *file;

	HASH_FIND(hh, verdicts->files, key, sizeof(*key), file);
	return file;
}

static uint64_t hash_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	uint64_t hash = NAME_HASH_START;

	for (const char *at = slash ? slash + 1 : path; *at; at++)
		hash = NAME_HASH_STEP(hash, *at);
	return hash;
}

static size_t common_suffix(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b), length = 0;

	while (length < MIN(a_length, b_length) &&
	       a[a_length - length - 1] == b[b_length - length - 1])
		length++;
	/* All of the name that was compiled in beats as much of a longer one. */
	return 2 * length + (length == MIN(a_length, b_length));
}

int known_file_part(const struct known_file *file, size_t module_index, const char *path,
		    size_t *score)
{
	const struct module *module = file->binary->accounts[module_index]->module;
	const uint64_t *hashes = file->part_hashes[module_index];
	uint64_t hash = path ? hash_name(path) : 0;
	int best = -1;

	*score = 0;
	if (!hashes || !path)
		return !hashes && !path && module->part_count ? 0 : -1;
	for (size_t i = 0; i < module->part_count; i++) {
		size_t agreement =
			hashes[i] == hash ? common_suffix(module->parts[i].path, path) : 0;

		if (agreement > *score) {
			*score = agreement;
			best = i;
		}
	}
	return best;
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->address, ((const struct range *)b)->address);
}

static void add_ranges(struct verdict *verdict, const struct module *module, size_t index)
{
	_Static_assert(MODULE_MAX_SECTIONS * MAX_MODULES_PER_FILE <= MAX_RANGES, "all must fit");

	verdict->homes[index] = module->home;
	for (const struct section *section = module->sections;
	     section < module->sections + module->section_count; section++) {
		uint64_t start = ALIGN_DOWN(section->address, CHUNK_BYTES);
		uint64_t end = ALIGN_UP(section->address + section->size, CHUNK_BYTES);

		verdict->ranges[verdict->range_count++] = (struct range){
			.address = start,
			.chunk_count = (end - start) / CHUNK_BYTES,
			.modules = 1 << index,
			.send_zeros = section->fill != 0,
		};
	}
}

/* So that chunks come once each, and by rising address. */
static void merge_ranges(struct verdict *verdict)
{
	size_t count = 0;

	qsort(verdict->ranges, verdict->range_count, sizeof(struct range), by_address);
	for (size_t i = 0; i < verdict->range_count; i++) {
		struct range range = verdict->ranges[i], *last = &verdict->ranges[count - !!count];
		uint64_t skip = (range.address - last->address) / CHUNK_BYTES;

		if (!count || skip >= last->chunk_count) {
			verdict->ranges[count++] = range;
			continue;
		}
		last->chunk_count = MAX(last->chunk_count, skip + range.chunk_count);
		last->modules |= range.modules;
		last->send_zeros |= range.send_zeros;
	}
	verdict->range_count = count;
}

static int add_parts(const struct tracer *tracer, struct known_file *file, size_t index)
{
	const struct module *module = file->binary->accounts[index]->module;
	uint64_t *hashes = file->part_hashes[index] = calloc(module->part_count, sizeof(*hashes));
	int r = hashes ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < module->part_count; i++) {
		const struct part *part = &module->parts[i];
		struct part_key key = {file->key, hashes[i] = hash_name(part->path)};
		struct extent extent = {part->address, part->address + part->size}, namesake;

		if (bpf_map_lookup_elem(tracer->maps.parts, &key, &namesake) == 0)
			extent = (struct extent){MIN(extent.start, namesake.start),
						 MAX(extent.end, namesake.end)};
		r = bpf_map_update_elem(tracer->maps.parts, &key, &extent, BPF_ANY);
	}
	return r;
}

static int describe(const struct tracer *tracer, struct known_file *file, struct verdict *verdict)
{
	int r = 0;

	memcpy(verdict->anchors, file->binary->anchors, sizeof(verdict->anchors));
	for (size_t i = 0; r == 0 && i < MAX_MODULES_PER_FILE; i++) {
		const struct account *account = file->binary->accounts[i];

		if (!account)
			continue;
		add_ranges(verdict, account->module, i);
		if (account->module->part_count && account->module->parts[0].path)
			r = add_parts(tracer, file, i);
		else
			verdict->unnamed_modules |= 1 << i;
	}
	merge_ranges(verdict);
	return r;
}

const struct known_file *verdicts_add(struct verdicts *verdicts, const struct file_key *key,
				      const struct binary *binary)
{
	const struct known_file *known = verdicts_find(verdicts, key);
	struct verdict verdict = {0};

	if (known)
		return known;

	struct known_file *file = binary ? calloc(1, sizeof(*file)) : NULL;
	int r = file ? 0 : -ENOMEM;

	if (file) {
		file->key = *key;
		file->binary = binary;
		r = describe(verdicts->tracer, file, &verdict);
	}
	if (r == 0 && verdict.range_count) {
		HASH_ADD(hh, verdicts->files, key, sizeof(*key), file);
		r = HASH_ADD_FAILED(file) ? -ENOMEM : 0;
		known = r == 0 ? TAKE_PTR(file) : NULL;
	}
	if (file)
		known_file_destroy(file);
	if (r < 0) {
		findings_add(&verdicts->collection->findings, &cause_out_of_memory, NULL,
			     "cannot keep track of a file: %s", strerror(-r));
		verdict = (struct verdict){0};
	}
	/* Without a verdict, BPF goes on copying all of the file's data: slower, but as right. */
	if (bpf_map_update_elem(verdicts->tracer->maps.verdicts, key, &verdict, BPF_NOEXIST) == 0)
		bpf_map_delete_elem(verdicts->tracer->maps.announced, key);
	return known;
}

void verdicts_answer(struct verdicts *verdicts, const struct file_record *record)
{
	struct collection *collection = verdicts->collection;
	const struct process *process = tree_find(&collection->tree, record->head.process);
	int relatives[MAX_RELATIVES] = {record->head.pid};
	size_t count = 1;

	for (const struct process *at = process; at && at->parent_pid && count < MAX_RELATIVES;
	     at = tree_find_pid(&collection->tree, at->parent_pid, at->start_ns))
		relatives[count++] = at->parent_pid;

	_cleanup_close_ int fd = locate_file(record, relatives, count);
	struct findings *findings = collection_blame(collection, process);

	if (fd >= 0) {
		verdicts_add(verdicts, &record->file, catalog_read_path(&collection->catalog, fd));
		return;
	}

	_cleanup_free_ char *path = locate_path(record->path, record->path_bytes);

	findings_add(findings, &cause_binary_gone, path,
		     "it was removed or changed before the agent could read it");
	/* The next process to run it may live long enough. */
	bpf_map_delete_elem(verdicts->tracer->maps.announced, &record->file);
}
