#include "jit/flame/picture.h"

#include <inttypes.h>

#include "base/embed.h"
#include "base/text.h"

/* In pixels. assets/flame.js has some of these too. */
#define WIDTH 1200
#define MARGIN 12
#define ROW 20
#define TEXT_INSET 3
#define BASELINE 13
#define CHARACTER_WIDTH 7.25
/* Whole rows, since the patterns repeat from the top of the picture. */
#define TOP_ROWS 4
#define HEADING_ROWS 2
#define FOOT_ROWS 2

#define MIN_LABEL_CHARACTERS 3
#define MAX_TITLE_CHARACTERS 60
#define SHADES 3

EMBED(flame_styles, EMBED_FILE("userspace/jit/flame/assets/flame.css"));
EMBED(flame_script, EMBED_FILE("userspace/jit/flame/assets/flame.js"));

static const struct {
	const char *class;
	const char *meaning;
	const char *colours[SHADES]; /* so that neighbours differ */
	/* A shape that is drawn on each tile of 6 by ROW pixels, for those who see no colours. */
	const char *mark;
} kinds[LABEL_KINDS] = {
	[LABEL_JIT] = {"jit", "JIT code", {"#86d993", "#9be0a0", "#76cf8a"}, "M0 17h6v2H0z"},
	[LABEL_INLINED] = {"inlined",
			   "inlined JIT code",
			   {"#a5e4ee", "#b7eaf0", "#94dcea"},
			   "M0 17h3v2H0z"},
	[LABEL_NATIVE] = {"native", "native code", {"#fbc477", "#fdd28e", "#f8b56b"}, NULL},
	[LABEL_KERNEL] = {"kernel", "kernel", {"#dfbdf0", "#e7cbf4", "#d6afec"}, "M0 0h6L3 3z"},
	[LABEL_UNKNOWN] = {"unknown", "unknown", {"#cccccc", "#cccccc", "#cccccc"}, NULL},
	[LABEL_THREAD] = {"thread", "thread", {"#e2e6eb", "#e2e6eb", "#e2e6eb"}, NULL},
	[LABEL_EVENT] = {"all", "event", {"#e2e6eb", "#e2e6eb", "#e2e6eb"}, NULL},
};

