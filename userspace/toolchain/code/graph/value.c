#include "toolchain/code/graph/value.h"

#include "base/array.h"

#define MAX_POOL_NUMBERS (1 << 20)
#define MAX_SMALL_CHOICES 16 /* where two choices combine, or a mask makes one */

static const struct value unknown;

void values_deinit(struct values *values)
{
	free(values->pool);
}

bool value_equals(const struct values *values, struct value a, struct value b)
{
	if (a.kind != b.kind || a.known_bytes != b.known_bytes || a.count != b.count)
		return false;
	if (a.kind == VALUE_CHOICE)
		return !memcmp(values->pool + a.base, values->pool + b.base,
			       a.count * sizeof(*values->pool));
	return a.base == b.base && a.offset == b.offset && a.shift == b.shift &&
	       a.entry_size == b.entry_size && a.is_signed == b.is_signed &&
	       a.is_by_choice == b.is_by_choice;
}

static unsigned pointer_size(const struct values *values)
{
	return values->image->file->pointer_size;
}

bool value_entry(struct values *values, struct value table, size_t index, uint64_t *out)
{
	uint64_t entry;

	values->work++;
	if (!image_read(values->image, table.base + index * table.entry_size, table.entry_size,
			&entry))
		return false;
	if (table.is_signed)
		entry = extend_sign(entry, table.entry_size);
	*out = cut_to_size(table.offset + (entry << table.shift), pointer_size(values));
	return true;
}

