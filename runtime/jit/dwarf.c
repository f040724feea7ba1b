#include "dwarf.h"

enum {
	TAG_COMPILE_UNIT = 0x11,
	TAG_INLINED_SUBROUTINE = 0x1d,
	TAG_SUBPROGRAM = 0x2e,
	AT_NAME = 0x03,
	AT_STMT_LIST = 0x10,
	AT_LOW_PC = 0x11,
	AT_HIGH_PC = 0x12,
	AT_INLINE = 0x20,
	AT_ABSTRACT_ORIGIN = 0x31,
	AT_DECL_FILE = 0x3a,
	AT_EXTERNAL = 0x3f,
	AT_CALL_FILE = 0x58,
	AT_CALL_LINE = 0x59,
	AT_LINKAGE_NAME = 0x6e,
	FORM_ADDR = 0x01,
	FORM_DATA4 = 0x06,
	FORM_STRING = 0x08,
	FORM_DATA1 = 0x0b,
	FORM_REF4 = 0x13,
	FORM_SEC_OFFSET = 0x17,
	FORM_FLAG_PRESENT = 0x19,
	WAS_INLINED = 1,
	LINE_COPY = 1,
	LINE_ADVANCE_PC = 2,
	LINE_ADVANCE_LINE = 3,
	LINE_SET_FILE = 4,
	LINE_END_SEQUENCE = 1,
	LINE_SET_ADDRESS = 2,
};

/* The kinds of entry. An inlined call has no name itself, but refers to an origin that has. */
enum {
	ABBREV_UNIT = 1,
	ABBREV_FUNCTION,
	ABBREV_ORIGIN,
	ABBREV_INLINED_CALL
};

void jit_dwarf_put_abbrevs(struct jit_writer *out)
{
	/* clang-format off */
	static const uint8_t abbrevs[] = {
		ABBREV_UNIT, TAG_COMPILE_UNIT, true,
		AT_NAME, FORM_STRING, AT_LOW_PC, FORM_ADDR, AT_HIGH_PC, FORM_DATA4,
		AT_STMT_LIST, FORM_SEC_OFFSET, 0, 0,
		ABBREV_FUNCTION, TAG_SUBPROGRAM, true,
		AT_NAME, FORM_STRING, AT_LOW_PC, FORM_ADDR, AT_HIGH_PC, FORM_DATA4,
		AT_EXTERNAL, FORM_FLAG_PRESENT, 0, 0,
		ABBREV_ORIGIN, TAG_SUBPROGRAM, false,
		AT_NAME, FORM_STRING, AT_LINKAGE_NAME, FORM_STRING, AT_INLINE, FORM_DATA1,
		AT_DECL_FILE, FORM_DATA1, 0, 0,
		ABBREV_INLINED_CALL, TAG_INLINED_SUBROUTINE, true,
		AT_ABSTRACT_ORIGIN, FORM_REF4, AT_LOW_PC, FORM_ADDR, AT_HIGH_PC, FORM_DATA4,
		AT_CALL_FILE, FORM_DATA4, AT_CALL_LINE, FORM_DATA4, 0, 0,
		0,
	};
	/* clang-format on */

	jit_put(out, abbrevs, sizeof(abbrevs));
}

static bool starts_file(const struct profkeep_jit_function *function, size_t i)
{
	return i == 0 || function->lines[i].file != function->lines[i - 1].file;
}

static void put_file(struct jit_writer *out, const char *file)
{
	jit_put_text(out, file);
	jit_put(out, NULL, 3); /* directory, time, size */
}

/* The files are numbered from 1: first one for each inlined call, and then those of the lines. */
static void put_line_header(struct jit_writer *out, const struct profkeep_jit_function *function)
{
	/*
	 * The instruction size, operations per instruction, is_stmt, line base, line range and
	 * first special opcode; then how many operands each of the four standard opcodes has.
	 */
	static const uint8_t rules[] = {1, 1, 1, 0, 1, LINE_SET_FILE + 1, 0, 1, 1, 1};
	size_t start = jit_begin_length(out);

	jit_put(out, rules, sizeof(rules));
	jit_put_text(out, ""); /* no directories */
	for (size_t i = 0; i < function->inline_count; i++)
		put_file(out, function->inlines[i].call_file);
	for (size_t i = 0; i < function->line_count; i++)
		if (starts_file(function, i))
			put_file(out, function->lines[i].file);
	jit_put_text(out, "");
	jit_end_length(out, start);
}

