#include "source/kernel/assembly.h"

#include "base/array.h"
#include "source/kernel/locate.h"

static const struct cause ring_full = {
	"ring-full", true, "raise --ring-size, or link the program with 'profkeep flags'"};
static const struct cause unreadable_page = {
	"unreadable-page", true,
	"keep the program out of swap, or link it with 'profkeep flags', which reads any page"};
static const struct cause not_copied = {"counters-not-copied", true,
					"run it again, or link it with 'profkeep flags'"};

/* What a capture needs only until its snapshot is whole. */
struct origin {
	const struct known_file *file;
	size_t module_index;
	struct extent copied;
	uint64_t unreadable_chunks;
};

struct stream {
	uint32_t id;
	uint64_t serial;
	struct capture_set set;
	struct origin *origins; /* beside set.captures */
	size_t origin_capacity;
	size_t first_open; /* the captures from here on belong to the current mapping */
};

static void stream_deinit(struct stream *stream)
{
	capture_set_deinit(&stream->set);
	free(stream->origins);
}

void assembly_deinit(struct assembly *assembly)
{
	for (size_t i = 0; i < assembly->stream_count; i++)
		stream_deinit(&assembly->streams[i]);
	free(assembly->streams);
}

uint64_t mapping_bias(const struct mapping *mapping, const struct known_file *file)
{
	return mapping->anchor - file->binary->anchors[mapping->anchor_kind];
}

struct account *mapping_account(const struct mapping *mapping, const struct known_file *file,
				size_t index)
{
	struct account *account = file ? file->binary->accounts[index] : NULL;
	uint64_t home = account ? mapping_bias(mapping, file) + account->module->home : 0;

	return home >= mapping->shared.start && home < mapping->shared.end ? NULL : account;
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
	/* An unfinished one lost its last record, which BPF has counted. */
	if (stream)
		stream_deinit(stream);
	else if (ARRAY_RESERVE(assembly->streams, assembly->stream_capacity,
			       assembly->stream_count + 1) == 0)
		stream = &assembly->streams[assembly->stream_count++];
	if (stream)
		*stream = (struct stream){.id = id, .serial = serial};
	return stream;
}

static void report_no_memory(struct assembly *assembly, const struct account *account)
{
	findings_add(collection_blame(assembly->verdicts->collection, NULL), &not_copied,
		     account->module->path, "the agent ran out of memory");
}

void assembly_begin_mapping(struct assembly *assembly, const struct mapping_record *record)
{
	const struct known_file *file = verdicts_find(assembly->verdicts, &record->mapping.file);
	struct stream *stream = open_stream(assembly, record->stream, record->serial);

	if (stream)
		stream->first_open = stream->set.count;
	for (size_t i = 0; i < MAX_MODULES_PER_FILE; i++) {
		struct account *account = mapping_account(&record->mapping, file, i);

		if (!account)
			continue;
		if (stream &&
		    ARRAY_RESERVE(stream->origins, stream->origin_capacity,
				  stream->set.count + 1) == 0 &&
		    capture_set_add(&stream->set, account, mapping_bias(&record->mapping, file)))
			stream->origins[stream->set.count - 1] =
				(struct origin){file, i, record->copied, 0};
		else
			report_no_memory(assembly, account);
	}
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
		const struct module *module = capture->account->module;
		uint64_t base = record->address - capture->bias;

		for (const struct section *section = module->sections;
		     section < module->sections + module->section_count; section++) {
			if (base >= section->address + section->size ||
			    base + CHUNK_BYTES <= section->address)
				continue;
			if (record->unreadable) {
				stream->origins[i].unreadable_chunks++;
			} else if (add_lines(&capture->words, section, base, record) < 0) {
				capture->has_holes = true;
				report_no_memory(assembly, capture->account);
			}
		}
	}
}

static bool was_copied_whole(const struct capture *capture, const struct origin *origin)
{
	const struct module *module = capture->account->module;
	const struct section *last = &module->sections[module->section_count - 1];

	return capture->bias + module->sections[0].address >= origin->copied.start &&
	       capture->bias + last->address + last->size <= origin->copied.end;
}

static void check(struct findings *findings, struct capture *capture, const struct origin *origin,
		  const struct snapshot_record *record)
{
	const char *path = capture->account->module->path;

	if (record->flags & SNAPSHOT_DROPPED)
		findings_add(findings, &ring_full, path,
			     "the BPF ring had no room for its counters");
	else if (record->flags & SNAPSHOT_REAPED)
		findings_add(findings, &unreadable_page, path,
			     "the kernel took the memory back before the process ended");
	else if (origin->unreadable_chunks)
		findings_add(findings, &unreadable_page, path,
			     "%llu KiB of its counters were swapped out, migrating or protected",
			     (unsigned long long)origin->unreadable_chunks * CHUNK_BYTES / 1024);
	else if (!(record->flags & SNAPSHOT_PARTIAL) && !was_copied_whole(capture, origin))
		findings_add(findings, &not_copied, path,
			     "its counters lie outside what was copied before it had been read");
	else
		return;
	capture->has_holes = true;
}

/* Two modules can have objects of one name; the file is theirs whose path agrees most. */
static void find_locked_parts(struct stream *stream, const char *path)
{
	size_t best = 0, score;

	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < stream->set.count; i++) {
			const struct origin *origin = &stream->origins[i];
			int part =
				known_file_part(origin->file, origin->module_index, path, &score);

			best = MAX(best, score);
			stream->set.captures[i].locked_part = score == best ? part : -1;
		}
	}
}

void assembly_finish(struct assembly *assembly, const struct snapshot_record *record)
{
	struct collection *collection = assembly->verdicts->collection;
	struct stream *stream = open_stream(assembly, record->stream, record->serial);

	if (!stream)
		return;

	struct capture_set *set = &stream->set;
	_cleanup_free_ char *path = record->flags & SNAPSHOT_NAMED_LOCK
					    ? locate_path(record->path, record->path_bytes)
					    : NULL;

	set->space = record->space;
	set->moment = record->moment;
	set->flags = record->flags;
	set->locked_path = path;
	set->process = tree_find(&collection->tree, record->head.process);
	if ((record->flags & SNAPSHOT_NAMED_LOCK) && !path && set->count)
		report_no_memory(assembly, set->captures[0].account);
	else if (record->moment >= MOMENT_LOCK)
		find_locked_parts(stream, path);
	for (size_t i = 0; i < set->count; i++)
		if (record->moment < MOMENT_LOCK || set->captures[i].locked_part >= 0)
			check(collection_blame(collection, set->process), &set->captures[i],
			      &stream->origins[i], record);
		else
			set->captures[i].has_holes |= stream->origins[i].unreadable_chunks ||
						      (record->flags & SNAPSHOT_DROPPED);
	baselines_apply(assembly->baselines, set);
	stream_deinit(stream);
	*stream = assembly->streams[--assembly->stream_count];
}
