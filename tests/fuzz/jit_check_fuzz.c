/* `profkeep jit check` on a jitdump or a perf map, and the reading of a jitdump's functions. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "jit/files/check.h"
#include "jit/files/description.h"
#include "runtime/jit/dwarf.h"

static void describe(struct cursor dump, const struct dump_places *places)
{
	_cleanup_(description_deinit) struct description description = {0};
	const struct profkeep_jit_function *function = &description.function;

	if (description_read_dump(&description, dump, places, 0) < 0 || !function->line_count)
		return;
	for (size_t i = 0; i < function->line_count; i++)
		if (function->lines[i].offset >= function->size)
			abort();
	jit_dwarf_put_lines(&(struct jit_writer){0}, function);
	jit_dwarf_put_unit(&(struct jit_writer){0}, function, 0);
}

static void describe_all(struct cursor dump)
{
	struct cursor records = dump;
	struct dump_places places = {0};
	struct dump_record record;
	struct dump_load load;

	cursor_bytes(&records, sizeof(struct jitdump_header));
	while (dump_read_record(&records, &record)) {
		dump_places_note(&places, &record);
		if (record.prefix.type != JITDUMP_LOAD)
			continue;
		if (dump_read_load(record.body, &load))
			describe(dump, &places);
		places = (struct dump_places){0};
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor file = cursor_make("input", data, size);
	struct check check;
	struct error error;

	describe_all(file);
	if (check_file(&file, &check, &error) < 0)
		return 0;
	for (size_t i = 0; i < check.problem_count; i++)
		if (check.problems[i].place > size || check.problem_count == CHECK_MAX_KINDS)
			abort();
	return 0;
}
