#include "source/region/contents.h"

#include <errno.h>

#include "base/file.h"
#include "source/pages.h"

#define WORDS_PER_READ 2048
/* A slice grows by steps of STEP_BYTES of counters, until it has SLICE_WORDS words. */
#define STEP_BYTES (64 << 10)
#define SLICE_WORDS 8192
/* Up to this size, reading the holes is cheaper than looking for them. */
#define FEW_BYTES (32 << 10)

void contents_deinit(struct contents *contents)
{
	snapshot_deinit(&contents->words);
	snapshot_deinit(&contents->baseline);
	buffer_deinit(&contents->note);
}

/*
 * Lists where the spans overlap the sections that have links, or those that have none. Nothing else
 * is read, since the spans come from the program.
 */
static void list_pieces(struct contents *contents, const struct protocol_message *message,
			const struct section *sections, size_t section_count, bool with_links)
{
	for (const struct protocol_span *span = message->spans;
	     span < message->spans + message->span_count; span++) {
		for (size_t i = 0; i < section_count; i++) {
			uint64_t start = MAX(span->address, sections[i].address);
			uint64_t end = MIN(span->address + ALIGN_UP(span->size, 8),
					   sections[i].address + sections[i].size);

			if (start >= end || sections[i].has_links != with_links)
				continue;
			contents->pieces[contents->piece_count++] = (struct piece){
				.section = {start, end - start, sections[i].fill, with_links},
				.offset = span->offset + (start - span->address),
			};
		}
	}
}

/* -ESTALE when no span covers the module's counters. */
static int plan_slices(struct contents *contents, const struct protocol_message *message,
		       const struct module *module)
{
	/* Named counters are matched with their names and their baseline all at once. */
	const struct section all = {.size = MODULE_MAX_COUNTER_BYTES, .has_links = true};

	if (!module) {
		list_pieces(contents, message, &all, 1, true);
		return 0;
	}
	list_pieces(contents, message, module->sections, module->section_count, false);
	list_pieces(contents, message, module->sections, module->section_count, true);
	for (size_t i = 0; i < message->span_count; i++)
		if (module->home - message->spans[i].address < message->spans[i].size)
			return 0;
	return -ESTALE;
}

static void advance(struct piece *piece, uint64_t bytes)
{
	piece->section.address += bytes;
	piece->section.size -= bytes;
	piece->offset += bytes;
	piece->data_bytes -= MIN(bytes, piece->data_bytes);
}

/* Skips the hole that the piece begins with, if any, and sets `data_bytes`. */
static int find_data(struct piece *piece, int fd)
{
	/* A hole reads as zeros, which must be recorded when the initial value is not zero. */
	if (piece->section.fill || piece->section.size <= FEW_BYTES) {
		piece->data_bytes = piece->section.size;
		return 0;
	}

	off_t data = lseek(fd, piece->offset, SEEK_DATA);
	off_t hole = data < 0 ? data : lseek(fd, data, SEEK_HOLE);

	if (hole < 0 && errno != ENXIO)
		return -errno;
	if (hole < 0) {
		advance(piece, piece->section.size);
		return 0;
	}
	advance(piece, MIN(data - piece->offset, piece->section.size));
	piece->data_bytes = MIN((uint64_t)(hole - data), piece->section.size);
	return 0;
}

/* Appends the words of the piece's next step. */
static int read_step(struct piece *piece, int fd, struct spare_memory *spare,
		     struct snapshot *words)
{
	bool is_mapped = spare && spare_memory_has(spare, piece->offset, piece->section.size);
	int r = is_mapped || piece->data_bytes ? 0 : find_data(piece, fd);
	struct section step = piece->section;

	if (r < 0)
		return r;
	step.size = MIN(is_mapped ? step.size : piece->data_bytes, STEP_BYTES);
	if (is_mapped)
		r = spare_memory_take(spare, piece->offset, piece->section, &step.size, words);
	else
		r = pages_read(fd, piece->offset, step, words);
	advance(piece, step.size);
	return r;
}

static int read_baseline(struct snapshot *baseline, int fd, const struct protocol_message *message)
{
	struct protocol_word words[WORDS_PER_READ];
	int r = 0;

	for (uint64_t done = 0; r == 0 && done < message->baseline_count; done += WORDS_PER_READ) {
		size_t count = MIN(message->baseline_count - done, WORDS_PER_READ);

		r = file_read_at(fd, words, count * sizeof(words[0]),
				 message->baseline_offset + done * sizeof(words[0]));
		for (size_t i = 0; r == 0 && i < count; i++) {
			if (!words[i].value)
				return -EINVAL;
			r = snapshot_append(baseline, words[i].address, words[i].value);
		}
	}
	return r;
}

static int read_note(struct buffer *note, int fd, uint64_t offset, uint64_t size)
{
	if (size > PROTOCOL_MAX_NOTE_BYTES)
		return -EINVAL;
	buffer_deinit(note);
	if (!size)
		return 0;
	return buffer_zeros(note, size) ? file_read_at(fd, note->data, size, offset) : -ENOMEM;
}

static int explain(int r, struct error *error)
{
	if (r == -ESTALE)
		return error_set(error, r, "its region does not match the file, which has changed");
	if (r == -EINVAL || r == -ENODATA)
		return error_set(error, -EBADMSG, "its region is damaged");
	return error_system(error, r, "cannot read its region");
}

int contents_open(struct contents *contents, int fd, const struct protocol_message *message,
		  const struct module *module, struct error *error)
{
	int r = file_read_at(fd, &contents->header, sizeof(contents->header), 0);

	if (r == 0 && !contents->header.live)
		return 0;
	contents->baseline.count = contents->piece_count = contents->pieces_done = 0;
	contents->slicing = (struct slicing){0};
	if (r == 0)
		r = read_note(&contents->note, fd, message->note_offset,
			      contents->header.note_size);
	/* Earlier runtimes send a baseline for a compiler's counters too, which nothing needs. */
	if (r == 0 && !module)
		r = read_baseline(&contents->baseline, fd, message);
	if (r == 0)
		r = plan_slices(contents, message, module);
	if (r < 0)
		return explain(r, error);

	const struct snapshot *baseline = contents->baseline.count ? &contents->baseline : NULL;

	contents->sample = (struct sample){
		.now = &contents->words,
		.before = message->flags & REGION_HOLDS_BASELINE ? baseline : NULL,
		.inherited = baseline,
		.slicing = &contents->slicing,
		.forked = message->flags & REGION_FORKED,
		.bias = message->bias,
		.note = contents->note.data,
		.note_size = contents->note.size,
	};
	return 0;
}

int contents_read_slice(struct contents *contents, int fd, struct spare_memory *spare,
			struct error *error)
{
	struct snapshot *words = &contents->words;
	bool has_links = false;

	words->count = 0;
	while (contents->pieces_done < contents->piece_count) {
		struct piece *piece = &contents->pieces[contents->pieces_done];

		/* The pieces with links are a slice of their own, as their addresses start over. */
		if (!has_links && words->count >= (piece->section.has_links ? 1 : SLICE_WORDS))
			return 0;
		has_links = piece->section.has_links;

		int r = read_step(piece, fd, spare, words);

		if (r < 0)
			return explain(r, error);
		contents->pieces_done += !piece->section.size;
	}
	contents->slicing.is_last = true;
	return 0;
}
