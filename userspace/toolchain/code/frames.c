/*
 * .eh_frame is a run of records. A "common" record (CIE) says how addresses are encoded, and every
 * other record (FDE) points back to a common record, and gives a function's start and size. The
 * sorted index .eh_frame_hdr would not do: it has no sizes, and GCC's static links leave it out.
 */
#include "toolchain/code/frames.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/cursor.h"

/* Reads a number in the format that the low four bits of `encoding` name. */
static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, size_t pointer_size)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_uint(cursor, pointer_size);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor->failed = true;
		return 0;
	}
}

/* How the records that use the common record at `offset` encode addresses. */
static uint8_t read_encoding(struct cursor cursor, uint64_t offset, size_t pointer_size)
{
	cursor_seek(&cursor, offset);
	cursor_bytes(&cursor, 9); /* the length, a zero and the version */

	const char *letters = cursor_string(&cursor);

	if (*letters != 'z')
		return cursor.failed ? DW_EH_PE_omit : DW_EH_PE_absptr;
	/* Two alignments, the return register, and the size of what the letters describe. */
	for (int i = 0; i < 4; i++)
		cursor_uleb(&cursor);
	for (letters++; *letters == 'P' || *letters == 'L'; letters++) {
		uint8_t encoding = cursor_u8(&cursor);

		if (*letters == 'P')
			read_encoded(&cursor, encoding, pointer_size);
	}

	uint8_t encoding = cursor_u8(&cursor);

	return *letters == 'R' && !cursor.failed ? encoding : DW_EH_PE_omit;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

void frames_read(struct code *code)
{
	const struct elf_section *section = elf_file_section(code->file, ".eh_frame");
	size_t width = code->file->pointer_size;
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	uint64_t common = UINT64_MAX;
	uint8_t encoding = DW_EH_PE_omit;
	struct error ignored;

	if (!section || elf_file_read_section(code->file, section, &bytes, &ignored) < 0)
		return;

	const struct cursor all = cursor_make(section->name, bytes.data, bytes.size);

	for (struct cursor at = all; cursor_left(&at);) {
		uint32_t length = cursor_u32(&at);
		struct cursor record = cursor_slice(&at, length);
		uint64_t offset = record.offset;
		uint32_t distance = cursor_u32(&record);

		if (!length)
			break;
		if (!distance)
			continue;
		if (common != offset - distance) {
			common = offset - distance;
			encoding = read_encoding(all, common, width);
		}

		uint64_t base = encoding & DW_EH_PE_pcrel ? section->address + record.offset : 0;
		uint64_t start = base + read_encoded(&record, encoding, width);
		uint64_t end = start + read_encoded(&record, encoding, width);

		if (record.failed || !start || end <= start)
			continue;
		if (ARRAY_RESERVE(code->functions, code->function_capacity,
				  code->function_count + 1) < 0) {
			code->failed = true;
			break;
		}
		code->functions[code->function_count++] = (struct function){start, end};
	}
	if (code->function_count)
		qsort(code->functions, code->function_count, sizeof(*code->functions),
		      compare_functions);
}
