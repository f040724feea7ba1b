#include "report/export/xml.h"

#include "base/text.h"

/* "Char" in XML 1.0. */
static bool is_allowed(uint32_t point)
{
	if (point < 0x20)
		return point == '\t' || point == '\n' || point == '\r';
	return point != 0xfffe && point != 0xffff;
}

void xml_text(const char *text, FILE *out)
{
	while (*text) {
		uint32_t point = 0;
		size_t length = text_decode_utf8(text, &point);

		if (!length || !is_allowed(point)) {
			fprintf(out, "%%%02X", (unsigned char)*text++);
			continue;
		}
		/* In an attribute, a parser would turn a plain tab or line break into a space. */
		if (point < 0x20 || strchr("<>&\"", *text))
			fprintf(out, "&#%u;", point);
		else
			fwrite_unlocked(text, 1, length, out);
		text += length;
	}
}

bool xml_next_line(struct xml_lines *lines, struct xml_line *line)
{
	const struct coverage_list *all = &lines->file->lists[COVERAGE_LINE];
	const struct coverage_list *branches = &lines->file->lists[COVERAGE_BRANCH];

	if (lines->next_line == all->count)
		return false;

	const struct coverage_item *item = &all->entries[lines->next_line++].item;
	uint64_t end = UINT64_MAX;

	if (lines->next_line < all->count)
		end = all->entries[lines->next_line].item.line;
	*line = (struct xml_line){.number = item->line, .count = item->count};
	for (; lines->next_branch < branches->count; lines->next_branch++) {
		const struct coverage_item *branch = &branches->entries[lines->next_branch].item;

		if (branch->line >= end)
			break;
		line->branches.total++;
		line->branches.hit += branch->count != 0;
	}
	return true;
}
