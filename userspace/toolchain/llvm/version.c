#include "toolchain/llvm/version.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/cursor.h"

#define KNOWN_FLAGS (LLVM_SUPPORTED_FLAGS | LLVM_FLAG_CORRELATE | LLVM_FLAG_TEMPORAL)
#define CHUNK_BYTES 65536
#define GETTER_REACH 128 /* from __llvm_profile_get_magic to __llvm_profile_get_version */

/*
 * `code` begins at __llvm_profile_get_magic. The next function returns the version word, which it
 * loads either directly or through a pointer. Returns the address of that word, or 0.
 */
static uint64_t address_in_getter(const uint8_t *code, size_t size, uint64_t address)
{
	for (size_t at = 0; at + 11 <= size; at++) {
		int32_t distance;
		bool loads = !memcmp(code + at, "\x48\x8b\x05", 3) && code[at + 7] == 0xc3;
		bool points = !memcmp(code + at, "\x48\x8d\x05", 3) &&
			      !memcmp(code + at + 7, "\x48\x8b\x00\xc3", 4);

		if (!loads && !points)
			continue;
		memcpy(&distance, code + at + 3, sizeof(distance));
		return address + at + 7 + distance;
	}
	return 0;
}

/*
 * Sets *address, which must be 0 on entry, to the address of the version word if the runtime's
 * getter for it is found. Only x86-64 code is searched. The search goes from the end, since the
 * stock runtime is linked after the program.
 */
static int find_getter(const struct elf_file *file, uint64_t *address, struct error *error)
{
	/* movabs $magic, %rax; ret */
	static const char get_magic[] = "\x48\xb8\x81rforpl\xff\xc3";
	const struct elf_section *text = elf_file_section(file, ".text");
	_cleanup_free_ uint8_t *code = malloc(CHUNK_BYTES + GETTER_REACH);

	if (!code)
		return error_no_memory(error);
	if (file->machine != EM_X86_64 || !text || text->size > file->size)
		return 0;
	for (uint64_t end = text->size; end && !*address;) {
		uint64_t start = end - MIN(end, CHUNK_BYTES);
		size_t size = MIN(end + GETTER_REACH, text->size) - start;
		int r = elf_file_read(file, text->address + start, code, size, error);

		if (r < 0)
			return r;

		const uint8_t *found = memmem(code, size, get_magic, sizeof(get_magic) - 1);

		if (found)
			*address = address_in_getter(found, MIN(GETTER_REACH, code + size - found),
						     text->address + start + (found - code));
		end = start;
	}
	return 0;
}

int llvm_version_read(const struct elf_file *file, struct llvm_version *out, struct error *error)
{
	enum {
		WORD,
		BIAS,
		DEFAULT_BIAS,
		COUNT
	};
	static const char *const names[COUNT] = {
		[WORD] = "__llvm_profile_raw_version",
		[BIAS] = "__llvm_profile_counter_bias",
		[DEFAULT_BIAS] = "__llvm_profile_counter_bias_default",
	};
	uint64_t at[COUNT];
	int r = elf_file_symbols(file, names, at, COUNT, error);

	if (r == 0 && !at[WORD])
		r = find_getter(file, &at[WORD], error);
	if (r < 0)
		return r;
	*out = (struct llvm_version){
		.bias_address = at[BIAS] == at[DEFAULT_BIAS] ? 0 : at[BIAS],
	};
	if (!at[WORD])
		return 0;
	return elf_file_read(file, at[WORD], &out->word, sizeof(out->word), error);
}

/* Whether every record makes sense when it is read in the layout of the version in `word`. */
static bool layout_fits(struct llvm_records records, uint64_t word, struct llvm_span counters)
{
	records.version_word = word;

	size_t unit = llvm_records_unit(&records), count = llvm_records_count(&records);
	size_t rest = records.bytes.size % unit;

	/* The caller has padded the section to a multiple of 8, which completes its last record. */
	if (rest || !count)
		return false;
	for (size_t i = 0; i < count; i++) {
		struct llvm_record record = llvm_records_get(&records, i);

		if (!llvm_records_fit(&records, &record, counters))
			return false;
	}
	return true;
}

