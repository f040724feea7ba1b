#include "source/kernel/assembly.h"

#include <errno.h>

#include "base/array.h"
#include "source/kernel/locate.h"
#include "source/kernel/open_capture.h"

static const struct cause unreadable_page = {
	.id = "unreadable-page",
	.is_loss = true,
	.fix = "keep the program out of swap, or link it with 'profkeep flags', which reads any "
	       "page",
};

/* A snapshot under way. Each hook on each CPU has a stream id of its own. */
struct stream {
	uint32_t id;
	uint64_t serial;
	struct capture_set set;
	struct open_capture *open; /* one for each of set.captures */
	size_t open_capacity;
	uint64_t mirror;   /* as in the current mapping's record */
	size_t first_open; /* the captures from here on belong to the current mapping */
};

static void stream_deinit(struct stream *stream)
{
	capture_set_deinit(&stream->set);
	free(stream->open);
}

void assembly_deinit(struct assembly *assembly)
{
	for (size_t i = 0; i < assembly->stream_count; i++)
		stream_deinit(&assembly->streams[i]);
	free(assembly->streams);
	series_table_deinit(&assembly->series);
	mirrors_deinit(&assembly->mirrors);
}

static struct stream *find_stream(struct assembly *assembly, uint32_t id)
{
	for (size_t i = 0; i < assembly->stream_count; i++)
		if (assembly->streams[i].id == id)
			return &assembly->streams[i];
	return NULL;
}

static struct stream *open_stream(struct assembly *assembly, uint32_t id, uint64_t serial)
{
	struct stream *stream = find_stream(assembly, id);

	if (stream && stream->serial == serial)
		return stream;
	/* An unfinished snapshot has lost its last record, which BPF has counted as a drop. */
	if (stream)
		stream_deinit(stream);
	else if (ARRAY_RESERVE(assembly->streams, assembly->stream_capacity,
			       assembly->stream_count + 1) == 0)
		stream = &assembly->streams[assembly->stream_count++];
	if (stream)
		*stream = (struct stream){.id = id, .serial = serial};
	return stream;
}

static void report_no_memory(struct assembly *assembly)
{
	findings_add(collection_blame(assembly->known_files->collection, NULL),
		     &cause_out_of_memory, NULL, "cannot keep a snapshot: out of memory");
}

/* NULL when the current mapping has no fingerprints, or memory ran out. */
static struct packed *mirror_of(struct assembly *assembly, const struct stream *stream)
{
	return stream->mirror ? mirrors_get(&assembly->mirrors, stream->mirror) : NULL;
}

static int add_mapping(struct stream *stream, const struct known_file *file,
		       const struct mapping_record *record)
{
	stream->first_open = stream->set.count;
	stream->mirror = record->mirror;
	if (ARRAY_RESERVE(stream->open, stream->open_capacity,
			  stream->set.count + MAX_MODULES_PER_FILE) < 0)
		return -ENOMEM;

	int r = known_file_capture(file, &record->mapping, &stream->set);

	for (size_t i = stream->first_open; i < stream->set.count; i++)
		open_capture_init(&stream->open[i], &stream->set.captures[i], record);
	return r;
}

void assembly_begin_mapping(struct assembly *assembly, const struct mapping_record *record)
{
	const struct known_file *file =
		known_files_find(assembly->known_files, &record->mapping.file);
	struct stream *stream = open_stream(assembly, record->stream, record->serial);

	if (!stream || add_mapping(stream, file, record) < 0)
		report_no_memory(assembly);
}

static void check_memory(struct assembly *assembly, struct capture *capture, int result)
{
	if (result >= 0)
		return;
	capture->has_holes = true;
	report_no_memory(assembly);
}

/* Puts a fingerprinted chunk into the mirror. For NULL, the mirror forgets the older one. */
static void update_mirror(struct assembly *assembly, struct packed *mirror, uint64_t address,
			  struct packed_chunk *chunk)
{
	if (chunk && packed_put(mirror, chunk) == 0)
		return;
	packed_remove(mirror, address);
	if (chunk)
		report_no_memory(assembly);
}

void assembly_add_chunk(struct assembly *assembly, const struct chunk_record *record)
{
	_cleanup_(packed_chunk_release_p) struct packed_chunk *chunk = NULL;
	struct stream *stream = find_stream(assembly, record->stream);

	if (!stream)
		return;
	for (size_t i = stream->first_open; i < stream->set.count; i++) {
		struct capture *capture = &stream->set.captures[i];
		int r = open_capture_add_chunk(&stream->open[i], capture, record, &chunk);

		check_memory(assembly, capture, r);
	}

	struct packed *mirror = record->is_fingerprinted ? mirror_of(assembly, stream) : NULL;

	if (mirror)
		update_mirror(assembly, mirror, record->address, chunk);
}

void assembly_add_run(struct assembly *assembly, const struct run_record *record)
{
	struct stream *stream = find_stream(assembly, record->stream);

	if (!stream)
		return;

	const struct packed *mirror = mirror_of(assembly, stream);

	for (size_t i = stream->first_open; i < stream->set.count; i++) {
		struct capture *capture = &stream->set.captures[i];
		int r = open_capture_add_run(&stream->open[i], capture, record, mirror);

		check_memory(assembly, capture, r);
	}
}

void assembly_inherit_mirror(struct assembly *assembly, const struct mirror_record *record)
{
	if (mirrors_inherit(&assembly->mirrors, record) < 0)
		report_no_memory(assembly);
}

