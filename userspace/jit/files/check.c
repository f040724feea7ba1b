#include "jit/files/check.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "jit/files/dump_reader.h"

void check_report(struct check *check, enum check_level level, const char *kind, uint64_t place,
		  const char *format, ...)
{
	va_list arguments;

	for (size_t i = 0; i < check->problem_count; i++) {
		if (!strcmp(check->problems[i].kind, kind)) {
			check->problems[i].count++;
			return;
		}
	}
	if (check->problem_count == CHECK_MAX_KINDS)
		return;

	struct check_problem *problem = &check->problems[check->problem_count++];

	*problem = (struct check_problem){.kind = kind, .level = level, .place = place, .count = 1};
	va_start(arguments, format);
	vsnprintf(problem->text, sizeof(problem->text), format, arguments);
	va_end(arguments);
	text_make_printable(problem->text);
}

static int compare_places(const void *left, const void *right)
{
	const struct check_problem *a = left, *b = right;

	if (a->place != b->place)
		return COMPARE(a->place, b->place);
	return strcmp(a->kind, b->kind);
}

int check_file(struct cursor *file, struct check *check, struct error *error)
{
	struct cursor start = *file;
	uint32_t magic = cursor_u32(&start);

	if (magic == __builtin_bswap32(JITDUMP_MAGIC))
		return error_set(error, -ENOTSUP, "%s is from a big-endian machine", file->name);
	*check = (struct check){
		.is_dump = magic == JITDUMP_MAGIC || text_ends_with(file->name, ".dump"),
	};

	int r = check->is_dump ? check_dump(file, check) : check_map(file, check);

	if (r < 0)
		return error_no_memory(error);
	qsort(check->problems, check->problem_count, sizeof(*check->problems), compare_places);
	return 0;
}
