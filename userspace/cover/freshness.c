#include "cover/freshness.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cover/survey.h"

#define MAX_LIST_BYTES (64 << 20)
#define MAX_DEPTH 4

static bool is_source_older(const char *source, uint64_t built_ns)
{
	uint64_t modified_ns = survey_modified_ns(source);

	return modified_ns && modified_ns <= built_ns;
}

/* rustc names the list of libNAME.rlib, or of the program NAME, NAME.d. */
static char *dependency_list_of(const struct build_record *record)
{
	const char *name = path_base_name(record->file);
	int folder_length = name - record->file;

	if (record->kind == BUILD_RUST_LIBRARY && text_starts_with(name, "lib"))
		name += strlen("lib");
	return text_format("%.*s%.*s.d", folder_length, record->file, (int)strcspn(name, "."),
			   name);
}

/* The list is a makefile, with an empty rule "PATH:" for each file. It escapes only spaces. */
static bool are_modules_older(const struct build_record *record, uint64_t built_ns)
{
	_cleanup_free_ char *list = dependency_list_of(record);
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (!list || file_read(AT_FDCWD, list, MAX_LIST_BYTES, &text) < 0)
		return true;

	char *rest = (char *)text.data;

	for (char *line; (line = strsep(&rest, "\n"));) {
		if (!text_ends_with(line, ".rs:"))
			continue;
		line[strlen(line) - 1] = 0;
		for (char *escape = line; (escape = strstr(escape, "\\ "));)
			memmove(escape, escape + 1, strlen(escape));

		_cleanup_free_ char *path =
			text_format("%s/%s", *line == '/' ? "" : record->directory, line);

		if (path && !is_source_older(path, built_ns))
			return false;
	}
	return true;
}

static bool is_fresh(const struct build_log *log, const struct build_record *record, int depth)
{
	uint64_t built_ns = survey_modified_ns(record->file);

	BUFFER_FOR_EACH_STRING(source, &record->sources)
		if (!is_source_older(source, built_ns))
			return false;
	BUFFER_FOR_EACH_STRING(input, &record->inputs) {
		const struct build_record *inner = build_log_find(log, input);
		uint64_t input_ns = survey_modified_ns(input);

		if (input_ns > built_ns)
			return false;
		if (inner && input_ns && depth < MAX_DEPTH && !is_fresh(log, inner, depth + 1))
			return false;
	}
	return !build_kind_is_rust(record->kind) || are_modules_older(record, built_ns);
}

bool record_is_fresh(const struct build_log *log, const struct build_record *record)
{
	return is_fresh(log, record, 0);
}
