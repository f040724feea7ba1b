/*
 * Walks real flow graphs at random, and stops anywhere as a kill would. The stops must give back
 * the counts of the walks, and mending must keep its promises.
 */
#include "toolchain/gcov/mend.h"

#include "toolchain/gcov/fixture.h"
#include "toolchain/gcov/stops.h"
#include "toolchain/gcov/total.h"

#define MAX_ARCS 128
#define MAX_LINES 100

/* One function, and what has happened to it. */
static struct {
	struct gcov_module *module;
	size_t function;
	struct gcov_flow flow;
	struct gcov_line_table table;
	struct gcov_total total;
	struct counts adjustments;
	int64_t taken[MAX_ARCS];
	bool has_run[MAX_LINES];
	bool is_due[MAX_LINES]; /* in the straight run of code after a stop */
} subject;

/* What gcov makes of the function's counters. */
struct view {
	bool has_negative;
	bool shows[MAX_LINES];
};

static const struct gcov_notes *notes(void)
{
	return gcov_module_notes(subject.module, 0);
}

static const struct gcov_notes_function *described(void)
{
	return gcov_notes_function(notes(), &subject.module->functions[subject.function].identity);
}

static const struct gcov_array *array(void)
{
	return gcov_function_array(subject.module, &subject.module->functions[subject.function],
				   GCOV_ARCS);
}

static uint64_t *counters(void)
{
	return subject.total.counters + array()->first_counter;
}

static void read_flow(void)
{
	struct gcda_array words = {(uint8_t *)counters(), array()->size};

	assert_int_equal(gcov_flow_read(&subject.flow, notes(), described(), &words), 0);
}

static void choose(size_t function)
{
	subject.function = function;
	subject.adjustments.count = 0;
	memset(subject.total.counters, 0, subject.module->base.counter_count * 8);
	memset(subject.taken, 0, sizeof(subject.taken));
	memset(subject.has_run, 0, sizeof(subject.has_run));
	memset(subject.is_due, 0, sizeof(subject.is_due));
	read_flow();
	assert_int_equal(gcov_line_table_read(&subject.table, notes(), described(),
					      subject.flow.block_count),
			 0);
}

static void run_lines(uint32_t block, uint32_t lines)
{
	struct gcov_mention_range range = gcov_line_table_block(&subject.table, block);

	GCOV_FOR_EACH_MENTION(mention, range)
		subject.has_run[mention->line] |= mention->position < lines;
}

static void mark_due_lines(uint32_t block)
{
	for (size_t steps = 0; steps < MAX_ARCS; steps++) {
		struct gcov_mention_range range = gcov_line_table_block(&subject.table, block);
		const struct gcov_arc *exit = gcov_flow_only_exit(&subject.flow, block);

		GCOV_FOR_EACH_MENTION(mention, range)
			subject.is_due[mention->line] = true;
		if (!exit || gcov_flow_ends_in_call(&subject.flow, block))
			return;
		block = exit->to;
	}
}

static void walk(unsigned steps)
{
	uint32_t at = GCOV_ENTRY_BLOCK, lines = 1 + random() % 3;

	for (; steps && at != GCOV_EXIT_BLOCK; steps--) {
		const struct gcov_arc *chosen = NULL;
		long choices = 0;

		GCOV_FOR_EACH_ARC(arc, &subject.flow, at)
			if (arc->from == at && !arc->fake && random() % ++choices == 0)
				chosen = arc;
		run_lines(at, GCOV_ALL_LINES);
		if (!chosen)
			return;
		counters()[chosen->counter] += chosen->counted;
		subject.taken[chosen - subject.flow.arcs]++;
		at = chosen->to;
	}
	if (at == GCOV_EXIT_BLOCK)
		return;
	run_lines(at, lines);
	mark_due_lines(at);
	assert_int_equal(gcov_adjust_stop(&subject.adjustments, subject.function, at, lines), 0);
	counts_sort(&subject.adjustments);
}

static void check_true_counts(void)
{
	_cleanup_(gcov_stops_deinit) struct gcov_stops stops = {0};

	read_flow();
	assert_int_equal(gcov_stops_solve(&stops, &subject.flow, notes(), described(),
					  adjustments_of(&subject.adjustments, subject.function)),
			 0);
	for (size_t i = 0; i < subject.flow.arc_count; i++)
		if (!subject.flow.arcs[i].fake)
			assert_int_equal(subject.flow.arcs[i].count, subject.taken[i]);
}

static struct view look(void)
{
	const struct gcov_mentions *mentions = &subject.table.by_block;
	struct view view = {0};

