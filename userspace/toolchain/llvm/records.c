#include "toolchain/llvm/records.h"

#include "base/cursor.h"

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

/* Reads a pointer-sized value and adds it to `base`, wrapping as the module's own machine would. */
static inline uint64_t read_pointer(const struct llvm_records *records, struct cursor *cursor,
				    uint64_t base)
{
	if (records->pointer_size == 4)
		return (uint32_t)(base + cursor_u32(cursor));
	return base + cursor_u64(cursor);
}

struct llvm_record llvm_records_get(const struct llvm_records *records, size_t index)
{
	size_t unit = llvm_records_unit(records);
	struct cursor cursor =
		cursor_make("__llvm_prf_data", records->bytes.data + index * unit, unit);
	uint64_t address = records->address + index * unit;
	struct llvm_record record = {0};

	cursor_bytes(&cursor, 2 * sizeof(uint64_t)); /* the hashes */
	record.counters = read_pointer(records, &cursor, address);
	if (llvm_records_have_uniform_fields(records))
		read_pointer(records, &cursor, 0);
	if (llvm_records_have_bitmaps(records))
		record.bitmap = read_pointer(records, &cursor, address);
	read_pointer(records, &cursor, 0); /* the function */
	record.heads = read_pointer(records, &cursor, 0);
	record.counter_count = cursor_u32(&cursor);
	for (unsigned kind = 0; kind < llvm_records_value_kinds(records); kind++) {
		record.sites[kind] = cursor_u16(&cursor);
		record.site_count += record.sites[kind];
	}
	if (llvm_records_have_bitmaps(records)) {
		/* Padding, which in version 11 holds the size of a GPU's wave. */
		cursor_bytes(&cursor, cursor.offset % 4);
		record.bitmap_bytes = cursor_u32(&cursor);
	}
	return record;
}

bool llvm_records_fit(const struct llvm_records *records, const struct llvm_record *record,
		      struct llvm_span counters)
{
	uint64_t size = records->version_word & LLVM_FLAG_SINGLE_BYTE ? 1 : 8;

	return record->counter_count && !(record->counters & (size - 1)) &&
	       llvm_span_holds(counters, record->counters, record->counter_count * size);
}
