/* What --diff and --base add to the summary, for people and for scripts. */
#pragma once

#include <stdio.h>

#include "report/changes.h"

struct summary {
	const struct coverage *whole;
	const struct changes *changes;
	const char *root; /* of the project */
	bool is_complete;
};

/* Each prints all of the summary, with or without changes. False when out of memory. */
bool summary_print_text(const struct summary *summary, FILE *out);
bool summary_print_json(const struct summary *summary, FILE *out);