static size_t count_characters(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

/*
 * Prints at most `room` characters, ending in an ellipsis if there are more. Only ASCII is printed,
 * and nothing that is markup or that XML forbids.
 */
static void print_text(const char *text, size_t room, FILE *out)
{
	bool is_cut = count_characters(text) > room;

	for (size_t left = room - is_cut; *text && left; left--) {
		uint32_t point = 0;
		size_t length = text_decode_utf8(text, &point);

		if (!length || point < ' ' || (point >= 0x7f && point < 0xa0) || point == 0xfffe ||
		    point == 0xffff)
			point = '?';
		if (point > '~' || strchr("<>&\"", (int)point))
			fprintf(out, "&#%" PRIu32 ";", point);
		else
			putc((int)point, out);
		text += MAX(length, 1);
	}
	if (is_cut)
		fputs("&#8230;", out);
}

static double share(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static void print_patterns(FILE *out)
{
	fputs("<defs>\n", out);
	for (size_t kind = 0; kind < LABEL_KINDS; kind++) {
		for (size_t shade = 0; kinds[kind].mark && shade < SHADES; shade++)
			fprintf(out,
				"<pattern id=\"%s%zu\" width=\"6\" height=\"%d\" "
				"patternUnits=\"userSpaceOnUse\"><rect width=\"6\" height=\"%d\" "
				"fill=\"%s\"/><path d=\"%s\" fill=\"#33504a\"/></pattern>\n",
				kinds[kind].class, shade, ROW, ROW, kinds[kind].colours[shade],
				kinds[kind].mark);
	}
	fputs("</defs>\n", out);
}

static void print_rectangle(enum label_kind kind, size_t shade, double x, size_t row, double width,
			    FILE *out)
{
	/* A gap parts a box from the next one, if there is room for it. */
	fprintf(out, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" ", x, row * ROW,
		width > 2 ? width - 1 : width, ROW - 1);
	if (kinds[kind].mark)
		fprintf(out, "fill=\"url(#%s%zu)\"/>", kinds[kind].class, shade);
	else
		fprintf(out, "fill=\"%s\"/>", kinds[kind].colours[shade]);
}

static void print_legend(FILE *out)
{
	static const size_t row = 2, swatch_width = 24;
	double x = MARGIN;

	fputs("<g id=\"legend\">\n", out);
	for (size_t kind = 0; kind <= LABEL_UNKNOWN; kind++) {
		print_rectangle(kind, 0, x, row, swatch_width, out);
		x += swatch_width + TEXT_INSET;
		fprintf(out, "<text x=\"%.2f\" y=\"%zu\">%s</text>\n", x, row * ROW + BASELINE,
			kinds[kind].meaning);
		x += (strlen(kinds[kind].meaning) + 2) * CHARACTER_WIDTH;
	}
	fputs("</g>\n", out);
}

static const char *name_of(const struct call_node *node)
{
	return node->parent ? node->label->name : "all";
}

/* A viewer shows this under the pointer. The script takes the first line for the name. */
static void print_details(const struct call_node *node, const struct call_node *root, FILE *out)
{
	fputs("<title>", out);
	print_text(name_of(node), SIZE_MAX, out);
	fprintf(out, "\n%s%s", node->parent ? kinds[node->label->kind].meaning : "",
		*node->label->file ? " in " : "");
	print_text(node->parent ? node->label->file : node->label->name, SIZE_MAX, out);
	fprintf(out, "\n%" PRIu64 " sample%s, %.2f%% of all", node->samples,
		node->samples == 1 ? "" : "s", 100 * share(node->weight, root->weight));
	if (node->own_weight)
		fprintf(out, "; %.2f%% in itself", 100 * share(node->own_weight, root->weight));
	fputs("</title>", out);
}

static void print_box(const struct box *box, const struct call_node *root, size_t root_row,
		      FILE *out)
{
	const struct call_node *node = box->node;
	double x = MARGIN + (WIDTH - 2 * MARGIN) * share(box->start, root->weight);
	double width = (WIDTH - 2 * MARGIN) * share(node->weight, root->weight);
	double room = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
	size_t row = root_row + node->depth;

	fprintf(out,
		"<g class=\"box %s\" data-depth=\"%" PRIu32 "\" data-start=\"%" PRIu64
		"\" data-weight=\"%" PRIu64 "\">",
		kinds[node->label->kind].class, node->depth, box->start, node->weight);
	print_details(node, root, out);
	print_rectangle(node->label->kind, node->label->key[0] % SHADES, x, row, width, out);
	if (room >= MIN_LABEL_CHARACTERS) {
		fprintf(out, "<text x=\"%.2f\" y=\"%zu\">", x + TEXT_INSET, row * ROW + BASELINE);
		print_text(name_of(node), (size_t)room, out);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

/* The boxes of one event. */
struct graph {
	const struct box *boxes; /* the first is the root */
	size_t count;
	size_t row_count; /* with the heading */
};

static struct graph graph_at(const struct boxes *boxes, size_t first)
{
	struct graph graph = {&boxes->items[first], 1, HEADING_ROWS + 1};

	for (; first + graph.count < boxes->count && graph.boxes[graph.count].node->parent;
	     graph.count++)
		graph.row_count = MAX(graph.row_count,
				      HEADING_ROWS + graph.boxes[graph.count].node->depth + 1);
	return graph;
}

static void print_graph(const struct graph *graph, size_t row, FILE *out)
{
	const struct call_node *root = graph->boxes[0].node;

	fprintf(out, "<g class=\"graph\">\n<text class=\"heading\" x=\"%d\" y=\"%zu\">", MARGIN,
		(row + HEADING_ROWS) * ROW - ROW / 3);
	print_text(root->label->name, MAX_TITLE_CHARACTERS, out);
	fprintf(out, ": %" PRIu64 " sample%s, event count %" PRIu64 "</text>\n", root->samples,
		root->samples == 1 ? "" : "s", root->weight);
	for (size_t i = 0; i < graph->count; i++)
		print_box(&graph->boxes[i], root, row + HEADING_ROWS, out);
	fputs("</g>\n", out);
}

static size_t count_rows(const struct boxes *boxes)
{
	size_t rows = TOP_ROWS + FOOT_ROWS;

	for (size_t first = 0; first < boxes->count;) {
		struct graph graph = graph_at(boxes, first);

		rows += graph.row_count;
		first += graph.count;
	}
	return rows;
}

static const char *choose_note(const struct boxes *boxes)
{
	if (!boxes->count)
		return "The recording has no samples.";
	if (boxes->is_partial)
		return "Callers are above their callees. The narrowest or deepest boxes are left "
		       "out, "
		       "and count in their callers.";
	return "Callers are above their callees. The width of a box is its share of the events.";
}

static void print_svg(const struct picture *picture, FILE *out)
{
	const struct boxes *boxes = picture->boxes;

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" width=\"%d\" "
		"height=\"%zu\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>\n%s</style>\n",
		WIDTH, count_rows(boxes) * ROW, flame_styles);
	print_patterns(out);
	fprintf(out,
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text id=\"title\" x=\"%d\" y=\"%d\">Flame graph of ",
		MARGIN, ROW + ROW / 3);
	print_text(picture->title, MAX_TITLE_CHARACTERS, out);
	fputs("</text>\n", out);
	print_legend(out);
	fprintf(out, "<text id=\"note\" x=\"%d\" y=\"%d\">%s</text>\n", MARGIN, TOP_ROWS * ROW,
		choose_note(boxes));
	for (size_t first = 0, row = TOP_ROWS; first < boxes->count;) {
		struct graph graph = graph_at(boxes, first);

		print_graph(&graph, row, out);
		row += graph.row_count;
		first += graph.count;
	}
	/* Inside <svg>, HTML takes CDATA too. */
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

void picture_print(const struct picture *picture, FILE *out)
{
	if (picture->is_html) {
		fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>",
		      out);
		print_text(picture->title, MAX_TITLE_CHARACTERS, out);
		fputs(": flame graph</title>\n", out);
	}
	print_svg(picture, out);
}
