/* Walks real flow graphs at random, stops anywhere as a kill would, and mends what was counted. */
#include "toolchain/gcov/flow.h"

#include "toolchain/gcov/fixture.h"

#define MAX_ARCS 128
#define EXIT_BLOCK 1

struct subject {
	struct gcov_flow flow;
	const struct gcov_notes *notes;
	const struct gcov_notes_function *graph;
	uint64_t counters[MAX_ARCS];
	uint32_t size;
};

static void solve(struct subject *subject)
{
	struct gcda_array array = {(uint8_t *)subject->counters, subject->size};

	assert_int_equal(gcov_flow_solve(&subject->flow, subject->notes, subject->graph, &array),
			 0);
}

static void walk(struct subject *subject, unsigned steps)
{
	for (uint32_t at = 0; steps && at != EXIT_BLOCK; steps--) {
		size_t choices = 0, counter = 0, chosen_counter = 0;
		const struct gcov_arc *chosen = NULL;

		for (size_t i = 0; i < subject->flow.arc_count; i++) {
			const struct gcov_arc *arc = &subject->flow.arcs[i];

			if (arc->from == at && !arc->fake && random() % ++choices == 0) {
				chosen = arc;
				chosen_counter = counter;
			}
			counter += arc->counted;
		}
		if (!chosen)
			return;
		subject->counters[chosen_counter] += chosen->counted;
		at = chosen->to;
	}
}

static bool has_negative(const struct gcov_flow *flow)
{
	for (size_t i = 0; i < flow->arc_count; i++)
		if (flow->arcs[i].count < 0 && !flow->arcs[i].fake)
			return true;
	return false;
}

/* Returns whether gcov would have shown a negative count. */
static bool check_kill(struct subject *subject)
{
	memset(subject->counters, 0, sizeof(subject->counters));
	for (long runs = random() % 3; runs; runs--)
		walk(subject, UINT32_MAX);
	solve(subject);
	assert_false(gcov_flow_mend(&subject->flow, true));
	walk(subject, random() % 30);
	solve(subject);

	bool was_negative = has_negative(&subject->flow);
	uint64_t *counter = subject->counters;

	gcov_flow_mend(&subject->flow, true);
	for (size_t i = 0; i < subject->flow.arc_count; i++) {
		if (!subject->flow.arcs[i].counted)
			continue;
		assert_in_range(subject->flow.arcs[i].count, *counter, *counter + 3);
		*counter++ = subject->flow.arcs[i].count;
	}
	solve(subject);
	assert_false(has_negative(&subject->flow));
	assert_false(gcov_flow_mend(&subject->flow, true));
	return was_negative;
}

static void check_compiler(const char *compiler)
{
	struct gcov_module *module = fixture_build(compiler);
	struct subject subject = {.notes = gcov_module_notes(module, 0)};
	unsigned negative = 0;

	for (size_t i = 0; i < module->function_count; i++) {
		subject.graph = gcov_notes_function(subject.notes, &module->functions[i].identity);
		subject.size = gcov_function_array(module, &module->functions[i], GCOV_ARCS)->size;
		solve(&subject);
		for (int round = 0; round < 1000; round++)
			negative += check_kill(&subject);
	}
	assert_true(negative > 0);
	gcov_flow_deinit(&subject.flow);
	toolchain_gcov.module_destroy(&module->base);
}

TEST(no_kill_leaves_a_negative_count)
{
	check_compiler(OLD_GCC " --coverage");
	check_compiler("gcc --coverage -O2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(no_kill_leaves_a_negative_count)};

	return cmocka_run_group_tests(tests, fixture_enter, fixture_leave);
}
