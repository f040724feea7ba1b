#include "report/gcov_json.h"

#include <errno.h>

#include "base/json.h"

static int read_line(struct coverage_file *file, json_object *line)
{
	struct coverage_item item = {
		.line = json_get_u64(line, "line_number"),
		.count = json_get_u64(line, "count"),
	};
	struct coverage_item branch = {.line = item.line, .from_gcc = true};
	int r = coverage_add(file, COVERAGE_LINE, item);

	JSON_FOR_EACH(taken, line, "branches") {
		branch.count = json_get_u64(taken, "count");
		branch.reached = item.count || branch.count;
		r = r ?: coverage_add(file, COVERAGE_BRANCH, branch);
		branch.branch++;
	}
	return r;
}

static int read_source(struct coverage *coverage, const char *directory, json_object *source)
{
	struct coverage_file *file;
	int r = coverage_open_file(coverage, directory, json_get_text(source, "file") ?: "", &file);

	if (!file)
		return r;
	JSON_FOR_EACH(line, source, "lines") {
		r = r ?: read_line(file, line);
	}
	JSON_FOR_EACH(function, source, "functions") {
		struct coverage_item item = {
			.line = json_get_u64(function, "start_line"),
			.name = (char *)(json_get_text(function, "name") ?: ""),
			.count = json_get_u64(function, "execution_count"),
		};

		r = r ?: coverage_add(file, COVERAGE_FUNCTION, item);
	}
	return r;
}

int gcov_json_read(struct coverage *coverage, char *text, struct error *error)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		if (!*line)
			continue;

		_cleanup_json_ json_object *document = json_tokener_parse(line);
		const char *directory = json_get_text(document, "current_working_directory");

		if (!json_get(document, "files", json_type_array))
			return error_set(error, -EBADMSG, "cannot read what gcov printed: %.200s",
					 line);
		JSON_FOR_EACH(source, document, "files") {
			if (read_source(coverage, directory, source) < 0)
				return error_no_memory(error);
		}
	}
	return 0;
}
