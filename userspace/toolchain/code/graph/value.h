/* What is known of a register or a stack slot without running the program, and arithmetic on it. */
#pragma once

#include "toolchain/code/graph/image.h"

#define VALUE_MAX_CHOICES 256

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_NUMBER, /* `offset`, which may be one of the file's addresses */
	VALUE_CHOICE, /* one of `count` numbers, which lie in the pool from `base` on */
	VALUE_RANGE,  /* offset + (i << shift), for an i below `count`; any i if `count` is 0 */
	VALUE_ENTRY, /* offset + (entry << shift), for one of `count` entries of the table `base` */
	VALUE_STACK, /* the stack pointer at the function's entry, plus `offset` */
	VALUE_WORD,  /* what the word at the address `base` now holds, plus `offset` */
	VALUE_RAISED, /* what that word holds, plus an unknown amount */
	VALUE_IMPORT, /* what the dynamic linker puts at the address `base` */
};

struct value {
	uint8_t kind;	     /* enum value_kind */
	uint8_t known_bytes; /* of a number or choice in the low part of a register; 0 for all */
	uint8_t shift;
	uint8_t entry_size;
	bool is_signed;	   /* the table's entries are */
	bool is_by_choice; /* a VALUE_RAISED has been raised once, by one of a few amounts */
	bool is_computed;  /* the choice comes from arithmetic on another, so a loop may feed it */
	uint16_t count;
	int32_t origin; /* the place where the program set the number; see state.h */
	uint64_t base, offset;
};

/* What the values of one function share. */
struct values {
	struct image *image;
	uint64_t *pool;
	size_t pool_count, pool_capacity;
	uint64_t work; /* rises with the time spent */
};

void values_deinit(struct values *values);

static inline struct value value_number(uint64_t number)
{
	return (struct value){.kind = VALUE_NUMBER, .offset = number};
}

static inline uint64_t cut_to_size(uint64_t number, unsigned size)
{
	return size >= 8 ? number : number & ((1ULL << 8 * size) - 1);
}

static inline int64_t extend_sign(uint64_t number, unsigned size)
{
	uint64_t sign = 1ULL << (8 * size - 1);

	return (cut_to_size(number, size) ^ sign) - sign;
}

bool value_equals(const struct values *values, struct value a, struct value b);
/* Lists the numbers that a value can be. Returns how many, or 0 if they are unknown or too many. */
size_t value_list(struct values *values, struct value value, uint64_t out[VALUE_MAX_CHOICES]);
/* Reads one entry of a VALUE_ENTRY's table, and gives the value that results. */
bool value_entry(struct values *values, struct value table, size_t index, uint64_t *out);

/* The low `size` bytes of a value, extended with zeros or with their sign. */
struct value value_extend(struct values *values, struct value value, unsigned size, bool is_signed);
/* `kind` is one of OPERATION_ADD to OPERATION_CHOOSE. */
struct value value_compute(struct values *values, enum operation_kind kind, unsigned size,
			   struct value left, struct value right);
/* A value that covers both. With `is_in_loop`, choices cannot grow for ever. */
struct value value_join(struct values *values, struct value a, struct value b, bool is_in_loop);
/* What memory outside the stack holds. */
struct value value_load(struct values *values, struct value address, unsigned size);
