/* What `perf script` prints, from the text to the picture. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "jit/flame/picture.h"
#include "jit/flame/stacks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(call_tree_deinit) struct call_tree tree = {0};
	_cleanup_(boxes_deinit) struct boxes boxes = {0};
	_cleanup_free_ char *text = NULL;
	FILE *script = size ? fmemopen((void *)data, size, "r") : NULL;
	struct error error;
	size_t length = 0;

	if (!script)
		return 0;
	stacks_count(script, &(struct code_files){0}, &tree, &error);
	fclose(script);

	FILE *out = open_memstream(&text, &length);

	if (!out || boxes_choose(&boxes, &tree) < 0)
		abort();
	picture_print(&(struct picture){.title = "input", .boxes = &boxes}, out);
	fclose(out);
	/* The picture is plain ASCII, whatever the names are. */
	for (size_t i = 0; i < length; i++)
		if ((text[i] < ' ' || text[i] > '~') && text[i] != '\n')
			abort();
	return 0;
}
