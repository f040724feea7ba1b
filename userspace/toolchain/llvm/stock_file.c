#include "toolchain/llvm/stock_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "toolchain/llvm/profraw.h"
#include "toolchain/llvm/tally.h"

/* The words that begin a file in every version. */
enum {
	WORD_MAGIC,
	WORD_VERSION,
	WORD_BUILD_ID_BYTES,
	WORD_RECORD_COUNT,
	COMMON_WORDS
};

/* What the rest of the header says. */
struct raw_header {
	uint64_t padding_before_counters;
	uint64_t counter_count;
	uint64_t padding_after_counters;
	uint64_t bitmap_bytes;
	uint64_t padding_after_bitmaps;
	uint64_t name_bytes;
	uint64_t counters_distance; /* from the first record, in memory */
	uint64_t bitmaps_distance;
};

static struct raw_header read_header(struct cursor *cursor, uint32_t version)
{
	struct raw_header header = {0};

	cursor_bytes(cursor, 8 * COMMON_WORDS);
	header.padding_before_counters = cursor_u64(cursor);
	header.counter_count = cursor_u64(cursor);
	header.padding_after_counters = cursor_u64(cursor);
	if (version >= 9) {
		header.bitmap_bytes = cursor_u64(cursor);
		header.padding_after_bitmaps = cursor_u64(cursor);
	}
	if (version >= 11)
		cursor_bytes(cursor, LLVM_UNIFORM_HEADER_BYTES);
	header.name_bytes = cursor_u64(cursor);
	header.counters_distance = cursor_u64(cursor);
	if (version >= 9)
		header.bitmaps_distance = cursor_u64(cursor);
	/* The address of the names, two sizes of vtables, and the number of value kinds. */
	cursor_bytes(cursor, version >= 10 ? 4 * 8 : 2 * 8);
	return header;
}

static bool has_same_build_id(const struct llvm_module *module, struct cursor ids)
{
	/* Some builds of the stock runtime write no build id. */
	if (!cursor_left(&ids))
		return true;

	uint64_t size = cursor_u64(&ids);
	const void *id = cursor_bytes(&ids, size);

	return id && size && size == module->build_id.size &&
	       !memcmp(id, module->build_id.data, size);
}

/*
 * Whether the file's records are of the same functions as the module's, with their counters and
 * bitmaps in the same places. The bytes differ, as they hold the addresses of one process.
 */
static bool has_same_records(const struct llvm_module *module, const struct raw_header *header,
			     const void *bytes)
{
	const struct llvm_records *ours = &module->records;
	struct llvm_records theirs = *ours;

	theirs.bytes.data = (uint8_t *)bytes;
	theirs.address = 0;
	for (size_t i = 0; i < module->function_count; i++) {
		struct llvm_record a = llvm_records_get(ours, i), b = llvm_records_get(&theirs, i);

		if (memcmp(llvm_records_hashes(ours, i), llvm_records_hashes(&theirs, i),
			   2 * sizeof(uint64_t)) != 0 ||
		    a.counter_count != b.counter_count || a.bitmap_bytes != b.bitmap_bytes)
			return false;
		/* The low halves suffice, and are all that a 32-bit program has. */
		if ((uint32_t)(a.counters - module->counters.address) !=
		    (uint32_t)(b.counters - header->counters_distance))
			return false;
		if (a.bitmap_bytes && (uint32_t)(a.bitmap - module->bitmaps.address) !=
					      (uint32_t)(b.bitmap - header->bitmaps_distance))
			return false;
	}
	return true;
}

/*
 * Returns 1 when it has added the file, 0 when the file is of another module, or a negative errno.
 * `cursor` covers the whole file. The caller has checked its magic, version and number of records.
 */
static int add_profile(struct llvm_tally *tally, struct cursor cursor, uint64_t build_id_bytes,
		       struct error *error)
{
	const struct llvm_module *module = tally->module;
	struct raw_header header = read_header(&cursor, LLVM_VERSION(module->records.version_word));
	struct cursor ids = cursor_slice(&cursor, build_id_bytes);
	const void *records = cursor_bytes(&cursor, module->records.bytes.size);

	if (!records || build_id_bytes % 8 || header.counter_count != module->base.counter_count ||
	    header.bitmap_bytes < module->bitmaps.size || !has_same_build_id(module, ids) ||
	    !has_same_records(module, &header, records))
		return 0;
	cursor_bytes(&cursor, header.padding_before_counters);

	struct cursor counters = cursor_slice(&cursor, module->counters.size);

	cursor_bytes(&cursor, header.padding_after_counters);

	const uint8_t *bitmaps = cursor_bytes(&cursor, header.bitmap_bytes);

	cursor_bytes(&cursor, header.padding_after_bitmaps);
	cursor_bytes(&cursor, header.name_bytes);
	if (cursor.failed)
		return cursor_check(&cursor, error);
	llvm_tally_add_raw(tally, counters, bitmaps);
	return 1;
}

int llvm_stock_file_add(struct tally *base, int fd, const char *path, struct error *error)
{
	struct llvm_tally *tally = llvm_tally_of(base);
	const struct llvm_records *records = &tally->module->records;
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	uint64_t words[COMMON_WORDS];
	struct stat status;
	int r = file_read_at(fd, words, sizeof(words), 0);

	/* A process that is killed before it writes leaves an empty file. */
	if (r == -ENODATA)
		return 0;
	if (r < 0)
		return error_system(error, r, "cannot read %s", path);
	if (words[WORD_MAGIC] != llvm_profraw_magic(records) ||
	    words[WORD_VERSION] != records->version_word ||
	    words[WORD_RECORD_COUNT] != tally->module->function_count)
		return 0;
	if (fstat(fd, &status) < 0)
		return error_system(error, -errno, "cannot read %s", path);
	if ((uint64_t)status.st_size > LLVM_MAX_PROFILE_BYTES)
		return error_system(error, -EFBIG, "cannot read %s", path);
	if (!buffer_zeros(&bytes, status.st_size))
		return error_no_memory(error);
	r = file_read_at(fd, bytes.data, bytes.size, 0);
	if (r < 0)
		return error_system(error, r, "cannot read %s", path);
	return add_profile(tally, cursor_make(path, bytes.data, bytes.size),
			   words[WORD_BUILD_ID_BYTES], error);
}