size_t value_list(struct values *values, struct value value, uint64_t out[VALUE_MAX_CHOICES])
{
	if (value.kind == VALUE_NUMBER) {
		out[0] = value.offset;
		return 1;
	}
	if (value.count > VALUE_MAX_CHOICES)
		return 0;
	values->work += value.count;
	for (size_t i = 0; i < value.count; i++) {
		if (value.kind == VALUE_CHOICE)
			out[i] = values->pool[value.base + i];
		else if (value.kind == VALUE_RANGE)
			out[i] = value.offset + (i << value.shift);
		else if (!value_entry(values, value, i, &out[i]))
			return 0;
	}
	return value.count;
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Sorts `numbers` in place. */
static struct value choice_of(struct values *values, uint64_t *numbers, size_t count)
{
	size_t kept = 0;

	qsort(numbers, count, sizeof(*numbers), compare_numbers);
	for (size_t i = 0; i < count; i++)
		if (!kept || numbers[i] != numbers[kept - 1])
			numbers[kept++] = numbers[i];
	if (kept == 1)
		return value_number(numbers[0]);
	if (!kept || kept > VALUE_MAX_CHOICES || values->pool_count > MAX_POOL_NUMBERS)
		return unknown;
	if (ARRAY_RESERVE(values->pool, values->pool_capacity, values->pool_count + kept) < 0) {
		values->image->failed = true;
		return unknown;
	}
	memcpy(values->pool + values->pool_count, numbers, kept * sizeof(*numbers));
	values->pool_count += kept;
	return (struct value){
		.kind = VALUE_CHOICE, .base = values->pool_count - kept, .count = kept};
}

static bool is_listed(struct value value)
{
	return value.kind == VALUE_NUMBER || value.kind == VALUE_CHOICE;
}

static bool is_from_word(struct value value)
{
	return value.kind == VALUE_WORD || value.kind == VALUE_RAISED;
}

static struct value raised(struct value word)
{
	return (struct value){.kind = VALUE_RAISED, .base = word.base};
}

/* The value as an operand of `size` bytes. */
static struct value operand(struct value value, unsigned size)
{
	if (value.known_bytes && value.known_bytes < size)
		return unknown;
	value.known_bytes = 0;
	return value;
}

static struct value extend_listed(struct values *values, struct value value, unsigned size,
				  bool is_signed)
{
	uint64_t numbers[VALUE_MAX_CHOICES];
	size_t count = value_list(values, value, numbers);
	bool has_changed = false;

	for (size_t i = 0; i < count; i++) {
		uint64_t old = numbers[i];

		numbers[i] = is_signed ? (uint64_t)extend_sign(old, size) : cut_to_size(old, size);
		has_changed |= numbers[i] != old;
	}
	if (!has_changed)
		return value;

	struct value result = choice_of(values, numbers, count);

	result.origin = value.origin;
	result.is_computed = value.is_computed;
	return result;
}

struct value value_extend(struct values *values, struct value value, unsigned size, bool is_signed)
{
	value = operand(value, size);
	if (size >= 8)
		return value;
	if (is_listed(value))
		return extend_listed(values, value, size, is_signed);
	if (size == pointer_size(values))
		return value;
	if (value.kind == VALUE_RANGE && value.count) {
		uint64_t last = value.offset + ((uint64_t)(value.count - 1) << value.shift);
		uint64_t limit = 1ULL << (8 * size - is_signed);

		return value.offset < limit && last < limit ? value : unknown;
	}
	if (value.kind != VALUE_ENTRY || value.offset || value.shift || size < value.entry_size)
		return unknown;
	if (size == value.entry_size)
		value.is_signed = is_signed;
	else if (value.is_signed && !is_signed)
		return unknown;
	return value;
}

static uint64_t compute_number(enum operation_kind kind, unsigned size, uint64_t a, uint64_t b)
{
	unsigned shift = b & (size == 8 ? 63 : 31);

	switch (kind) {
	case OPERATION_ADD:
		return a + b;
	case OPERATION_SUBTRACT:
		return a - b;
	case OPERATION_AND:
		return a & b;
	case OPERATION_OR:
		return a | b;
	case OPERATION_XOR:
		return a ^ b;
	case OPERATION_SHIFT_LEFT:
		return a << shift;
	default:
		return cut_to_size(a, size) >> shift;
	}
}

/* Computes every result of two values whose numbers can be listed. */
static struct value compute_listed(struct values *values, enum operation_kind kind, unsigned size,
				   struct value left, struct value right)
{
	uint64_t a[VALUE_MAX_CHOICES], b[VALUE_MAX_CHOICES], results[VALUE_MAX_CHOICES];
	size_t a_count = value_list(values, left, a), b_count = value_list(values, right, b);
	size_t count = 0;

	if (a_count > 1 && b_count > 1 && a_count * b_count > MAX_SMALL_CHOICES)
		return unknown;
	for (size_t i = 0; i < a_count; i++)
		for (size_t j = 0; j < b_count; j++)
			results[count++] =
				cut_to_size(compute_number(kind, size, a[i], b[j]), size);

	struct value result = choice_of(values, results, count);

	result.is_computed = result.kind == VALUE_CHOICE;
	result.origin = left.origin ? left.origin : right.origin;
	return result;
}

static struct value add_number(struct values *values, struct value value, uint64_t number)
{
	if (!number || value.kind == VALUE_RAISED)
		return value;
	if (value.kind == VALUE_IMPORT)
		return unknown;
	if (value.kind == VALUE_UNKNOWN) {
		/* Perhaps an index is added to a table's address. */
		if (!image_is_constant(values->image, number))
			return unknown;
		value.kind = VALUE_RANGE;
	}
	value.offset += number;
	return value;
}

static bool is_small(struct value value)
{
	return is_listed(value) ||
	       (value.kind == VALUE_RANGE && value.count && value.count <= MAX_SMALL_CHOICES);
}

static struct value raised_by(struct value word, struct value amount)
{
	struct value result = raised(word);

	result.is_by_choice = word.kind == VALUE_WORD && is_small(amount);
	return result;
}

static struct value add(struct values *values, struct value left, struct value right)
{
	if (right.kind == VALUE_NUMBER)
		return add_number(values, left, extend_sign(right.offset, pointer_size(values)));
	if (left.kind == VALUE_NUMBER)
		return add_number(values, right, extend_sign(left.offset, pointer_size(values)));
	if (is_from_word(left))
		return raised_by(left, right);
	return is_from_word(right) ? raised_by(right, left) : unknown;
}

static struct value shift_left(struct value value, uint64_t bits)
{
	if (bits + value.shift > 16 || bits > 16)
		return unknown;
	if (value.kind != VALUE_RANGE && value.kind != VALUE_ENTRY)
		value = (struct value){.kind = VALUE_RANGE};
	value.shift += bits;
	value.offset <<= bits;
	return value;
}

/* What is left of an unknown value when only the bits of `mask` are kept. */
static struct value masked(struct values *values, uint64_t mask)
{
	uint64_t numbers[MAX_SMALL_CHOICES], bits = mask;
	size_t count = 0;

	if (mask && mask < UINT16_MAX && !(mask & (mask + 1)))
		return (struct value){.kind = VALUE_RANGE, .count = mask + 1};
	if (__builtin_popcountll(mask) > __builtin_ctz(MAX_SMALL_CHOICES))
		return unknown;
	do {
		numbers[count++] = bits;
		bits = (bits - 1) & mask;
	} while (bits != mask);
	return choice_of(values, numbers, count);
}

struct value value_compute(struct values *values, enum operation_kind kind, unsigned size,
			   struct value left, struct value right)
{
	struct value result = unknown;

	left = operand(left, size);
	right = operand(right, size);

	bool has_number = right.kind == VALUE_NUMBER;
	/* A range stays a range where it can, as it may become the address of a table's entry. */
	bool keeps_range = (kind == OPERATION_ADD || kind == OPERATION_SHIFT_LEFT) &&
			   ((left.kind == VALUE_RANGE && has_number) ||
			    (right.kind == VALUE_RANGE && left.kind == VALUE_NUMBER));

	if (kind == OPERATION_CHOOSE)
		result = value_join(values, left, right, false);
	else if (is_small(left) && is_small(right) && !keeps_range)
		result = compute_listed(values, kind, size, left, right);
	else if (kind == OPERATION_ADD)
		result = add(values, left, right);
	else if (kind == OPERATION_SUBTRACT && has_number)
		result = add(values, left, value_number(-right.offset));
	else if (kind == OPERATION_SUBTRACT && is_from_word(left))
		result = raised(left);
	else if (kind == OPERATION_SHIFT_LEFT && has_number)
		result = shift_left(left, right.offset);
	else if (kind == OPERATION_SHIFT_RIGHT && has_number && right.offset < 8ULL * size)
		result = masked(values, cut_to_size(UINT64_MAX, size) >> right.offset);
	else if (kind == OPERATION_AND && has_number)
		result = masked(values, cut_to_size(right.offset, size));
	return value_extend(values, result, size, false);
}

/* Whether a range or a table covers a value, as far as that is plain to see. */
static bool covers(struct value wide, struct value narrow)
{
	if (wide.kind != VALUE_RANGE && wide.kind != VALUE_ENTRY)
		return false;
	if (wide.kind == VALUE_RANGE && narrow.kind == VALUE_NUMBER) {
		uint64_t distance = narrow.offset - wide.offset;

		return distance % (1ULL << wide.shift) == 0 && distance >> wide.shift < wide.count;
	}
	return narrow.kind == wide.kind && narrow.base == wide.base &&
	       narrow.offset == wide.offset && narrow.shift == wide.shift &&
	       narrow.entry_size == wide.entry_size && narrow.is_signed == wide.is_signed &&
	       (!wide.count || (narrow.count && narrow.count <= wide.count));
}

struct value value_join(struct values *values, struct value a, struct value b, bool is_in_loop)
{
	if (value_equals(values, a, b) || covers(a, b))
		return a;
	if (covers(b, a))
		return b;
	if (is_from_word(a) && is_from_word(b) && a.base == b.base)
		return raised(a);

	uint64_t numbers[2 * VALUE_MAX_CHOICES];
	size_t a_count = value_list(values, a, numbers);
	size_t b_count = a_count ? value_list(values, b, numbers + a_count) : 0;

	if (!b_count)
		return unknown;

	struct value result = choice_of(values, numbers, a_count + b_count);

	if (result.kind == VALUE_UNKNOWN)
		return unknown;
	if (is_in_loop && result.count > a_count && (b.is_computed || b.kind == VALUE_RANGE))
		return unknown;
	result.is_computed = a.is_computed || b.is_computed;
	result.known_bytes = a.known_bytes;
	if (b.known_bytes && (!a.known_bytes || b.known_bytes < a.known_bytes))
		result.known_bytes = b.known_bytes;
	return result;
}

static struct value load_fixed(struct values *values, uint64_t address, unsigned size)
{
	struct image *image = values->image;
	const struct relocation *relocation = image_relocation_at(image, address);
	bool is_slot = relocation && relocation->kind != RELOCATION_POINTER;
	uint64_t number;

	if (!is_slot && image_is_variable(image, address)) {
		if (size < pointer_size(values))
			return unknown;
		return (struct value){.kind = VALUE_WORD, .base = address};
	}
	if (!is_slot && !image_is_constant(image, address))
		return unknown;
	if (image_read(image, address, size, &number))
		return value_number(number);
	return relocation ? (struct value){.kind = VALUE_IMPORT, .base = address} : unknown;
}

struct value value_load(struct values *values, struct value address, unsigned size)
{
	uint64_t numbers[VALUE_MAX_CHOICES];

	if (address.known_bytes || size > 8 || !size)
		return unknown;
	if (address.kind == VALUE_NUMBER) {
		struct value result = load_fixed(values, address.offset, size);

		if (result.kind == VALUE_NUMBER)
			result.origin = address.origin;
		return result;
	}
	if (address.kind == VALUE_RANGE && image_is_constant(values->image, address.offset) &&
	    (1U << address.shift == size || (!address.shift && !address.count)))
		return (struct value){.kind = VALUE_ENTRY,
				      .base = address.offset,
				      .count = address.count,
				      .entry_size = size};
	if (address.kind != VALUE_CHOICE)
		return unknown;

	size_t count = value_list(values, address, numbers);

	for (size_t i = 0; i < count; i++) {
		struct value next = load_fixed(values, numbers[i], size);

		if (next.kind != VALUE_NUMBER)
			return unknown;
		numbers[i] = next.offset;
	}
	return choice_of(values, numbers, count);
}