/* The one layout in which the records make sense. NULL when none or several fit. */
static const struct llvm_record_layout *sole_layout(const struct llvm_records *records,
						    uint64_t flags, struct llvm_span counters)
{
	const struct llvm_record_layout *found = NULL;

	for (size_t i = 0; i < LLVM_RECORD_LAYOUTS; i++) {
		if (!layout_fits(*records, flags | llvm_record_layouts[i].newest, counters))
			continue;
		if (found)
			return NULL;
		found = &llvm_record_layouts[i];
	}
	return found;
}

int llvm_version_compilers(const struct elf_file *file, struct llvm_compilers *out,
			   struct error *error)
{
	static const char clang_mark[] = "clang version ", rustc_mark[] = "rustc version 1.";
	const struct elf_section *section = elf_file_section(file, ".comment");
	_cleanup_(buffer_deinit) struct buffer text = {0};
	int r = section ? elf_file_read_section(file, section, &text, error) : 0;

	*out = (struct llvm_compilers){0};
	for (struct cursor at = cursor_make(file->path, text.data, text.size);
	     r == 0 && cursor_left(&at);) {
		const char *line = cursor_string(&at);
		const char *clang = strstr(line, clang_mark), *rustc = strstr(line, rustc_mark);
		unsigned long major = clang ? strtoul(clang + strlen(clang_mark), NULL, 10) : 0;

		if (major && major < 64)
			out->clang_majors |= 1ULL << major;
		if (rustc)
			out->rustc_minor = strtoul(rustc + strlen(rustc_mark), NULL, 10);
	}
	return r;
}

/* The compilers that are known to write each raw version from 9 on. */
static const struct {
	uint32_t version;
	unsigned oldest_clang, newest_clang;
	unsigned oldest_rustc, newest_rustc; /* N for 1.N */
} WRITERS[] = {
	{9, 18, 18, 78, 81},
	{10, 19, 22, 82, 99},
	{11, 23, 23, 96, 99}, /* a rustc can be built on any of several LLVMs */
};

/*
 * The size of the records does not settle the version: 9 and 10 have the same, and a future version
 * may have that of the newest. So the compiler must decide. Sets *version to 0 when unsure.
 */
static int version_from_comment(const struct elf_file *file,
				const struct llvm_record_layout *layout, uint64_t *version,
				struct error *error)
{
	struct llvm_compilers found;
	int r = llvm_version_compilers(file, &found, error);
	size_t matches = 0;

	for (size_t i = 0; i < ARRAY_SIZE(WRITERS); i++) {
		uint64_t clangs =
			(2ULL << WRITERS[i].newest_clang) - (1ULL << WRITERS[i].oldest_clang);
		bool is_named = found.clang_majors & clangs ||
				(found.rustc_minor >= WRITERS[i].oldest_rustc &&
				 found.rustc_minor <= WRITERS[i].newest_rustc);

		if (is_named && WRITERS[i].version >= layout->oldest &&
		    WRITERS[i].version <= layout->newest) {
			*version = WRITERS[i].version;
			matches++;
		}
	}
	if (matches != 1)
		*version = 0;
	return r;
}

static int ambiguous(const struct elf_file *file, const char *why, struct error *error)
{
	return error_set(error, -ENOTSUP,
			 "%s is stripped, and its raw profile version cannot be told: %s; keep the "
			 "symbol __llvm_profile_raw_version (strip -K)",
			 file->path, why);
}

/*
 * Looks in .rodata for the version word, which the compiler defines as a constant whenever a flag
 * is set. The word must have a version from `oldest` to `newest`, and flags that agree with what is
 * known of the file. Sets *found to 0 when no constant fits.
 */
