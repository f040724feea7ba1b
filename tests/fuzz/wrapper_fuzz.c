/* The input is a compiler's arguments, each with its NUL; and the build log; and a built file. */
#include <assert.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/temp_dir.h"
#include "base/text.h"
#include "wrapper/build_log.h"
#include "wrapper/cc_line.h"
#include "wrapper/code_file.h"

static void list_sources(void *names, const struct code_part *part)
{
	code_part_list_sources(part, names);
}

static void parse_arguments(const uint8_t *data, size_t size, const char *response_file)
{
	_cleanup_(subprocess_deinit) struct subprocess words = {0};
	_cleanup_(cc_line_deinit) struct cc_line line = {0};

	/* An argument that starts with @ would have some other file read. */
	if (memchr(data, '@', size))
		return;
	subprocess_add(&words, "@%s", response_file);
	for (size_t at = 0; at < size; at += strlen(words.words[words.word_count - 1]) + 1)
		subprocess_add(&words, "%.*s", (int)(size - at), data + at);
	cc_line_init(&line, words.words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(temp_dir_deinit) struct temp_dir dir = {0};
	_cleanup_(build_log_deinit) struct build_log log = {0};
	_cleanup_(buffer_deinit) struct buffer names = {0};
	struct error error;
	int r = temp_dir_init(&dir, &error);
	_cleanup_free_ char *path = text_format("%s/built-1", dir.path);

	assert(r == 0 && path);
	file_create(AT_FDCWD, path, data, size);
	parse_arguments(data, size, path);
	build_log_init(&log, dir.path);
	/* A thin archive names other files. */
	if (!memmem(data, size, "<thin>", strlen("<thin>")))
		code_file_visit(path, list_sources, &names);
	return 0;
}
