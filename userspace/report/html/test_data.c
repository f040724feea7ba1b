#include "report/html/test_data.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

/* The front page loads only the part that has the chosen test. assets/test_data.js has this too. */
#define TESTS_PER_PART 256

/* A digit holds six bits of a bitmap; or five of a number, and whether more of it follow. */
static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
#define DIGIT_BITS 6
#define DIGIT_MORE 32

struct page_set {
	const uint64_t *bits;
	size_t number, test_count;
	bool is_subject;
	UT_hash_handle hh;
};

static void put_number(struct buffer *text, size_t number)
{
	for (; number >= DIGIT_MORE; number /= DIGIT_MORE)
		buffer_uint(text, DIGITS[DIGIT_MORE + number % DIGIT_MORE], 1);
	buffer_uint(text, DIGITS[number], 1);
}

/* The first label from `from` on whose bit is `wanted`, or `count`. */
static size_t find_bit(const uint64_t *bits, size_t count, size_t from, bool wanted)
{
	while (from < count) {
		uint64_t word = (wanted ? bits[from / 64] : ~bits[from / 64]) >> from % 64;

		if (word)
			return MIN(from + __builtin_ctzll(word), count);
		from = ALIGN_DOWN(from, 64) + 64;
	}
	return count;
}

/*
 * A set is 'r' and the lengths of its runs of absent and of present tests in turn; or, if that is
 * longer, 'b' and its bitmap.
 */
static void put_set(struct buffer *text, const uint64_t *bits, size_t count)
{
	size_t start = text->size, limit = start + 1 + count / DIGIT_BITS;
	bool is_present = false;

	buffer_uint(text, 'r', 1);
	for (size_t at = 0; at < count && text->size <= limit; is_present = !is_present) {
		size_t end = find_bit(bits, count, at, !is_present);

		if (is_present || end < count)
			put_number(text, end - at);
		at = end;
	}
	if (text->size <= limit)
		return;
	text->size = start;
	buffer_uint(text, 'b', 1);

	char *digits = buffer_extend(text, (count + DIGIT_BITS - 1) / DIGIT_BITS);

	for (size_t at = 0; digits && at < count; at += DIGIT_BITS) {
		unsigned digit = 0;

		for (size_t bit = 0; bit < DIGIT_BITS && at + bit < count; bit++)
			digit |= label_bits_has(bits, at + bit) << bit;
		*digits++ = DIGITS[digit];
	}
}

void page_sets_deinit(struct page_sets *sets)
{
	HASH_DESTROY(sets->all, free);
}

/* Goes by the tests, since which of two equal sets a line has depends on the modules' order. */
static struct page_set *get_set(struct page_sets *sets, const struct label_sets *all, uint32_t set)
{
	const uint64_t *bits = label_sets_bits(all, set);
	size_t size = all->word_count * sizeof(*bits);
	struct page_set *found;

	HASH_FIND(hh, sets->all, bits, size, found);
	if (found)
		return found;
	found = calloc(1, sizeof(*found));
	if (found) {
		*found = (struct page_set){.bits = bits, .number = HASH_COUNT(sets->all) + 1};
		HASH_ADD_KEYPTR(hh, sets->all, bits, size, found);
		if (HASH_ADD_FAILED(found))
			free(TAKE_PTR(found));
	}
	sets->failed |= !found;
	return found;
}

static size_t count_tests(const struct line_labels *labels, uint32_t set)
{
	const uint64_t *bits = label_sets_bits(&labels->sets, set);
	size_t count = 0;

	for (size_t i = 0; i < labels->sets.word_count; i++)
		count += __builtin_popcountll(bits[i]);
	return count;
}

void page_sets_print_cell(struct page_sets *sets, const struct line_labels *labels, uint32_t set,
			  bool is_subject, FILE *out)
{
	struct page_set *entry = set == LABEL_SET_EMPTY ? NULL : get_set(sets, &labels->sets, set);

	if (!entry) {
		fputs("<td>", out);
		return;
	}
	if (!entry->test_count)
		entry->test_count = count_tests(labels, set);
	entry->is_subject |= is_subject;
	fprintf(out, "<td data-set=\"%zu\">%zu", entry->number, entry->test_count);
}

