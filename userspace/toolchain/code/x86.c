/*
 * An x86 instruction names an address by a field of four bytes, in one of three ways: as a distance
 * from the instruction's end, as an offset from the global offset table (GOT), or as the address
 * itself. The two bytes before the field tell which. The second of those bytes is often a "ModRM"
 * byte, whose top two and low three bits choose the addressing mode, and whose middle bits extend
 * the opcode.
 */
#include "toolchain/code/x86.h"

#include <string.h>

#include "toolchain/code/machine.h"

enum {
	OPCODE_ESCAPE = 0x0f,
	OPCODE_STORE = 0x89,
	OPCODE_LOAD = 0x8b,
	OPCODE_LEA = 0x8d,
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	OPCODE_INDIRECT = 0xff,
};

#define FIELD_BYTES 4
#define LEAD_BYTES 2	   /* before a field */
#define MIN_FILLER_NOPS 11 /* gold fills a gap of under 16 bytes without a jump */
#define MAX_FILLER_NOPS 64

static bool is_wide(const struct code *code)
{
	return code->file->machine == EM_X86_64;
}

static int32_t field_at(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static enum reference_kind kind_of_operand(uint8_t opcode, uint8_t modrm)
{
	if (opcode == OPCODE_INDIRECT && (modrm & 0x38) == 0x10)
		return REFERENCE_CALL;
	if (opcode == OPCODE_INDIRECT && (modrm & 0x38) == 0x20)
		return REFERENCE_JUMP;
	return REFERENCE_OPERAND;
}

/* How many bytes of a constant follow the field, in an instruction with a ModRM byte. */
static size_t constant_bytes(uint8_t opcode)
{
	if (opcode == 0x80 || opcode == 0x83 || opcode == 0xc6 || opcode == 0xf6)
		return 1;
	return opcode == 0x81 || opcode == 0xc7 ? 4 : 0;
}

/*
 * Reads the field at `address` in each way that the bytes before it allow, and returns the number
 * of readings. `lead` points to those two bytes, which the field follows.
 */
static size_t decode(const struct code *code, const uint8_t *lead, uint64_t address,
		     struct reference out[3])
{
	uint8_t opcode = lead[0], last = lead[1];
	int32_t value = field_at(lead + LEAD_BYTES);
	uint64_t relative = address + FIELD_BYTES + value;
	enum reference_kind kind = kind_of_operand(opcode, last);
	/* The large code model loads offsets with movabs. i386 adds them to a register. */
	bool is_movabs = (opcode & 0xfe) == 0x48 && (last & 0xf8) == 0xb8;
	bool adds_to_register = (last & 0xc0) == 0x80;
	bool uses_got = is_wide(code) ? is_movabs : adds_to_register;
	size_t count = 0;

	if (last == OPCODE_CALL)
		out[count++] = (struct reference){.kind = REFERENCE_CALL, .to = relative};
	else if (last == OPCODE_JUMP || (opcode == OPCODE_ESCAPE && (last & 0xf0) == 0x80))
		out[count++] = (struct reference){.kind = REFERENCE_JUMP, .to = relative};
	else if (is_wide(code) && (last & 0xc7) == 0x05)
		out[count++] =
			(struct reference){.kind = kind, .to = relative + constant_bytes(opcode)};
	/* An offset of zero is padding. */
	if (uses_got && code->got && value)
		out[count++] = (struct reference){.kind = kind, .to = code->got + value};
	if (code->file->is_fixed)
		out[count++] = (struct reference){.kind = kind, .to = (uint32_t)value};
	for (size_t i = 0; i < count; i++)
		out[i].from = address;
	return count;
}

/*
 * gold fills a wide gap between two functions with a jump to the second, and then one-byte nops.
 * Nothing runs that jump. `opcode` is the byte before the field.
 */
static bool is_gap_filler(struct code *code, uint8_t opcode, const struct reference *jump)
{
	char skipped[MAX_FILLER_NOPS + 1] = {0};
	uint64_t next = jump->from + FIELD_BYTES, size = jump->to - next;

	return opcode == OPCODE_JUMP && size >= MIN_FILLER_NOPS && size <= MAX_FILLER_NOPS &&
	       !code_function_at(code, jump->from).start && code_read(code, next, skipped, size) &&
	       strspn(skipped, "\x90") == size;
}

static void check_field(struct code *code, const struct code_chunk *chunk, size_t offset,
			uint64_t target, struct references *out)
{
	struct reference found[3];
	size_t count =
		decode(code, chunk->data + offset, chunk->address + offset + LEAD_BYTES, found);

	for (size_t i = 0; i < count; i++) {
		if (found[i].to == target &&
		    !is_gap_filler(code, chunk->data[offset + 1], &found[i])) {
			code_add_reference(code, out, found[i]);
			return;
		}
	}
}

/* Adds the third byte of `field` to a small set, unless the set has that byte. */
static void add_once(uint8_t *values, size_t *count, uint64_t field)
{
	uint8_t third = field >> 16;

	if (!memchr(values, third, *count))
		values[(*count)++] = third;
}

/* Checks the field at `offset` plus LEAD_BYTES for each target that its value could lead to. */
static void check_candidate(struct code *code, const struct code_chunk *chunk, size_t offset,
			    const struct search *searches, size_t count)
{
	uint32_t value = field_at(chunk->data + offset + LEAD_BYTES);

	for (const struct search *search = searches; search < searches + count; search++) {
		uint64_t target = search->target;
		uint32_t distance = target - (chunk->address + offset + LEAD_BYTES);

		if (distance - value <= 2 * FIELD_BYTES || value == (uint32_t)target ||
		    value == (uint32_t)(target - code->got))
			check_field(code, chunk, offset, target, search->out);
	}
}

/*
 * Across 32 KiB of code, a field that leads to a target can have only a few values in its third
 * byte, and targets that lie close together share them. So memchr() can pass over nearly all of the
 * code, which is many times faster than decoding.
 */
static void find_in_part(struct code *code, const struct code_chunk *chunk, size_t start,
			 size_t end, const struct search *searches, size_t search_count)
{
	const size_t third_offset = LEAD_BYTES + 2;
	uint8_t thirds[UINT8_MAX + 1];
	size_t count = 0;

	for (size_t i = 0; i < search_count; i++) {
		uint64_t target = searches[i].target;

		add_once(thirds, &count, target - (chunk->address + start));
		add_once(thirds, &count,
			 target - (chunk->address + end + LEAD_BYTES + 2 * FIELD_BYTES));
		if (code->got)
			add_once(thirds, &count, target - code->got);
		if (code->file->is_fixed)
			add_once(thirds, &count, target);
	}
	for (size_t i = 0; i < count; i++) {
		const uint8_t *base = chunk->data + third_offset, *at = base + start;

		for (; (at = memchr(at, thirds[i], base + end - at)); at++)
			check_candidate(code, chunk, at - base, searches, search_count);
	}
}

/* A section's first instruction may have a single byte before its field. */
static void check_first_instruction(struct code *code, const struct code_chunk *chunk,
				    const struct search *search)
{
	if ((chunk->data[0] == OPCODE_CALL || chunk->data[0] == OPCODE_JUMP) &&
	    chunk->address + 1 + FIELD_BYTES + field_at(chunk->data + 1) == search->target)
		code_add_reference(code, search->out,
				   (struct reference){.kind = REFERENCE_JUMP,
						      .from = chunk->address + 1,
						      .to = search->target});
}

static void find_all(struct code *code, const struct search *searches, size_t count)
{
	const size_t part_bytes = 32768;
	struct code_chunk chunk;
	uint64_t previous_end = 0;

	for (code_chunk_init(&chunk, AREA_CODE); code_chunk_next(code, &chunk);) {
		if (chunk.size < 1 + FIELD_BYTES)
			continue;

		size_t end = MIN(chunk.own_size, chunk.size + 1 - LEAD_BYTES - FIELD_BYTES);

		for (size_t i = 0; chunk.address != previous_end && i < count; i++)
			check_first_instruction(code, &chunk, &searches[i]);
		previous_end = chunk.size > chunk.own_size ? chunk.next : 0;
		for (size_t start = 0; start < end; start += part_bytes)
			find_in_part(code, &chunk, start, MIN(start + part_bytes, end), searches,
				     count);
	}
}

static void find(struct code *code, uint64_t target, struct references *out)
{
	find_all(code, &(struct search){target, out}, 1);
}

/*
 * Whether a reading of a field is plausible. Without these tests, list() would mostly give chance
 * readings of other instructions' bytes.
 */
static bool is_likely(const struct code *code, const uint8_t *lead, const struct reference *found)
{
	/* A size of zero admits the end of a segment, which may be the end of a section. */
	if (!elf_file_segment(code->file, found->to, 0))
		return false;
	if (found->kind != REFERENCE_OPERAND || is_wide(code) ||
	    found->to == (uint32_t)field_at(lead + LEAD_BYTES))
		return true;
	return lead[0] == OPCODE_LOAD || lead[0] == OPCODE_STORE || lead[0] == OPCODE_LEA ||
	       lead[0] == OPCODE_INDIRECT || constant_bytes(lead[0]);
}

static void list(struct code *code, struct function function, struct references *out)
{
	uint8_t bytes[1 + CODE_MAX_FUNCTION_BYTES] = {0};
	size_t size = function.end - function.start;

	if (size > CODE_MAX_FUNCTION_BYTES || !code_read(code, function.start, bytes + 1, size)) {
		code->failed = true;
		return;
	}
	for (size_t at = 0; at + 1 + FIELD_BYTES <= size; at++) {
		struct reference found[3];
		size_t count = decode(code, bytes + at, function.start + at + 1, found);

		for (size_t i = 0; i < count; i++)
			if (!function_holds(function, found[i].to) &&
			    is_likely(code, bytes + at, &found[i]))
				code_add_reference(code, out, found[i]);
	}
}

static uint64_t slot_of_stub(struct code *code, uint64_t address)
{
	uint8_t bytes[20] = {0};
	size_t at = 0;

	/* The last stub may be a short one, at the end of its segment. */
	if (!code_read(code, address, bytes, 16) && !code_read(code, address, bytes, 6))
		return 0;
	if (!memcmp(bytes, "\xf3\x0f\x1e", 3)) /* endbr */
		at += 4;
	/* mold's stubs first load their own index into %r11d or %ecx. */
	if (is_wide(code) && !memcmp(bytes + at, "\x41\xbb", 2))
		at += 6;
	else if (!is_wide(code) && bytes[at] == 0xb9)
		at += 5;
	if (bytes[at] == 0xf2) /* bnd */
		at++;

	int32_t value = field_at(bytes + at + LEAD_BYTES);
	bool is_plain_jump = !memcmp(bytes + at, "\xff\x25", 2);

	if (is_plain_jump && is_wide(code))
		return address + at + LEAD_BYTES + FIELD_BYTES + value;
	if (is_plain_jump)
		return (uint32_t)value;
	/* jmp *offset(%ebx) */
	if (!is_wide(code) && !memcmp(bytes + at, "\xff\xa3", 2))
		return code->got + value;
	return 0;
}

const struct machine machine_x86 = {
	.find = find, .find_all = find_all, .list = list, .slot_of_stub = slot_of_stub};

/*
 * Linkers differ in which section starts at the GOT's address, so it is read from i386 code. That
 * code makes a call that only fetches its own return address, and then adds the distance to the
 * GOT.
 */
static uint64_t got_from_code(struct code *code)
{
	struct code_chunk chunk;

	for (code_chunk_init(&chunk, AREA_CODE); code_chunk_next(code, &chunk);) {
		for (size_t at = 0; at < chunk.own_size && at + 12 <= chunk.size; at++) {
			const uint8_t *call = chunk.data + at;
			uint64_t next = chunk.address + at + 1 + FIELD_BYTES;

			/* add $distance, %ebx, after a call of mov (%esp), %ebx; ret */
			if (call[0] == OPCODE_CALL && !memcmp(call + 5, "\x81\xc3", 2) &&
			    code_read_uint(code, next + field_at(call + 1), 4) == 0xc3241c8b)
				return next + field_at(call + 7);
		}
	}
	return 0;
}

uint64_t x86_find_got(struct code *code)
{
	const struct elf_section *section = elf_file_section(code->file, ".got.plt");
	uint64_t address = is_wide(code) ? 0 : got_from_code(code);

	if (!section)
		section = elf_file_section(code->file, ".got");
	if (!address && section)
		address = section->address;
	return address;
}
