/*
 * .eh_frame is a run of records. A "common" record (CIE) says how addresses are encoded, and every
 * other record (FDE) points back to a common record, and gives a function's start and size. The
 * sorted index .eh_frame_hdr would not do: it has no sizes, and GCC's static links leave it out.
 */
#include "toolchain/code/frames.h"

#include <dwarf.h>
#include <errno.h>

#include "base/array.h"
#include "base/cursor.h"

/* What a common record says of the records that use it. */
struct common {
	uint64_t offset;
	uint8_t address_encoding;
	uint8_t lsda_encoding;
	bool has_extra_data;
};

struct frame_reader {
	struct buffer bytes;
	struct cursor at;
	uint64_t address; /* of the section */
	size_t width;
	struct common common;
};

uint64_t frames_read_encoded(struct cursor *cursor, uint8_t encoding, size_t pointer_size)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_uint(cursor, pointer_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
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

static struct common read_common(const struct frame_reader *reader, uint64_t offset)
{
	struct cursor cursor = cursor_make(".eh_frame", reader->bytes.data, reader->bytes.size);
	struct common common = {offset, DW_EH_PE_omit, DW_EH_PE_omit, false};

	cursor_seek(&cursor, offset);
	cursor_bytes(&cursor, 9); /* the length, a zero and the version */

	const char *letters = cursor_string(&cursor);

	if (*letters != 'z') {
		if (!cursor.failed)
			common.address_encoding = DW_EH_PE_absptr;
		return common;
	}
	common.has_extra_data = true;
	/* Two alignments, the return register, and the size of what the letters describe. */
	for (int i = 0; i < 4; i++)
		cursor_uleb(&cursor);
	for (letters++; *letters == 'P' || *letters == 'L'; letters++) {
		uint8_t encoding = cursor_u8(&cursor);

		if (*letters == 'P')
			frames_read_encoded(&cursor, encoding, reader->width);
		else
			common.lsda_encoding = encoding;
	}

	uint8_t encoding = cursor_u8(&cursor);

	if (*letters == 'R' && !cursor.failed)
		common.address_encoding = encoding;
	return common;
}

static void reader_init(struct frame_reader *reader, const struct elf_file *file)
{
	const struct elf_section *section = elf_file_section(file, ".eh_frame");
	struct error ignored;

	*reader = (struct frame_reader){.width = file->pointer_size, .common.offset = UINT64_MAX};
	if (!section || elf_file_read_section(file, section, &reader->bytes, &ignored) < 0)
		return;
	reader->address = section->address;
	reader->at = cursor_make(section->name, reader->bytes.data, reader->bytes.size);
}

static void reader_deinit(struct frame_reader *reader)
{
	buffer_deinit(&reader->bytes);
}

/* Zero stands for no address, whatever the encoding. */
static uint64_t read_address(const struct frame_reader *reader, struct cursor *record,
			     uint8_t encoding)
{
	uint64_t base = encoding & DW_EH_PE_pcrel ? reader->address + record->offset : 0;
	uint64_t value = frames_read_encoded(record, encoding, reader->width);

	return value ? base + value : 0;
}

/* Reads what follows a record's bounds. */
static void read_details(const struct frame_reader *reader, struct cursor record,
			 struct frame *frame)
{
	if (reader->common.has_extra_data) {
		struct cursor extra = cursor_slice(&record, cursor_uleb(&record));

		if (reader->common.lsda_encoding != DW_EH_PE_omit)
			frame->lsda = read_address(reader, &extra, reader->common.lsda_encoding);
	}

	/* A function's first rule follows an advance past the instruction that it describes. */
	uint8_t rule = cursor_u8(&record);

	frame->starts_in_frame = rule == DW_CFA_def_cfa || rule == DW_CFA_def_cfa_offset ||
				 rule == DW_CFA_def_cfa_register ||
				 rule == DW_CFA_def_cfa_expression ||
				 (rule & 0xc0) == DW_CFA_offset;
}

static bool reader_next(struct frame_reader *reader, struct frame *frame)
{
	while (cursor_left(&reader->at)) {
		uint32_t length = cursor_u32(&reader->at);
		struct cursor record = cursor_slice(&reader->at, length);
		uint64_t offset = record.offset;
		uint32_t distance = cursor_u32(&record);

		if (!length)
			break;
		if (!distance)
			continue;
		if (reader->common.offset != offset - distance)
			reader->common = read_common(reader, offset - distance);

		uint8_t encoding = reader->common.address_encoding;
		uint64_t start = read_address(reader, &record, encoding);
		uint64_t end = start + frames_read_encoded(&record, encoding, reader->width);

		if (record.failed || !start || end <= start)
			continue;
		*frame = (struct frame){.function = {start, end}};
		read_details(reader, record, frame);
		return true;
	}
	return false;
}

/* Compares frames too, which begin with their function. */
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

void frames_read(struct code *code)
{
	_cleanup_(reader_deinit) struct frame_reader reader;
	struct frame frame;

	for (reader_init(&reader, code->file); reader_next(&reader, &frame);) {
		if (ARRAY_RESERVE(code->functions, code->function_capacity,
				  code->function_count + 1) < 0) {
			code->failed = true;
			break;
		}
		code->functions[code->function_count++] = frame.function;
	}
	array_sort_nearly_sorted(code->functions, code->function_count, sizeof(*code->functions),
				 compare_functions);
}

int frames_list(const struct elf_file *file, struct frame **out, size_t *out_count)
{
	_cleanup_(reader_deinit) struct frame_reader reader;
	_cleanup_free_ struct frame *frames = NULL;
	size_t count = 0, capacity = 0;
	struct frame frame;

	for (reader_init(&reader, file); reader_next(&reader, &frame);) {
		if (ARRAY_RESERVE(frames, capacity, count + 1) < 0)
			return -ENOMEM;
		if (count) {
			frame.previous = frames[count - 1].function.start;
			frames[count - 1].next = frame.function.start;
		}
		frames[count++] = frame;
	}
	array_sort_nearly_sorted(frames, count, sizeof(*frames), compare_functions);
	*out = TAKE_PTR(frames);
	*out_count = count;
	return 0;
}
