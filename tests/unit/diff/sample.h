/* Changes for tests, from the text of a diff. */
#pragma once

#include <string.h>

#include "diff/unified.h"

static inline int parse_diff(struct patch *patch, const char *diff, struct error *error)
{
	struct buffer text = {0};

	buffer_bytes(&text, diff, strlen(diff) + 1);
	text.size--;
	return unified_parse(patch, &text, "a.diff", error);
}
