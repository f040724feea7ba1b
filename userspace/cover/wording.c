#include "cover/wording.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"

void example_add(struct example *example, const char *path)
{
	if (!example->count++ || strcmp(path, example->path) < 0)
		example->path = path;
}

const char *example_text(struct example *example)
{
	const char *path = wording_short_path(example->path);

	if (example->count == 1)
		return path;
	snprintf(example->text, sizeof(example->text), "%s (and %zu more)", path,
		 example->count - 1);
	return example->text;
}

const char *wording_short_path(const char *path)
{
	_cleanup_free_ char *here = realpath(".", NULL);

	if (!here || !strcmp(here, "/") || !path_is_within(path, here))
		return path;
	return path[strlen(here)] ? path + strlen(here) + 1 : ".";
}