	read_flow();
	assert_int_equal(gcov_flow_solve(&subject.flow), 0);
	for (size_t i = 0; i < subject.flow.arc_count; i++)
		view.has_negative |= subject.flow.arcs[i].count < 0 && !subject.flow.arcs[i].fake;
	for (size_t i = 0; i < mentions->count; i++)
		view.shows[mentions->items[i].line] |=
			gcov_flow_entries(&subject.flow, mentions->items[i].block) > 0;
	return view;
}

/* Mends an image of the counters, and adds to them what mending says that it added. */
static struct gcov_mending mend(const struct counts *adjustments)
{
	_cleanup_(buffer_deinit) struct buffer image = {0};
	_cleanup_(counts_deinit) struct counts added = {0};
	struct gcov_mending mending = {
		.module = subject.module, .adjustments = adjustments, .added = &added};

	assert_int_equal(gcov_total_encode(&subject.total, subject.module, 0, &image), 0);

	int mended = gcov_mend(&mending, &image, &error);

	assert_int_equal(mended, added.count > 0);
	for (size_t i = 0; i < added.count; i++)
		subject.total.counters[added.items[i].index] += added.items[i].value;

	struct gcov_total stored = {0};

	assert_int_equal(gcov_total_prepare(&stored, subject.module), 0);
	assert_int_equal(gcov_total_add_image(&stored, subject.module, 0, &image, "", &error), 0);
	assert_memory_equal(stored.counters, subject.total.counters,
			    subject.module->base.counter_count * 8);
	gcov_total_deinit(&stored);
	mending.added = NULL;
	return mending;
}

static bool loses_line(const struct view *view)
{
	for (size_t line = 0; line < MAX_LINES; line++)
		if (subject.has_run[line] && !view->shows[line])
			return true;
	return false;
}

static unsigned negatives, regained;

static void check_kills(size_t function)
{
	uint64_t counted[MAX_ARCS];

	choose(function);
	for (long runs = random() % 3; runs; runs--)
		walk(UINT32_MAX);
	for (long kills = 1 + random() % 3; kills; kills--)
		walk(1 + random() % 30);
	check_true_counts();

	struct view before = look();

	memcpy(counted, counters(), array()->size * 8UL);
	mend(NULL);
	assert_memory_equal(counted, counters(), array()->size * 8UL);
	mend(&subject.adjustments);
	if (!before.has_negative && !loses_line(&before))
		assert_memory_equal(counted, counters(), array()->size * 8UL);

	struct view after = look();

	assert_false(after.has_negative);
	for (size_t line = 0; line < MAX_LINES; line++)
		assert_true(!after.shows[line] || before.shows[line] || subject.has_run[line] ||
			    subject.is_due[line]);
	negatives += before.has_negative;
	regained += loses_line(&before) && !loses_line(&after);
}

static void build(const char *compiler)
{
	subject.module = fixture_build(compiler);
	assert_int_equal(gcov_total_prepare(&subject.total, subject.module), 0);
}

static void discard(void)
{
	gcov_flow_deinit(&subject.flow);
	gcov_line_table_deinit(&subject.table);
	gcov_total_deinit(&subject.total);
	counts_deinit(&subject.adjustments);
	toolchain_gcov.module_destroy(&subject.module->base);
	memset(&subject, 0, sizeof(subject));
}

TEST(kills_give_true_counts_and_mending_guesses_no_path)
{
	const char *const compilers[] = {OLD_GCC " --coverage", "gcc --coverage -O2",
					 OLD_CLANG " --coverage"};

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		build(compilers[i]);
		negatives = 0;
		for (size_t round = 0; round < 1000; round++)
			check_kills(round % subject.module->function_count);
		assert_true(negatives > 0);
		discard();
	}
	assert_true(regained > 0);
}

TEST(a_race_is_named_and_only_raises_counters)
{
	unsigned races = 0;

	build("gcc --coverage");

	size_t function = fixture_function(subject.module, "branches") - subject.module->functions;

	choose(function);
	for (size_t lost = 0; lost < array()->size; lost++) {
		uint64_t counted[MAX_ARCS];

		choose(function);
		for (int runs = 0; runs < 2000; runs++)
			walk(UINT32_MAX);
		counters()[lost] /= 8;
		memcpy(counted, counters(), array()->size * 8UL);

		bool is_negative = look().has_negative;
		const char *raced = mend(NULL).raced_function;

		assert_string_equal(raced ?: "", is_negative ? "branches" : "");
		assert_false(look().has_negative);
		for (size_t i = 0; i < array()->size; i++)
			assert_true(counters()[i] >= counted[i]);
		races += is_negative;
	}
	assert_true(races > 0);
	discard();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kills_give_true_counts_and_mending_guesses_no_path),
		cmocka_unit_test(a_race_is_named_and_only_raises_counters),
	};

	return cmocka_run_group_tests(tests, fixture_enter, fixture_leave);
}
