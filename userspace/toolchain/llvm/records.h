/* The records of __llvm_prf_data, one for each instrumented function. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * The version word, __llvm_profile_raw_version, has flags for the kind of instrumentation in its
 * high half. Its low half is the raw version: the version of the .profraw format, which also fixes
 * the layout of the records.
 */
#define LLVM_VERSION(word) ((uint32_t)(word))
#define LLVM_OLDEST_VERSION 8
#define LLVM_NEWEST_VERSION 11
#define LLVM_FLAG_LOOP_ENTRIES (1ULL << 55)
#define LLVM_FLAG_IR (1ULL << 56)
#define LLVM_FLAG_CONTEXT (1ULL << 57)
#define LLVM_FLAG_ENTRY_FIRST (1ULL << 58)
#define LLVM_FLAG_CORRELATE (1ULL << 59)
#define LLVM_FLAG_SINGLE_BYTE (1ULL << 60)
#define LLVM_FLAG_ENTRY_ONLY (1ULL << 61)
#define LLVM_FLAG_TEMPORAL (1ULL << 63)
#define LLVM_SUPPORTED_FLAGS                                                                       \
	(LLVM_FLAG_LOOP_ENTRIES | LLVM_FLAG_IR | LLVM_FLAG_CONTEXT | LLVM_FLAG_ENTRY_FIRST |       \
	 LLVM_FLAG_SINGLE_BYTE | LLVM_FLAG_ENTRY_ONLY)

enum llvm_value_kind {
	LLVM_VALUE_CALL_TARGET,
	LLVM_VALUE_MEMOP_SIZE,
	LLVM_VALUE_VTABLE, /* since version 10 */
	LLVM_VALUE_KINDS,
};

/* A range of addresses as the ELF file has them, before loading moves them. */
struct llvm_span {
	uint64_t address;
	uint64_t size;
};

static inline bool llvm_span_holds(struct llvm_span span, uint64_t address, uint64_t size)
{
	return size <= span.size && address - span.address <= span.size - size;
}

/* The raw versions whose records have one size. */
struct llvm_record_layout {
	uint32_t oldest;
	uint32_t newest;
	const char *releases; /* for messages */
};

#define LLVM_RECORD_LAYOUTS 3
extern const struct llvm_record_layout llvm_record_layouts[LLVM_RECORD_LAYOUTS]; /* oldest first */

struct llvm_records {
	struct buffer bytes; /* a whole number of records */
	uint64_t address;
	uint64_t version_word;
	uint8_t pointer_size;
};

/* One record, decoded. */
struct llvm_record {
	uint64_t counters; /* `counters`, `bitmap` and `heads` are addresses */
	uint64_t bitmap;
	uint64_t heads; /* of its value sites' lists; valid once the records are relocated */
	uint32_t counter_count;
	uint32_t bitmap_bytes;
	uint32_t site_count;
	uint16_t sites[LLVM_VALUE_KINDS];
};

static inline bool llvm_records_have_bitmaps(const struct llvm_records *records)
{
	return LLVM_VERSION(records->version_word) >= 9;
}

/*
 * From version 11 the records and a profile's header have fields for uniform counters, which only
 * code for a GPU has. They are 0 in every module that profkeep accepts.
 */
static inline bool llvm_records_have_uniform_fields(const struct llvm_records *records)
{
	return LLVM_VERSION(records->version_word) >= 11;
}

/* The size of one record in bytes. */
static inline size_t llvm_records_unit(const struct llvm_records *records)
{
	if (llvm_records_have_uniform_fields(records))
		return records->pointer_size == 4 ? 56 : 72;
	if (records->pointer_size == 4)
		return llvm_records_have_bitmaps(records) ? 48 : 40;
	return llvm_records_have_bitmaps(records) ? 64 : 48;
}

/* A record begins with two hashes: the low half of its name's MD5, and one of its body. */
static inline const uint64_t *llvm_records_hashes(const struct llvm_records *records, size_t index)
{
	return (const uint64_t *)(records->bytes.data + index * llvm_records_unit(records));
}

size_t llvm_records_count(const struct llvm_records *records);
unsigned llvm_records_value_kinds(const struct llvm_records *records);
struct llvm_record llvm_records_get(const struct llvm_records *records, size_t index);
/* Whether the record has counters, and they are aligned and lie within `counters`. */
bool llvm_records_fit(const struct llvm_records *records, const struct llvm_record *record,
		      struct llvm_span counters);
