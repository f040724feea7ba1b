/* The input is a source. Its markers are stored, loaded, and applied to code on each early line. */
#include <assert.h>

#include "report/exclusions.h"

#define LINES 40

static void warn(struct coverage_sink *sink _unused_, const char *text _unused_)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(markers_deinit) struct markers found = {0}, loaded = {0};
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	_cleanup_(buffer_deinit) struct buffer text = {0};
	_cleanup_json_ json_object *stored = json_object_new_object();
	struct coverage_file *file = coverage_get_file(&coverage, "input.c");

	buffer_bytes(&text, data, size);
	buffer_zeros(&text, 1);
	markers_scan(&found, file->path, (const char *)text.data, size);
	markers_to_json(&found, stored, "markers");
	markers_from_json(&loaded, stored, "markers");
	assert(markers_are_equal(&found, &loaded));
	for (uint32_t line = 1; line <= LINES; line++) {
		struct coverage_item item = {.line = line, .end_line = line + 3, .name = "f"};

		for (int kind = 0; kind < COVERAGE_KINDS; kind++)
			coverage_add(file, kind, &item, 0);
	}
	exclusions_apply(file, &loaded, &(struct coverage_sink){.warn = warn});
	assert(file->lists[COVERAGE_LINE].count + file->excluded.count == LINES);
	return 0;
}
