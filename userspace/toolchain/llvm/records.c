#include "toolchain/llvm/records.h"

#include <string.h>

const struct llvm_record_layout llvm_record_layouts[LLVM_RECORD_LAYOUTS] = {
	{8, 8, "LLVM 14 to 17"},
	{9, 10, "LLVM 18 to 22"},
	{11, 11, "LLVM 23"},
};

size_t llvm_records_count(const struct llvm_records *records)
{
	return records->bytes.size / llvm_records_unit(records);
}

unsigned llvm_records_value_kinds(const struct llvm_records *records)
{
	return LLVM_VERSION(records->version_word) >= 10 ? LLVM_VALUE_KINDS : LLVM_VALUE_VTABLE;
}

/* Steps over a number of `size` bytes. A record is whole, so no bounds need checking. */
static inline uint64_t take(const uint8_t **at, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, *at, size);
	*at += size;
	return value;
}

/* Reads a pointer-sized value and adds it to `base`, wrapping as the module's own machine would. */
static inline uint64_t take_pointer(const struct llvm_records *records, const uint8_t **at,
				    uint64_t base)
{
	if (records->pointer_size == 4)
		return (uint32_t)(base + take(at, 4));
	return base + take(at, 8);
}

struct llvm_record llvm_records_get(const struct llvm_records *records, size_t index)
{
	size_t unit = llvm_records_unit(records);
	const uint8_t *at =
		records->bytes.data + index * unit + 2 * sizeof(uint64_t); /* the hashes */
	uint64_t address = records->address + index * unit;
	uint64_t counters = take_pointer(records, &at, address), bitmap = 0;

	if (llvm_records_have_uniform_fields(records))
		take_pointer(records, &at, 0);
	if (llvm_records_have_bitmaps(records))
		bitmap = take_pointer(records, &at, address);
	take_pointer(records, &at, 0); /* the function */

	uint64_t heads = take_pointer(records, &at, 0);
	uint32_t counter_count = take(&at, 4);
	uint16_t targets = take(&at, 2), sizes = take(&at, 2), vtables = 0;

	/*
	 * Two bytes follow the vtables' sites, which in version 11 hold the size of a GPU's wave.
	 */
	if (llvm_records_value_kinds(records) > LLVM_VALUE_VTABLE)
		vtables = take(&at, 4);
	return (struct llvm_record){
		.counters = counters,
		.bitmap = bitmap,
		.heads = heads,
		.counter_count = counter_count,
		.bitmap_bytes = llvm_records_have_bitmaps(records) ? take(&at, 4) : 0,
		.site_count = targets + sizes + vtables,
		.sites = {targets, sizes, vtables},
	};
}

bool llvm_records_fit(const struct llvm_records *records, const struct llvm_record *record,
		      struct llvm_span counters)
{
	uint64_t size = records->version_word & LLVM_FLAG_SINGLE_BYTE ? 1 : 8;

	return record->counter_count && !(record->counters & (size - 1)) &&
	       llvm_span_holds(counters, record->counters, record->counter_count * size);
}