static int find_flagged_word(const struct elf_file *file, uint32_t oldest, uint32_t newest,
			     bool single_byte, uint64_t *found, struct error *error)
{
	const struct elf_section *section = elf_file_section(file, ".rodata");
	bool coverage = elf_file_section(file, "__llvm_covmap");
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	int r = section ? elf_file_read_section(file, section, &bytes, error) : 0;

	*found = 0;
	for (size_t at = 0; r == 0 && at + 8 <= bytes.size; at += file->pointer_size) {
		uint64_t word;

		memcpy(&word, bytes.data + at, sizeof(word));
		if (LLVM_VERSION(word) < oldest || LLVM_VERSION(word) > newest ||
		    (word & ~KNOWN_FLAGS) != LLVM_VERSION(word) ||
		    !(word & (LLVM_FLAG_IR | LLVM_FLAG_SINGLE_BYTE)) ||
		    single_byte != !!(word & LLVM_FLAG_SINGLE_BYTE) ||
		    coverage == !!(word & LLVM_FLAG_IR))
			continue;
		if (*found && *found != word)
			return ambiguous(file, "several constants could be the version", error);
		*found = word;
	}
	return r;
}

/*
 * Tests whether the first counter begins as 0xff, as single-byte counters do. The version is not
 * known yet, but a record's pointer to its counters is at the same offset in every version.
 */
static int is_single_byte(const struct elf_file *file, struct llvm_records records, bool *result,
			  struct error *error)
{
	uint8_t byte;

	records.version_word = LLVM_OLDEST_VERSION;
	if (!llvm_records_count(&records))
		return ambiguous(file, "its records are cut short", error);

	uint64_t first = llvm_records_get(&records, 0).counters;

	if (!elf_file_segment(file, first, 1))
		return ambiguous(file, "its records are of no known version", error);

	int r = elf_file_read(file, first, &byte, 1, error);

	*result = r == 0 && byte == 0xff;
	return r;
}

int llvm_version_infer(const struct elf_file *file, const struct llvm_records *records,
		       struct llvm_span counters, uint64_t *word, struct error *error)
{
	bool single_byte = false;
	int r = is_single_byte(file, *records, &single_byte, error);

	if (r < 0)
		return r;

	uint64_t mode = single_byte ? LLVM_FLAG_SINGLE_BYTE : 0;
	const struct llvm_record_layout *layout = sole_layout(records, mode, counters);

	if (!layout)
		return ambiguous(file, "its records are of no known version", error);
	r = find_flagged_word(file, layout->oldest, layout->newest, single_byte, word, error);
	if (r < 0 || *word)
		return r;
	if (single_byte)
		return ambiguous(file, "no constant says which single-byte mode it has", error);
	*word = LLVM_OLDEST_VERSION;
	if (layout->oldest != LLVM_OLDEST_VERSION)
		r = version_from_comment(file, layout, word, error);
	if (r == 0 && !*word)
		return ambiguous(file, "its .comment does not name one known compiler", error);
	return r;
}

int llvm_version_check(const struct elf_file *file, uint64_t word, struct error *error)
{
	const struct elf_section *uniform = elf_file_section(file, "__llvm_prf_ucnts");
	uint32_t version = LLVM_VERSION(word);

	if (version < LLVM_OLDEST_VERSION || version > LLVM_NEWEST_VERSION)
		return error_set(error, -ENOTSUP,
				 "%s has raw profile version %" PRIu32
				 "; versions %d to %d (LLVM 14 to 23) are supported",
				 file->path, version, LLVM_OLDEST_VERSION, LLVM_NEWEST_VERSION);
	if (word & LLVM_FLAG_CORRELATE || elf_file_section(file, "__llvm_covdata"))
		return error_set(error, -ENOTSUP,
				 "%s was built for profile correlation, which is not supported; "
				 "build it without -profile-correlate or -debug-info-correlate",
				 file->path);
	if (word & LLVM_FLAG_TEMPORAL)
		return error_set(error, -ENOTSUP,
				 "%s has temporal profiling, whose timestamps cannot be summed; "
				 "build it without -pgo-temporal-instrumentation",
				 file->path);
	if (uniform && uniform->size)
		return error_set(error, -ENOTSUP,
				 "%s has the uniform counters of GPU code, which are not supported",
				 file->path);
	if ((word & ~LLVM_SUPPORTED_FLAGS) != version)
		return error_set(error, -ENOTSUP,
				 "%s has an unknown kind of instrumentation (flags %#" PRIx64 ")",
				 file->path, (uint64_t)(word & ~LLVM_SUPPORTED_FLAGS) - version);
	return 0;
}
