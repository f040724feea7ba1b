#include "source/region/contents.h"

#include <errno.h>

#include "base/file.h"
#include "source/pages.h"

#define WORDS_PER_READ 2048

void contents_deinit(struct contents *contents)
{
	snapshot_deinit(&contents->words);
	snapshot_deinit(&contents->baseline);
	buffer_deinit(&contents->note);
}

/* Appends a section's words. A spare is mapped already, so it is read in place. */
static int read_section(struct snapshot *words, int fd, const struct spare *spare, uint64_t offset,
			struct section section)
{
	if (!spare || offset + section.size > spare->size)
		return pages_read_sparse(fd, offset, section, words);
	return snapshot_append_memory(words, section.address, spare->memory + offset, section.size,
				      section.fill);
}

/*
 * Reads only where a span overlaps a section of counters in the ELF file, since the spans come from
 * the program. -ESTALE when no span covers the module's counters.
 */
static int read_words(struct snapshot *words, int fd, const struct spare *spare,
		      const struct protocol_message *message, const struct module *module)
{
	const struct section all = {.size = MODULE_MAX_COUNTER_BYTES};
	const struct section *sections = module ? module->sections : &all;
	size_t section_count = module ? module->section_count : 1;
	bool has_home = !module;
	int r = 0;

	for (const struct protocol_span *span = message->spans;
	     span < message->spans + message->span_count; span++) {
		has_home = has_home || module->home - span->address < span->size;
		for (size_t i = 0; r == 0 && i < section_count; i++) {
			uint64_t start = MAX(span->address, sections[i].address);
			uint64_t end = MIN(span->address + ALIGN_UP(span->size, 8),
					   sections[i].address + sections[i].size);

			if (start < end)
				r = read_section(
					words, fd, spare, span->offset + (start - span->address),
					(struct section){start, end - start, sections[i].fill});
		}
	}
	if (r < 0)
		return r;
	return has_home ? 0 : -ESTALE;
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

int contents_read(struct contents *contents, int fd, const struct spare *spare,
		  const struct protocol_message *message, const struct module *module,
		  struct error *error)
{
	int r = file_read_at(fd, &contents->header, sizeof(contents->header), 0);

	if (r == 0 && !contents->header.live)
		return 0;
	contents->words.count = contents->baseline.count = 0;
	if (r == 0)
		r = read_note(&contents->note, fd, message->note_offset,
			      contents->header.note_size);
	if (r == 0)
		r = read_baseline(&contents->baseline, fd, message);
	if (r == 0)
		r = read_words(&contents->words, fd, spare, message, module);
	if (r == -ESTALE)
		return error_set(error, r, "its region does not match the file, which has changed");
	if (r == -EINVAL || r == -ENODATA)
		return error_set(error, -EBADMSG, "its region is damaged");
	if (r < 0)
		return error_system(error, r, "cannot read its region");

	const struct snapshot *baseline = message->baseline_count ? &contents->baseline : NULL;

	contents->sample = (struct sample){
		.now = &contents->words,
		.before = message->flags & REGION_HOLDS_BASELINE ? baseline : NULL,
		.inherited = baseline,
		.forked = message->flags & REGION_FORKED,
		.bias = message->bias,
		.note = contents->note.data,
		.note_size = contents->note.size,
	};
	return 0;
}