/* Whether BPF has copied the module's counters at this moment, or some of them. */
static bool has_counters(const struct capture *capture, enum moment moment)
{
	bool dumps = module_dumps_parts(capture->tracked->module);

	if (capture->is_shared || moment >= MOMENT_FORK)
		return false;
	if (moment <= MOMENT_BIRTH)
		return true;
	return dumps == (moment <= MOMENT_DUMP_END);
}

static bool is_in_dump(enum moment moment)
{
	return moment == MOMENT_DUMP_BEGIN || moment == MOMENT_DUMP_END;
}

static void report_stray_sum(struct findings *findings, const struct capture *capture)
{
	findings_add(findings, &cause_ring_full, capture->tracked->module->path,
		     "the agent was far behind, and BPF added up words that are needed one by one");
}

/* Reports a capture that lacks some of its counters, and sets its `has_holes`. */
static void check_for_holes(struct findings *findings, struct capture *capture,
			    const struct open_capture *open, const struct snapshot_record *record)
{
	const char *path = capture->tracked->module->path;

	if (record->flags & SNAPSHOT_DROPPED)
		findings_add(findings, &cause_ring_full, path,
			     "the BPF ring had no room for its counters");
	else if (record->flags & SNAPSHOT_REAPED)
		findings_add(findings, &unreadable_page, path,
			     "the kernel took the memory back before the process ended");
	else if (open->unreadable_chunks)
		findings_add(findings, &unreadable_page, path,
			     "%llu KiB of its counters were swapped out, migrating or protected",
			     (unsigned long long)open->unreadable_chunks * CHUNK_BYTES / 1024);
	else if (open->lacks_repeated)
		findings_add(findings, &cause_not_copied, path,
			     "the agent had not kept the counters that BPF left out as unchanged");
	else if (open->has_stray_sum)
		report_stray_sum(findings, capture);
	else if (!is_in_dump(record->moment) && !capture_is_whole(capture))
		findings_add(findings, &cause_not_copied, path,
			     "its counters lie outside what was copied before it had been read");
	else
		return;
	capture->has_holes = true;
}

/* Reads what follows a snapshot record: the stack, the dump's path and the working directory. */
static int read_text(struct capture_set *set, const struct snapshot_record *record)
{
	const char *text = (const char *)(record + 1);
	const char *path = text + record->stack_bytes;
	const char *directory = path + record->path_bytes;

	if (record->stack_bytes) {
		set->stack = malloc(sizeof(*set->stack));
		if (!set->stack)
			return -ENOMEM;
		memcpy(set->stack, text, sizeof(*set->stack));
	}
	if (record->path_bytes && !(set->path = strndup(path, record->path_bytes)))
		return -ENOMEM;
	if (!(record->flags & SNAPSHOT_HAS_DIRECTORY))
		return 0;
	if (record->directory_bytes)
		set->directory = locate_path(directory, record->directory_bytes);
	else
		set->directory = strdup("/");
	return set->directory ? 0 : -ENOMEM;
}

/* Finishes a capture of a dump, and sees to it that BPF has the index for the next. */
static void finish_dumped(struct known_files *known_files, struct capture *capture,
			  const struct open_capture *open)
{
	if (open->is_narrowed) {
		capture->dump_flags = capture_dump_flags(capture);
		capture->copied = open->parts;
	}
	if (capture->parts)
		part_indexes_use(&known_files->part_indexes, &known_files->tracer->tables,
				 capture->parts);
}

static void apply_stream(struct assembly *assembly, struct stream *stream,
			 const struct snapshot_record *record)
{
	struct collection *collection = assembly->known_files->collection;
	struct capture_set *set = &stream->set;

	set->record = *record;
	set->process = tree_find(&collection->tree, record->head.process);
	if (set->count && read_text(set, record) < 0)
		report_no_memory(assembly);
	for (size_t i = 0; i < set->count; i++) {
		if (!has_counters(&set->captures[i], record->moment))
			continue;
		check_for_holes(collection_blame(collection, set->process), &set->captures[i],
				&stream->open[i], record);
		if (is_in_dump(record->moment))
			finish_dumped(assembly->known_files, &set->captures[i], &stream->open[i]);
	}
	if (series_note_snapshot(&assembly->series, set) < 0)
		report_no_memory(assembly);
	spaces_apply(assembly->spaces, set);
	for (size_t i = 0; i < set->count; i++)
		if (set->captures[i].has_sums)
			report_stray_sum(collection_blame(collection, set->process),
					 &set->captures[i]);
	if (record->moment <= MOMENT_EXEC)
		stacks_end_space(assembly->stacks, set);
}

void assembly_finish(struct assembly *assembly, const struct snapshot_record *record)
{
	struct stream *stream = open_stream(assembly, record->stream, record->serial);

	sums_count(&assembly->spaces->sums, record);
	if (record->moment <= MOMENT_EXEC)
		mirrors_drop(&assembly->mirrors, record->space);
	if (!stream) {
		report_no_memory(assembly);
		return;
	}
	if (record->moment != MOMENT_FORK_CALL)
		apply_stream(assembly, stream, record);
	stream_deinit(stream);
	*stream = assembly->streams[--assembly->stream_count];
}

void assembly_add_series(struct assembly *assembly, const struct series_record *record)
{
	struct collection *collection = assembly->known_files->collection;
	_cleanup_(capture_set_deinit) struct capture_set set = {0};
	int r = series_add(&assembly->series, record, &set);

	if (r == -ENOENT)
		findings_add(collection_blame(collection, NULL), &cause_not_copied, NULL,
			     "the beginning of a dump is missing");
	else if (r < 0)
		report_no_memory(assembly);
	if (r <= 0)
		return;
	set.process = tree_find(&collection->tree, set.record.head.process);
	spaces_apply(assembly->spaces, &set);
}
