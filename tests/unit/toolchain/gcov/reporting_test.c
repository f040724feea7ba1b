/* Storing a module, loading it back with no binary, and evaluating its counters. */
#include "toolchain/gcov/reporting.h"
#include "toolchain/line_functions.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/gcov/fixture.h"
#include "toolchain/gcov/stops.h"
#include "toolchain/gcov/tally.h"

#define MAX_LINES 100
/* In shapes.c. */
#define LINE_OF_OTHER_LEAF 15
#define LINE_OF_LOOPS 40
#define LINE_OF_INNER_SUM 49

/* A sink that adds up the items of each line. */
static struct {
	uint64_t counts[COVERAGE_KINDS][MAX_LINES];
	size_t item_count, warning_count;
} seen;

static struct gcov_module *built;
static struct stored_module stored = {.dir_fd = AT_FDCWD, .dir_path = "."};
static struct module *loaded;

static int open_file(struct coverage_sink *sink _unused_, const struct source_name *name,
		     void **file)
{
	assert_true(text_ends_with(name->path, "/shapes.c"));
	assert_true(text_ends_with(name->beside, "shapes.gcda"));
	*file = &seen;
	return 0;
}

static int add_item(struct coverage_sink *sink _unused_, void *file _unused_,
		    enum coverage_kind kind, const struct coverage_item *item)
{
	assert_in_range(item->line, 1, MAX_LINES - 1);
	seen.counts[kind][item->line] += item->count;
	seen.item_count++;
	return 0;
}

static void warn(struct coverage_sink *sink _unused_, const char *text _unused_)
{
	seen.warning_count++;
}

static struct coverage_sink *fresh_sink(void)
{
	static struct coverage_sink sink = {COVERAGE_ALL_BITS, open_file, add_item, .warn = warn};

	memset(&seen, 0, sizeof(seen));
	return &sink;
}

/* Writes the built module, with these counts or else with those of one run, as a run would. */
static void store(const struct counts *counts)
{
	_cleanup_(findings_deinit) struct findings findings = {0};
	_cleanup_(buffer_deinit) struct buffer image = {0};
	struct tally *tally;

	json_object_put(stored.entry);
	stored.entry = json_object_new_object();

	struct destination destination = {
		.dir_fd = AT_FDCWD, .entry = stored.entry, .findings = &findings};

	fixture_read("shapes.gcda", &image);
	assert_int_equal(toolchain_gcov.tally_create(&built->base, false, &tally, &error), 0);
	if (counts)
		assert_int_equal(gcov_reporting.tally_add_counts(tally, counts, &error), 0);
	else
		assert_int_equal(gcov_total_add_image(&GCOV_TALLY(tally)->counted, built, 0, &image,
						      "shapes.gcda", &error),
				 0);
	assert_int_equal(toolchain_gcov.tally_write(tally, &destination, &error), 0);
	assert_int_equal(gcov_reporting.module_store(&built->base, &destination, &error), 0);
	toolchain_gcov.tally_destroy(tally);
}

static void unload(void)
{
	if (loaded)
		toolchain_gcov.module_destroy(TAKE_PTR(loaded));
}

static int load(bool for_labels)
{
	unload();

	int r = gcov_reporting.module_load(&stored, for_labels, &loaded, &error);

	if (r < 0)
		return r;
	loaded->toolchain = &toolchain_gcov;
	loaded->path = loaded->name = "shapes";
	return gcov_reporting.module_find_tables(loaded, &stored, 1, NULL, &error);
}

/* All the steps of a report. */
static int report(void)
{
	struct tally *tally;
	int r = load(false);

	if (r < 0)
		return r;
	assert_int_equal(toolchain_gcov.tally_create(loaded, false, &tally, &error), 0);
	r = toolchain_gcov.tally_load(tally, AT_FDCWD, stored.entry, &error);
	if (r == 0)
		r = gcov_reporting.evaluate_tally(tally, fresh_sink(), &error);
	toolchain_gcov.tally_destroy(tally);
	return r;
}

static json_object *listing(void)
{
	return json_get_item(stored.entry, "objects", 0);
}

static uint32_t first_counter_of(const char *function)
{
	return gcov_function_array(built, fixture_function(built, function), GCOV_ARCS)
		->first_counter;
}

/*
 * Value profiles give a function several arrays, some of which have another size in a file. The
 * last flag puts the arrays in another order than their functions.
 */
static int enter(void **state)
{
	if (fixture_enter(state))
		return -1;
	built = fixture_build("gcc -fprofile-generate -ftest-coverage -ftoplevel-reorder");
	fixture_shell("./shapes");
	return 0;
}