/* The sets are separated by spaces. Set 0 is the union of those that are the page's subject. */
bool page_sets_print(const struct page_sets *sets, const struct line_labels *labels, FILE *out)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	_cleanup_free_ uint64_t *any = calloc(labels->sets.word_count, sizeof(*any));
	const struct page_set *entry;

	if (!any || sets->failed)
		return false;
	for (entry = sets->all; entry; entry = entry->hh.next)
		for (size_t i = 0; entry->is_subject && i < labels->sets.word_count; i++)
			any[i] |= entry->bits[i];
	put_set(&text, any, labels->count);
	for (entry = sets->all; entry; entry = entry->hh.next) {
		buffer_uint(&text, ' ', 1);
		put_set(&text, entry->bits, labels->count);
	}
	if (text.failed)
		return false;
	fputs("<script type=\"text/plain\" id=\"test-sets\">", out);
	fwrite(text.data, 1, text.size, out);
	fputs("</script>\n", out);
	return true;
}

/* What one test reaches. */
struct reach {
	/* Pairs of numbers: a file's index less the one before, and how many of its lines. */
	struct buffer files;
	size_t last_file;
	size_t lines_in_file, lines;
};

struct reaches {
	struct reach *items; /* one for each label */
	size_t count;
};

static void reaches_deinit(struct reaches *reaches)
{
	for (size_t i = 0; reaches->items && i < reaches->count; i++)
		buffer_deinit(&reaches->items[i].files);
	free(reaches->items);
}

static void add_file(struct reaches *reaches, const struct line_labels *labels,
		     const struct coverage_file *file, size_t file_index)
{
	const uint32_t *sets = line_labels_find(labels, file);
	size_t line_count = file->lists[COVERAGE_LINE].count;

	if (!sets)
		return;
	for (size_t first = 0, end = 0; first < line_count; first = end) {
		const uint64_t *bits = label_sets_bits(&labels->sets, sets[first]);

		while (end < line_count && sets[end] == sets[first])
			end++;
		for (size_t i = 0; i < labels->sets.word_count; i++)
			for (uint64_t word = bits[i]; word; word &= word - 1)
				reaches->items[64 * i + __builtin_ctzll(word)].lines_in_file +=
					end - first;
	}
	for (struct reach *reach = reaches->items; reach < reaches->items + reaches->count;
	     reach++) {
		if (!reach->lines_in_file)
			continue;
		put_number(&reach->files, file_index - TAKE(reach->last_file, file_index));
		put_number(&reach->files, reach->lines_in_file);
		reach->lines += TAKE(reach->lines_in_file, 0);
	}
}

/* A page at a file: URL may not fetch JSON, so the data is the argument of a call. */
static int store_script(const char *name, json_object *data, test_data_store *store, void *context,
			struct error *error)
{
	const char *json = json_to_text(data, false);
	_cleanup_free_ char *file = text_format("%s.js", name);
	_cleanup_free_ char *text =
		json ? text_format(TEST_DATA_START "\"%s\", %s);\n", name, json) : NULL;

	if (!file || !text)
		return error_no_memory(error);
	return store(context, file, text, strlen(text), error);
}

static json_object *make_names(const struct line_labels *labels, const struct reaches *reaches)
{
	_cleanup_json_ json_object *tests = json_object_new_array();

	for (size_t i = 0; i < labels->count; i++) {
		_cleanup_free_ char *name = strdup(labels->names[i]);

		if (!name)
			return NULL;
		text_make_printable(name);

		json_object *test = json_object_new_object();

		if (!json_append(tests, test) || !json_set_text(test, "name", name) ||
		    !json_set_u64(test, "lines", reaches->items[i].lines))
			return NULL;
	}
	return TAKE_PTR(tests);
}

static json_object *make_part(struct reaches *reaches, size_t first)
{
	_cleanup_json_ json_object *part = json_object_new_array();

	for (size_t i = first; i < MIN(first + TESTS_PER_PART, reaches->count); i++) {
		struct buffer *files = &reaches->items[i].files;

		buffer_zeros(files, 1);
		if (files->failed || !json_append(part, json_text((char *)files->data)))
			return NULL;
	}
	return TAKE_PTR(part);
}

int test_data_make(const struct line_labels *labels, const struct coverage *coverage,
		   test_data_store *store, void *context, struct error *error)
{
	_cleanup_(reaches_deinit) struct reaches reaches = {
		calloc(labels->count, sizeof(*reaches.items)), labels->count};
	size_t file_index = 0;

	if (!reaches.items)
		return error_no_memory(error);
	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next)
		add_file(&reaches, labels, file, file_index++);

	_cleanup_json_ json_object *names = make_names(labels, &reaches);
	int r = names ? store_script("tests", names, store, context, error)
		      : error_no_memory(error);

	for (size_t first = 0; r == 0 && first < reaches.count; first += TESTS_PER_PART) {
		_cleanup_json_ json_object *part = make_part(&reaches, first);
		_cleanup_free_ char *name = text_format("reach-%zu", first / TESTS_PER_PART);

		r = part && name ? store_script(name, part, store, context, error)
				 : error_no_memory(error);
	}
	return r;
}
