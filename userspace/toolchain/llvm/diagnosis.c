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

/* Steps over one record, if it makes sense in the layout of this version. */
static bool take_record(struct llvm_records *rest, uint32_t version, struct llvm_span counters)
{
	rest->version_word = (rest->version_word & LLVM_FLAG_SINGLE_BYTE) | version;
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

/* Records grew in version 9, so a record's size says whether its compiler is older than that. */
int llvm_diagnosis_explain(const struct elf_file *file, const struct llvm_records *records,
			   struct llvm_span counters, int code, struct error *error)
{
	uint32_t runtime = LLVM_VERSION(records->version_word);
	struct llvm_records rest = *records;
	bool has_old = runtime == LLVM_OLDEST_VERSION;
	bool has_new = runtime > LLVM_OLDEST_VERSION && runtime <= LLVM_NEWEST_VERSION;

	if (code != -EBADMSG && code != -ENOTSUP)
		return code;
	while (rest.bytes.size) {
		if (take_record(&rest, LLVM_NEWEST_VERSION, counters))
			has_new = true;
		else if (take_record(&rest, LLVM_OLDEST_VERSION, counters))
			has_old = true;
		else
			return code;
	}
	if (!has_old || !has_new)
		return code;
	return error_set(
		error, -ENOTSUP,
		"%s mixes compilers of two profile versions, LLVM 14 to 17 and LLVM 18 or "
		"later, so not even its own runtime can write a valid profile; compile and link "
		"all its instrumented code with one LLVM version ('rustc -vV' shows rustc's), "
		"or put each compiler's code in a shared library of its own",
		file->path);
}