static void put_line_step(struct jit_writer *out, uint8_t opcode, int64_t operand)
{
	jit_put_uint(out, opcode, 1);
	jit_put_leb(out, operand);
}

void jit_dwarf_put_lines(struct jit_writer *out, const struct profkeep_jit_function *function)
{
	const struct profkeep_jit_line *lines = function->lines;
	struct profkeep_jit_line last = {.line = 1};
	size_t start = jit_begin_length(out), file = function->inline_count;

	jit_put_uint(out, 4, 2);
	put_line_header(out, function);
	jit_put(out, (const uint8_t[]){0, 9, LINE_SET_ADDRESS}, 3);
	jit_put_uint(out, function->address, 8);
	for (size_t i = 0; i < function->line_count; last = lines[i++]) {
		if (starts_file(function, i))
			put_line_step(out, LINE_SET_FILE, ++file);
		put_line_step(out, LINE_ADVANCE_PC, lines[i].offset - last.offset);
		put_line_step(out, LINE_ADVANCE_LINE, (int64_t)lines[i].line - last.line);
		jit_put_uint(out, LINE_COPY, 1);
	}
	put_line_step(out, LINE_ADVANCE_PC, function->size - last.offset);
	jit_put(out, (const uint8_t[]){0, 1, LINE_END_SEQUENCE}, 3);
	jit_end_length(out, start);
}

static void put_named_range(struct jit_writer *out, uint8_t abbrev, const char *name,
			    const struct profkeep_jit_function *function)
{
	jit_put_uint(out, abbrev, 1);
	jit_put_text(out, name);
	jit_put_uint(out, function->address, 8);
	jit_put_uint(out, function->size, 4);
}

/* Without a linkage name, addr2line's first answer names the function around the call instead. */
static void put_origin(struct jit_writer *out, const struct profkeep_jit_inline *call)
{
	jit_put_uint(out, ABBREV_ORIGIN, 1);
	jit_put_text(out, call->name);
	jit_put_text(out, call->name);
	jit_put_uint(out, WAS_INLINED, 1);
	/* 0 is no file. perf 7.2 finds the file of a call only if the callee has this attribute. */
	jit_put_uint(out, 0, 1);
}

/* `first_origin` is an offset in the unit. A zero ends the children of an entry. */
static void put_inlined_calls(struct jit_writer *out, const struct profkeep_jit_function *function,
			      size_t first_origin)
{
	struct jit_writer origins = {NULL, first_origin};
	size_t open_calls = 0;

	for (size_t i = 0; i < function->inline_count; i++) {
		const struct profkeep_jit_inline *call = &function->inlines[i];

		jit_put(out, NULL, open_calls - call->depth);
		open_calls = call->depth + 1;
		jit_put_uint(out, ABBREV_INLINED_CALL, 1);
		jit_put_uint(out, origins.size, 4);
		jit_put_uint(out, function->address + call->offset, 8);
		jit_put_uint(out, call->size, 4);
		jit_put_uint(out, i + 1, 4);
		jit_put_uint(out, call->call_line, 4);
		put_origin(&origins, call);
	}
	jit_put(out, NULL, open_calls);
}

void jit_dwarf_put_unit(struct jit_writer *out, const struct profkeep_jit_function *function,
			size_t lines_offset)
{
	size_t start = jit_begin_length(out);

	jit_put_uint(out, 4, 2); /* version */
	jit_put_uint(out, 0, 4); /* where the abbreviations are */
	jit_put_uint(out, 8, 1); /* address size */
	put_named_range(out, ABBREV_UNIT, function->lines[0].file, function);
	jit_put_uint(out, lines_offset, 4);

	size_t first_origin = out->size - start;

	for (size_t i = 0; i < function->inline_count; i++)
		put_origin(out, &function->inlines[i]);
	put_named_range(out, ABBREV_FUNCTION, function->name, function);
	put_inlined_calls(out, function, first_origin);
	jit_put(out, NULL, 2); /* the ends of the function and the unit */
	jit_end_length(out, start);
}