static int leave(void **state)
{
	unload();
	json_object_put(stored.entry);
	toolchain_gcov.module_destroy(&built->base);
	return fixture_leave(state);
}

TEST(a_loaded_module_numbers_its_counters_as_the_binary_does)
{
	bool is_reordered = false;

	store(NULL);
	assert_int_equal(load(true), 0);
	assert_int_equal(loaded->counter_count, built->base.counter_count);
	for (size_t i = 0; i < loaded->counter_count; i++) {
		const struct gcov_array *ours = gcov_module_array_of(GCOV_MODULE(loaded), i);
		const struct gcov_array *theirs = gcov_module_array_of(built, i);

		assert_int_equal(ours->function, theirs->function);
		assert_int_equal(ours->kind, theirs->kind);
		assert_int_equal(ours->first_counter, theirs->first_counter);
	}
	for (size_t i = 0; i < built->array_count; i++)
		is_reordered |= built->by_function[i] != i;
	assert_true(is_reordered);
}

TEST(without_a_layout_only_labels_need_the_binary)
{
	store(NULL);
	json_object_object_del(stored.entry, "layout");
	assert_int_equal(load(true), -ENODATA);
	assert_int_equal(report(), 0);
	assert_int_equal(seen.counts[COVERAGE_LINE][LINE_OF_OTHER_LEAF], 12);
}

/* Writes the first `size` bytes of `content` over the file, and expects the report to fail. */
static void assert_refused(const char *name, const struct buffer *content, size_t size)
{
	_cleanup_close_ int fd = open(name, O_WRONLY);

	assert_int_equal(file_write(fd, content->data, size), 0);
	assert_int_equal(ftruncate(fd, size), 0);
	assert_true(report() < 0);
	assert_non_null(strstr(error.text, name));
}

TEST(a_file_that_is_cut_short_is_an_error)
{
	static const char *const keys[] = {"data", "notes", "layout"};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		_cleanup_(buffer_deinit) struct buffer content = {0};

		store(NULL);

		const char *name = json_get_text(i < 2 ? listing() : stored.entry, keys[i]);

		fixture_read(name, &content);
		/* Every length near the end, where the least is missing. */
		for (size_t size = 0; size < content.size;
		     size += size + 300 < content.size ? 52 : 1)
			assert_refused(name, &content, size);
		assert_int_equal(unlink(name), 0);
		assert_int_equal(report(), -ENOENT);
	}
}

TEST(a_changed_byte_in_the_layout_or_the_notes_is_an_error)
{
	for (int i = 0; i < 2; i++) {
		_cleanup_(buffer_deinit) struct buffer content = {0};

		store(NULL);

		const char *name = i ? json_get_text(listing(), "notes")
				     : json_get_text(stored.entry, "layout");

		fixture_read(name, &content);
		for (size_t at = 0; at < content.size; at += 1 + content.size / 100) {
			content.data[at] ^= 1;
			assert_refused(name, &content, content.size);
			content.data[at] ^= 1;
		}
		assert_int_equal(unlink(name), 0);
	}
}

TEST(a_label_is_evaluated_for_the_functions_of_one_line)
{
	uint32_t counter = first_counter_of("other_leaf");
	struct count items[] = {{counter, 2}, {first_counter_of("leaf"), 100}, {counter, 3}};
	struct counts counts = {items, ARRAY_SIZE(items), 0};
	struct function_set functions = {0};
	struct label_counts label = {&counts, &functions};

	store(NULL);
	assert_int_equal(load(true), 0);
	assert_int_equal(functions_at_line(loaded, fresh_sink(), LINE_OF_OTHER_LEAF, &functions),
			 0);
	assert_int_equal(functions.count, 1);
	assert_string_equal(toolchain_gcov.function_name(loaded, functions.items[0]), "other_leaf");
	assert_int_equal(gcov_reporting.evaluate_label(loaded, &label, fresh_sink(), &error), 0);
	assert_int_equal(seen.counts[COVERAGE_LINE][LINE_OF_OTHER_LEAF], 5);
	assert_int_equal(seen.item_count, 3); /* the function, and its two lines */

	items[1].index = loaded->counter_count;
	assert_int_equal(gcov_reporting.evaluate_label(loaded, &label, fresh_sink(), &error),
			 -EBADMSG);
	assert_int_equal(functions_at_line(loaded, fresh_sink(), 1, &functions), 0);
	assert_int_equal(functions.count, 0);
	free(functions.items);
}

