#include "toolchain/llvm/diagnosis.h"

#include <errno.h>

#include "toolchain/code/code.h"

int llvm_diagnosis_check_headerless(const struct elf_file *file, struct error *error)
{
	static const char message[] = "LLVM Profile Warning";
	struct references found = {0};
	bool has_runtime = false;
	struct code code;

	code_init_for_data(&code, file);
	code_find_bytes(&code, AREA_DATA, message, strlen(message), &found);

	bool is_read = !code.failed;

	/*
	 * In the runtime, a colon follows the message. Testing for the colon keeps profkeep's own
	 * binary, which contains `message`, from matching.
	 */
	FOR_EACH_REFERENCE(place, &found)
		has_runtime |= code_read_uint(&code, place->from + strlen(message), 1) == ':';
	code_deinit(&code);
	if (!is_read)
		return error_set(error, -EBADMSG,
				 "%s has no section headers, and its segments cannot be read",
				 file->path);
	if (!has_runtime)
		return 0;
	return error_set(
		error, -ENOTSUP,
		"%s has LLVM's profile runtime but no section headers, which say where its "
		"counters are; use plain strip in place of --strip-sections or sstrip",
		file->path);
}

/*
 * Steps over one record, if it makes sense in this layout. The fields that have the same place in
 * every layout cannot tell the layouts apart, but the number of counters has a place of its own.
 */
static bool take_record(struct llvm_records *rest, const struct llvm_record_layout *layout,
			struct llvm_span counters)
{
	rest->version_word = (rest->version_word & LLVM_FLAG_SINGLE_BYTE) | layout->newest;
	if (!llvm_records_count(rest))
		return false;

	struct llvm_record record = llvm_records_get(rest, 0);
	size_t unit = llvm_records_unit(rest);

	if (!llvm_records_fit(rest, &record, counters))
		return false;
	rest->bytes.data += unit;
	rest->bytes.size -= unit;
	rest->address += unit;
	return true;
}

/*
 * Returns a bit for each layout that the stock runtime or a record has, or 0 if a record has none.
 * Records grew in versions 9 and 11, so a record's size says how old its compiler is.
 */
static unsigned find_layouts(struct llvm_records rest, struct llvm_span counters)
{
	uint32_t runtime = LLVM_VERSION(rest.version_word);
	unsigned found = 0;

	for (size_t i = 0; i < LLVM_RECORD_LAYOUTS; i++)
		if (runtime >= llvm_record_layouts[i].oldest &&
		    runtime <= llvm_record_layouts[i].newest)
			found |= 1U << i;
	while (rest.bytes.size) {
		size_t i = 0;

		while (i < LLVM_RECORD_LAYOUTS &&
		       !take_record(&rest, &llvm_record_layouts[i], counters))
			i++;
		if (i == LLVM_RECORD_LAYOUTS)
			return 0;
		found |= 1U << i;
	}
	return found;
}

static int refuse_mix(const struct elf_file *file, const char *older, const char *newer,
		      struct error *error)
{
	return error_set(
		error, -ENOTSUP,
		"%s mixes compilers of two profile versions, %s and %s, so not even its own "
		"runtime can write a valid profile; compile and link "
		"all its instrumented code with one LLVM version ('rustc -vV' shows rustc's), "
		"or put each compiler's code in a shared library of its own",
		file->path, older, newer);
}

int llvm_diagnosis_explain(const struct elf_file *file, const struct llvm_records *records,
			   struct llvm_span counters, int code, struct error *error)
{
	if (code != -EBADMSG && code != -ENOTSUP)
		return code;

	unsigned layouts = find_layouts(*records, counters);

	if (__builtin_popcount(layouts) < 2)
		return code;
	return refuse_mix(file, llvm_record_layouts[__builtin_ctz(layouts)].releases,
			  llvm_record_layouts[31 - __builtin_clz(layouts)].releases, error);
}

/*
 * Version 10 has the size of a bitmap where 9 has padding, and its number of vtable sites where 9
 * has that size. So a record of the other version seems to have a bitmap of no bytes.
 */
int llvm_diagnosis_check_bitmaps(const struct elf_file *file, const struct llvm_records *records,
				 struct error *error)
{
	uint32_t version = LLVM_VERSION(records->version_word);
	struct llvm_records other = *records;

	if (version != 9 && version != 10)
		return 0;
	other.version_word += version == 9 ? 1 : -1;
	for (size_t i = 0; i < llvm_records_count(records); i++) {
		struct llvm_record record = llvm_records_get(records, i);
		bool has_bitmap =
			record.bitmap != records->address + i * llvm_records_unit(records);

		if (has_bitmap && !record.bitmap_bytes && llvm_records_get(&other, i).bitmap_bytes)
			return refuse_mix(file, "LLVM 18", "LLVM 19 to 22", error);
	}
	return 0;
}
