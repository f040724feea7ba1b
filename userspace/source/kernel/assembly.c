#include "source/kernel/assembly.h"

#include <errno.h>

#include "base/array.h"
#include "source/kernel/locate.h"

const struct cause cause_ring_full = {
	.id = "ring-full",
	.is_loss = true,
	.fix = "raise --ring-size, or link the program with 'profkeep flags'",
};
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
	uint64_t *unreadable_chunks; /* a count for each of set.captures */
	size_t unreadable_capacity;
	size_t first_open; /* the captures from here on belong to the current mapping */
};

static void stream_deinit(struct stream *stream)
{
	capture_set_deinit(&stream->set);
	free(stream->unreadable_chunks);
}

void assembly_deinit(struct assembly *assembly)
{
	for (size_t i = 0; i < assembly->stream_count; i++)
		stream_deinit(&assembly->streams[i]);
	free(assembly->streams);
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

static int add_mapping(struct stream *stream, const struct known_file *file,
		       const struct mapping_record *record)
{
	stream->first_open = stream->set.count;
	if (ARRAY_RESERVE(stream->unreadable_chunks, stream->unreadable_capacity,
			  stream->set.count + MAX_MODULES_PER_FILE) < 0)
		return -ENOMEM;

	int r = known_file_capture(file, &record->mapping, &stream->set);

	for (size_t i = stream->first_open; i < stream->set.count; i++) {
		stream->set.captures[i].copied = record->copied;
		stream->set.captures[i].dump_flags = record->dump_flags;
		stream->set.captures[i].list = record->list;
		stream->unreadable_chunks[i] = 0;
	}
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

/* Adds the part of a chunk, at the file's address `base`, that lies in the section. */
static int add_lines(struct snapshot *words, const struct section *section, uint64_t base,
		     const struct chunk_record *record)
{
	static const uint8_t zeros[LINE_BYTES];
	const uint8_t *next = (const uint8_t *)record->lines;
	int r = 0;

	if (record->line_mask == UINT64_MAX && base >= section->address &&
	    base + CHUNK_BYTES <= section->address + section->size)
		return snapshot_append_memory(words, base, next, CHUNK_BYTES, section->fill);
	for (uint64_t left = section->fill ? UINT64_MAX : record->line_mask; r == 0 && left;
	     left &= left - 1) {
		int line = __builtin_ctzll(left);
		uint64_t address = base + line * LINE_BYTES, start = MAX(address, section->address);
		uint64_t end = MIN(address + LINE_BYTES, section->address + section->size);
		const uint8_t *bytes = zeros;

		if (record->line_mask >> line & 1) {
			bytes = next;
			next += LINE_BYTES;
		}
		if (start < end)
			r = snapshot_append_memory(words, start, bytes + (start - address),
						   end - start, section->fill);
	}
	return r;
}

void assembly_add_chunk(struct assembly *assembly, const struct chunk_record *record)
{
	struct stream *stream = find_stream(assembly, record->stream);

	for (size_t i = stream ? stream->first_open : 0; stream && i < stream->set.count; i++) {
		struct capture *capture = &stream->set.captures[i];
		const struct placement *placement = capture->placement;
		uint64_t base = record->address - capture->bias;

		for (const struct section *section = placement->sections;
		     section < placement->sections + placement->section_count; section++) {
			if (base >= section->address + section->size ||
			    base + CHUNK_BYTES <= section->address)
				continue;
			if (record->unreadable) {
				stream->unreadable_chunks[i]++;
			} else if (add_lines(&capture->words, section, base, record) < 0) {
				capture->has_holes = true;
				report_no_memory(assembly);
			}
		}
	}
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

/* Reports a capture that lacks some of its counters, and sets its `has_holes`. */
static void check_for_holes(struct findings *findings, struct capture *capture,
			    uint64_t unreadable_chunks, const struct snapshot_record *record)
{
	const char *path = capture->tracked->module->path;
	bool is_partial = record->moment == MOMENT_DUMP_BEGIN || record->moment == MOMENT_DUMP_END;

	if (record->flags & SNAPSHOT_DROPPED)
		findings_add(findings, &cause_ring_full, path,
			     "the BPF ring had no room for its counters");
	else if (record->flags & SNAPSHOT_REAPED)
		findings_add(findings, &unreadable_page, path,
			     "the kernel took the memory back before the process ended");
	else if (unreadable_chunks)
		findings_add(findings, &unreadable_page, path,
			     "%llu KiB of its counters were swapped out, migrating or protected",
			     (unsigned long long)unreadable_chunks * CHUNK_BYTES / 1024);
	else if (!is_partial && !capture_is_whole(capture))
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

void assembly_finish(struct assembly *assembly, const struct snapshot_record *record)
{
	struct collection *collection = assembly->known_files->collection;
	struct stream *stream = open_stream(assembly, record->stream, record->serial);

	if (!stream) {
		report_no_memory(assembly);
		return;
	}

	struct capture_set *set = &stream->set;

	set->record = *record;
	set->process = tree_find(&collection->tree, record->head.process);
	if (set->count && read_text(set, record) < 0)
		report_no_memory(assembly);
	for (size_t i = 0; i < set->count; i++)
		if (has_counters(&set->captures[i], record->moment))
			check_for_holes(collection_blame(collection, set->process),
					&set->captures[i], stream->unreadable_chunks[i], record);
	spaces_apply(assembly->spaces, set);
	if (record->moment <= MOMENT_EXEC)
		stacks_end_space(assembly->stacks, set);
	stream_deinit(stream);
	*stream = assembly->streams[--assembly->stream_count];
}
