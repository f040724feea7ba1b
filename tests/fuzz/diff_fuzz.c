/* A unified diff: its parser, and the reading of its files' lines as C, C++ or Rust. */
#include "diff/line_map.h"
#include "diff/unified.h"
#include "who/impact.h"

#define MAX_FOLLOWED_LINES 1000

static void examine(const struct patch_file *file)
{
	_cleanup_(doubts_deinit) struct doubts doubts = {0};
	_cleanup_(digests_deinit) struct digests version = {0};
	_cleanup_(line_map_deinit) struct line_map map = {0};
	struct spots spots = {0};

	if (!patch_file_path(file))
		abort();
	for (int side = 0; side < SIDES; side++)
		impact_find(file, side, &spots, &doubts);
	free(spots.items);
	patch_file_digest(file, SIDE_NEW, &version);
	patch_file_sides(file, &version, true);
	line_map_follow(&map, file, MAX_FOLLOWED_LINES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(patch_deinit) struct patch patch = {0};
	struct buffer text = {0};
	struct error error;

	buffer_bytes(&text, data, size);
	buffer_zeros(&text, 1);
	text.size--;
	if (unified_parse(&patch, &text, "input", &error) < 0)
		return 0;
	for (size_t i = 0; i < patch.file_count; i++)
		examine(&patch.files[i]);
	return 0;
}
