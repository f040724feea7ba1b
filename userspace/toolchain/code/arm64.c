/*
 * References in arm64 code. A branch holds its whole distance. Any other address takes two
 * instructions: adrp for its page, and then an add or a load for the rest. The compiler may put the
 * two far apart. find() pairs them only if the adrp comes first, and at most PAIR_REACH
 * instructions earlier.
 */
#include <string.h>

#include "toolchain/code/machine.h"

#define PAIR_REACH 512 /* how many instructions an adrp may precede its partner by */
#define PAGE_MASK 0xfffULL
#define INSTRUCTION_BTI 0xd503245f

static int64_t signed_bits(uint64_t value, unsigned count)
{
	return (int64_t)(value << (64 - count)) >> (64 - count);
}

/* The operand of adr and adrp. */
static int64_t adr_operand(uint32_t word)
{
	return signed_bits((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
}

static bool is_adrp(uint32_t word)
{
	return (word & 0x9f000000) == 0x90000000;
}

static uint64_t page_of(uint32_t adrp, uint64_t address)
{
	return (address & ~PAGE_MASK) + adr_operand(adrp) * (PAGE_MASK + 1);
}

/* What an add, or a load or store of an integer, adds to its base register; -1 for others. */
static int offset_of(uint32_t word)
{
	if ((word & 0xffc00000) == 0x91000000)
		return word >> 10 & 0xfff;
	if ((word & 0x3f000000) == 0x39000000)
		return (word >> 10 & 0xfff) << (word >> 30);
	return -1;
}

/* Decodes b, bl or adr, which name an address by themselves. `to` is 0 for other instructions. */
static struct reference decode_single(uint32_t word, uint64_t address)
{
	struct reference found = {.from = address};

	if ((word & 0x7c000000) == 0x14000000) {
		found.kind = word >> 31 ? REFERENCE_CALL : REFERENCE_JUMP;
		found.to = address + signed_bits(word, 26) * 4;
	} else if ((word & 0x9f000000) == 0x10000000) {
		found.kind = REFERENCE_OPERAND;
		found.to = address + adr_operand(word);
	}
	return found;
}

/* Whether an adrp of `page` comes before `address`, and fills the register that `word` uses. */
static bool follows_adrp(struct code *code, uint32_t word, uint64_t address, uint64_t page)
{
	const Elf64_Phdr *segment = elf_file_segment(code->file, address, 4);
	size_t count = segment ? MIN(PAIR_REACH, (address - segment->p_vaddr) / 4) : 0;
	uint64_t start = address - 4 * count;
	uint32_t words[PAIR_REACH];

	code_read(code, start, words, 4 * count);
	for (size_t i = 0; i < count; i++)
		if (is_adrp(words[i]) && (words[i] & 31) == (word >> 5 & 31) &&
		    page_of(words[i], start + 4 * i) == page)
			return true;
	return false;
}

static void find(struct code *code, uint64_t target, struct references *out)
{
	uint64_t page = target & ~PAGE_MASK;
	uint64_t reach_end = 0; /* where the reach of the latest adrp of that page ends */
	struct code_chunk chunk;

	for (code_chunk_init(&chunk, AREA_CODE); code_chunk_next(code, &chunk);) {
		for (size_t at = 0; at + 4 <= chunk.own_size; at += 4) {
			uint64_t address = chunk.address + at;
			uint32_t word;

			memcpy(&word, chunk.data + at, sizeof(word));

			struct reference found = decode_single(word, address);

			if (is_adrp(word) && page_of(word, address) == page)
				reach_end = address + 4ULL * PAIR_REACH;
			if (address <= reach_end && offset_of(word) == (int)(target & PAGE_MASK) &&
			    follows_adrp(code, word, address, page))
				found = (struct reference){
					.kind = REFERENCE_OPERAND, .from = address, .to = target};
			if (found.to == target)
				code_add_reference(code, out, found);
		}
	}
}

static void list(struct code *code, struct function function, struct references *out)
{
	uint32_t words[CODE_MAX_FUNCTION_BYTES / 4];
	size_t size = function.end - function.start;
	uint64_t pages[32] = {0}; /* for each register, the page that an adrp last put in it */

	if (size > sizeof(words) || !code_read(code, function.start, words, size)) {
		code->failed = true;
		return;
	}
	for (size_t i = 0; i < size / 4; i++) {
		uint64_t address = function.start + 4 * i, page = pages[words[i] >> 5 & 31];
		struct reference found = decode_single(words[i], address);

		if (is_adrp(words[i]))
			pages[words[i] & 31] = page_of(words[i], address);
		if (page && offset_of(words[i]) >= 0) {
			found.kind = REFERENCE_OPERAND;
			found.to = page + offset_of(words[i]);
		}
		if (found.to && !function_holds(function, found.to))
			code_add_reference(code, out, found);
	}
}

static uint64_t slot_of_stub(struct code *code, uint64_t address)
{
	if (code_read_uint(code, address, 4) == INSTRUCTION_BTI)
		address += 4;

	uint32_t adrp = code_read_uint(code, address, 4),
		 load = code_read_uint(code, address + 4, 4);

	/* adrp x16, page; ldr x17, [x16, offset] */
	if (!is_adrp(adrp) || (adrp & 31) != 16 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	return page_of(adrp, address) + offset_of(load);
}

const struct machine machine_arm64 = {.find = find, .list = list, .slot_of_stub = slot_of_stub};