static int evaluate(struct counts *counts)
{
	return gcov_reporting.evaluate_label(loaded, &(struct label_counts){counts, NULL},
					     fresh_sink(), &error);
}

TEST(a_stop_counts_the_lines_before_it_and_a_start_those_after)
{
	const struct gcov_function *loops = fixture_function(built, "loops");
	size_t function = loops - built->functions;
	_cleanup_(counts_deinit) struct counts counts = {0};
	_cleanup_(gcov_flow_deinit) struct gcov_flow flow = {0};
	const struct gcov_notes *notes = gcov_module_notes(built, 0);

	assert_int_equal(
		gcov_flow_read(&flow, notes, gcov_notes_function(notes, &loops->identity), NULL),
		0);
	store(NULL);
	assert_int_equal(load(true), 0);
	/* The first block has the function's own line, and then those of `sink = 0` and the loop.
	 */
	assert_int_equal(counts_append(&counts, first_counter_of("loops"), flow.arcs[0].counted),
			 0);
	assert_int_equal(gcov_adjust_stop(&counts, function, flow.arcs[0].to, 1), 0);
	assert_int_equal(evaluate(&counts), 0);
	assert_int_equal(seen.counts[COVERAGE_FUNCTION][LINE_OF_LOOPS], 1);
	assert_int_equal(seen.counts[COVERAGE_LINE][LINE_OF_LOOPS], 1);
	for (size_t line = LINE_OF_LOOPS + 1; line < MAX_LINES; line++)
		assert_int_equal(seen.counts[COVERAGE_LINE][line], 0);

	/* A child begins there, and stops one line further on. */
	counts.items[0] = (struct count){counts.items[counts.count - 1].index, -1};
	counts.count = 1;
	assert_int_equal(gcov_adjust_stop(&counts, function, flow.arcs[0].to, 2), 0);
	assert_int_equal(evaluate(&counts), 0);
	for (size_t line = 0; line < MAX_LINES; line++)
		assert_int_equal(seen.counts[COVERAGE_LINE][line], line == LINE_OF_LOOPS + 2);

	assert_int_equal(gcov_adjust_stop(&counts, function, flow.block_count, 1), 0);
	assert_int_equal(evaluate(&counts), -EBADMSG);
}

TEST(an_object_without_notes_is_left_out_with_a_warning)
{
	store(NULL);
	json_object_object_del(listing(), "notes");
	fixture_shell("mv shapes.gcno hidden");
	assert_int_equal(report(), 0);
	assert_false(gcov_reporting.has_lines(loaded));
	fixture_shell("mv hidden shapes.gcno");
	assert_int_equal(seen.item_count, 0);
	assert_int_equal(seen.warning_count, 1);
}

TEST(a_function_whose_counters_were_overwritten_costs_no_other)
{
	struct count items[] = {{first_counter_of("loops"), 0x4141414141414141},
				{first_counter_of("other_leaf"), 7}};

	store(&(struct counts){items, ARRAY_SIZE(items), 0});
	assert_int_equal(report(), 0);
	assert_int_equal(seen.warning_count, 1);
	assert_int_equal(seen.counts[COVERAGE_LINE][LINE_OF_INNER_SUM], 0);
	assert_int_equal(seen.counts[COVERAGE_LINE][LINE_OF_OTHER_LEAF], 7);
}

static int count_source(void *count, const struct source_name *name)
{
	assert_true(text_ends_with(name->path, "/shapes.c"));
	++*(size_t *)count;
	return 0;
}

TEST(sources_are_listed)
{
	size_t count = 0;

	assert_int_equal(gcov_reporting.list_sources(&built->base, count_source, &count, &error),
			 0);
	assert_int_equal(count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loaded_module_numbers_its_counters_as_the_binary_does),
		cmocka_unit_test(without_a_layout_only_labels_need_the_binary),
		cmocka_unit_test(a_file_that_is_cut_short_is_an_error),
		cmocka_unit_test(a_changed_byte_in_the_layout_or_the_notes_is_an_error),
		cmocka_unit_test(a_label_is_evaluated_for_the_functions_of_one_line),
		cmocka_unit_test(a_stop_counts_the_lines_before_it_and_a_start_those_after),
		cmocka_unit_test(an_object_without_notes_is_left_out_with_a_warning),
		cmocka_unit_test(a_function_whose_counters_were_overwritten_costs_no_other),
		cmocka_unit_test(sources_are_listed),
	};

	return cmocka_run_group_tests(tests, enter, leave);
}
