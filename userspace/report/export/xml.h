/* What the two XML formats share. */
#pragma once

#include <stdio.h>

#include "report/coverage.h"

#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

/*
 * Prints `text` so that it is safe between tags and in double quotes. XML has no way to write most
 * control characters, or bytes that are not UTF-8. Each such byte becomes %XX, as in a URL.
 */
void xml_text(const char *text, FILE *out);

/* A line and its branches, which both formats give only as two numbers. */
struct xml_line {
	uint32_t number;
	uint64_t count;
	struct coverage_ratio branches;
};

/* To use: set `file`, leave the rest zero, and call xml_next_line() until it returns false. */
struct xml_lines {
	const struct coverage_file *file;
	size_t next_line;
	size_t next_branch;
};

/*
 * A branch on a line that has no count of its own goes to the line before, so that the lines add up
 * to the file's totals.
 */
bool xml_next_line(struct xml_lines *lines, struct xml_line *line);
