/*
 * C++, Rust and C's cleanup attribute share one format. After a short header comes a table of call
 * sites by rising address: a range of code, its landing pad or 0, and an action.
 */
#include "toolchain/code/graph/landing_pads.h"

#include <dwarf.h>
#include <errno.h>

#define MAX_HEADER_BYTES 40
#define MAX_TABLE_BYTES (4 * GRAPH_MAX_FUNCTION_BYTES)

struct header {
	uint64_t pad_base;
	uint8_t encoding;
	uint64_t table, table_size;
};

static int read_header(const struct elf_file *file, const struct frame *frame, struct header *out)
{
	const Elf64_Phdr *segment = elf_file_segment(file, frame->lsda, 1);
	uint8_t bytes[MAX_HEADER_BYTES];
	struct error ignored;

	if (!segment)
		return -EBADMSG;

	size_t size = MIN(sizeof(bytes), segment->p_memsz - (frame->lsda - segment->p_vaddr));
	struct cursor at = cursor_make("LSDA", bytes, size);

	if (elf_file_read(file, frame->lsda, bytes, size, &ignored) < 0)
		return -EBADMSG;

	uint8_t encoding = cursor_u8(&at);

	out->pad_base = frame->function.start;
	if (encoding != DW_EH_PE_omit) {
		out->pad_base = encoding & DW_EH_PE_pcrel ? frame->lsda + at.offset : 0;
		out->pad_base += frames_read_encoded(&at, encoding, file->pointer_size);
	}
	if (cursor_u8(&at) != DW_EH_PE_omit)
		cursor_uleb(&at); /* where the types that are caught lie */
	out->encoding = cursor_u8(&at);
	out->table_size = cursor_uleb(&at);
	out->table = frame->lsda + at.offset;
	return at.failed || out->table_size > MAX_TABLE_BYTES ? -EBADMSG : 0;
}

int landing_pads_read(struct flow *flow, const struct frame *frame)
{
	const struct elf_file *file = flow->values.image->file;
	const struct listing *listing = &flow->listing;
	struct header header;
	struct error ignored;

	if (!frame || !frame->lsda)
		return 0;

	int r = read_header(file, frame, &header);

	if (r < 0 || !header.table_size)
		return r;

	_cleanup_free_ uint8_t *bytes = malloc(header.table_size);

	if (!bytes)
		return -ENOMEM;
	if (elf_file_read(file, header.table, bytes, header.table_size, &ignored) < 0)
		return -EBADMSG;

	struct cursor at = cursor_make("LSDA", bytes, header.table_size);
	size_t index = listing_find(listing, frame->function.start);

	while (cursor_left(&at)) {
		uint64_t start = frame->function.start +
				 frames_read_encoded(&at, header.encoding, file->pointer_size);
		uint64_t end =
			start + frames_read_encoded(&at, header.encoding, file->pointer_size);
		uint64_t offset = frames_read_encoded(&at, header.encoding, file->pointer_size);
		uint32_t pad = listing_find(listing, header.pad_base + offset);

		cursor_uleb(&at);
		if (at.failed)
			return -EBADMSG;
		if (!offset || pad == NO_INSTRUCTION)
			continue;
		for (; index < listing->count && listing->instructions[index].address < end;
		     index++) {
			const struct instruction *call = &listing->instructions[index];

			if (call->control == CONTROL_CALL && call->address + call->size > start) {
				flow->marks[index].landing_pad = pad;
				flow->marks[pad].is_target = true;
				flow->marks[pad].is_landing_pad = true;
			}
		}
	}
	return 0;
}
