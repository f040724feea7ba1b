/* `profkeep jit check` on a jitdump or a perf map, and the mending of a jitdump. */
#include <stdlib.h>

#include "jit/dump_moves.h"
#include "jit/dump_repair.h"
#include "jit/files/check.h"
#include "jit/files/dump_reader.h"

static void try_repair(const uint8_t *data, size_t size)
{
	void *copy = memcpy(malloc(size), data, size);
	struct cursor records = cursor_make("input", copy, size);
	struct buffer without_moves = {0};

	cursor_bytes(&records, sizeof(struct jitdump_header));
	dump_repair_lines(records);
	dump_moves_replace(records, &without_moves);
	buffer_deinit(&without_moves);
	free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor file = cursor_make("input", data, size);
	struct check check;
	struct error error;

	try_repair(data, size);
	if (check_file(&file, &check, &error) < 0)
		return 0;
	for (size_t i = 0; i < check.problem_count; i++)
		if (check.problems[i].place > size || check.problem_count == CHECK_MAX_KINDS)
			abort();
	return 0;
}
