#include "report/html/markup.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "report/file_table.h"

#define GOOD_PERMILLE 900
#define FAIR_PERMILLE 750

/* The size of the UTF-8 sequence of several bytes at `text`, or 0 if there is none. */
static size_t measure_sequence(const char *text, size_t size)
{
	unsigned char first = *text;
	size_t wanted = 2 + (first >= 0xe0) + (first >= 0xf0);
	char copy[5] = "";

	if (first < 0xc0 || wanted > size)
		return 0;
	memcpy(copy, text, wanted);
	text_make_utf8(copy);
	return memcmp(copy, text, wanted) == 0 ? wanted : 0;
}

size_t html_character(const char *text, size_t size, FILE *out)
{
	unsigned char first = *text;

	if (first < 0x80 && first != '<' && first != '>' && first != '&') {
		putc_unlocked(first < ' ' && first != '\t' ? ' ' : first, out);
		return 1;
	}

	size_t sequence = measure_sequence(text, size);

	if (sequence)
		fwrite(text, 1, sequence, out);
	else
		fprintf(out, "&#%d;", first);
	return MAX(sequence, 1);
}

static void print_escaped(const char *text, size_t size, FILE *out)
{
	for (const char *end = text + size; text < end;) {
		if (*text == '"' || *text == '\'') {
			fprintf(out, "&#%d;", *text++);
		} else if ((unsigned char)*text < ' ') {
			putc('?', out);
			text++;
		} else {
			text += html_character(text, end - text, out);
		}
	}
}

void html_text(const char *text, FILE *out)
{
	print_escaped(text, strlen(text), out);
}

void html_part_between(const char *before, const char *text, size_t size, const char *after,
		       FILE *out)
{
	bool is_ascii = true;

	for (size_t i = 0; i < size; i++)
		is_ascii &= isascii(text[i]);
	/* <bdi> keeps right-to-left text from reordering what is around it. */
	fprintf(out, "%s%s", before, is_ascii ? "" : "<bdi>");
	print_escaped(text, size, out);
	fprintf(out, "%s%s", is_ascii ? "" : "</bdi>", after);
}

void html_text_between(const char *before, const char *text, const char *after, FILE *out)
{
	if (text)
		html_part_between(before, text, strlen(text), after, out);
}

static void print_url_byte(unsigned char byte, FILE *out)
{
	if ((isascii(byte) && isalnum(byte)) || strchr("/._-", byte))
		putc(byte, out);
	else
		fprintf(out, "%%%02X", byte);
}

void html_url_path(const char *path, FILE *out)
{
	for (; *path; path++)
		print_url_byte(*path, out);
}

void html_url_text(const char *text, size_t size, FILE *out)
{
	for (const char *end = text + size; text < end;) {
		unsigned char first = *text;
		size_t sequence = isascii(first) ? 1 : measure_sequence(text, end - text);

		if (!sequence) {
			fprintf(out, "%%%02X%%%02X", 0xc0 | first >> 6, 0x80 | (first & 0x3f));
			text++;
		}
		for (; sequence; sequence--, text++)
			print_url_byte(first < ' ' ? '?' : *text, out);
	}
}

void html_plural(size_t count, const char *noun, FILE *out)
{
	const char *ending = text_ends_with(noun, "s") ? "es" : "s";

	fprintf(out, "%zu %s%s", count, noun, count == 1 ? "" : ending);
}

bool html_shows_kind(const struct coverage_ratio *ratios, int kind)
{
	return kind < COVERAGE_COMMON_KINDS || ratios[kind].total;
}

static const char *grade_of(struct coverage_ratio ratio)
{
	unsigned permille = coverage_permille(ratio);

	if (!ratio.total)
		return "none";
	if (permille >= GOOD_PERMILLE)
		return "good";
	return permille >= FAIR_PERMILLE ? "fair" : "poor";
}

/* The scripts read the counts from the <small>. */
static void print_figures(struct coverage_ratio ratio, FILE *out)
{
	unsigned permille = coverage_permille(ratio);

	if (ratio.total)
		fprintf(out, "<b>%u.%u%%</b>", permille / 10, permille % 10);
	else
		fputs("<b>&ndash;</b>", out);
	fprintf(out, " <small>%" PRIu64 "/%" PRIu64 "</small>", ratio.hit, ratio.total);
}

void html_ratio_cell(struct coverage_ratio ratio, FILE *out)
{
	fprintf(out, "<td class=\"ratio %s\">", grade_of(ratio));
	print_figures(ratio, out);
}

static void print_difference(struct coverage_ratio ratio, struct coverage_ratio base, FILE *out)
{
	int change = (int)coverage_permille(ratio) - (int)coverage_permille(base);

	fprintf(out, " <span title=\"The base has %" PRIu64 "/%" PRIu64 "\" class=\"delta",
		base.hit, base.total);
	if (change > 0)
		fprintf(out, " gain\">+%.1f</span>", change / 10.0);
	else if (change < 0)
		fprintf(out, " drop\">&minus;%.1f</span>", -change / 10.0);
	else
		fputs("\">&plusmn;0.0</span>", out);
}

void html_ratio_box(const char *title, struct coverage_ratio ratio,
		    const struct coverage_ratio *base, FILE *out)
{
	fprintf(out, "<div class=\"ratio %s\"><div>%s", grade_of(ratio), title);
	if (base && base->total && ratio.total)
		print_difference(ratio, *base, out);
	fputs("</div>", out);
	print_figures(ratio, out);
	fputs("</div>\n", out);
}

void html_ratio_boxes(const struct coverage_ratio *ratios, const struct coverage_ratio *base,
		      FILE *out)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		if (html_shows_kind(ratios, kind))
			html_ratio_box(FILE_TABLE_TITLES[kind], ratios[kind],
				       base ? &base[kind] : NULL, out);
}
