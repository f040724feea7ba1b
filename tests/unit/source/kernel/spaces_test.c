/* The order of moments that each kind of process gives, and the counts that must come of it. */
#include "source/kernel/fixture.h"

#define DUMPED (STOCK_IS_DUMPED | STOCK_HAS_DUMPED)
#define WRAPPER_DEPTH 96
#define STACK_START 0x7ffc0000
#define LIBC_FORK 0x7f0000001000
#define LIBC_SYSCALL 0x7f0000002000

enum {
	PARENT = 1,
	CHILD,
	SECOND_CHILD
};

/* A stack with the wrapper's return address at this depth; without it, for 0. */
static struct stack *make_stack(uint64_t code, size_t depth)
{
	uint64_t address = depth ? BIAS + scene.tracked->module->stock.fork_return : 0;
	struct stack *stack = calloc(1, sizeof(*stack));

	stack->code = code;
	stack->pointer = stack->start = STACK_START;
	memcpy(stack->bytes + depth, &address, sizeof(address));
	return stack;
}

static void fork_at(uint64_t child, uint64_t code, size_t depth, uint64_t hits)
{
	struct capture_set set = scene_snapshot(PARENT, MOMENT_FORK, 0, 0);

	set.record.child_space = child;
	set.stack = make_stack(code, depth);
	scene_apply(set);
	scene_apply(scene_snapshot(child, MOMENT_BIRTH, hits, 0));
}

static void end(uint64_t space, uint64_t hits, int dump_flags)
{
	scene_apply(scene_snapshot(space, MOMENT_EXIT, hits, dump_flags));
}

/* The opening of the object's file, and the snapshot at `moment` that ends it, not yet applied. */
static struct capture_set dump_until(enum moment moment, uint64_t space, uint64_t before,
				     uint64_t after)
{
	const struct gcov_module *module = GCOV_MODULE(scene.tracked->module);
	struct capture_set begin = scene_snapshot(space, MOMENT_DUMP_BEGIN, before, 0);
	struct capture_set finish = scene_snapshot(space, moment, after, 0);

	begin.path = strdup(module->objects[0].path);
	finish.record.flags = SNAPSHOT_IN_DUMP;
	finish.record.dump = (struct dump){
		.id = begin.record.serial,
		.position = 100,
		.header = {GCDA_MAGIC, module->format.version, module->objects[0].stamp,
			   module->objects[0].checksum},
		.flags = DUMP_WRITTEN,
	};
	scene_apply(begin);
	return finish;
}

static void assert_counts(uint64_t total, int64_t pending, const char *loss)
{
	assert_int_equal(scene_total(), total);
	assert_int_equal(scene_pending(), pending);
	scene_assert_loss(loss);
}

TEST(a_child_that_repeats_its_parent_after_the_wrapper_counts_in_full)
{
	fork_at(CHILD, LIBC_FORK, WRAPPER_DEPTH, 10);
	end(CHILD, 10, 0);
	end(PARENT, 10, 0);
	assert_counts(20, 20, NULL);
}

TEST(the_same_counters_after_a_raw_clone_are_the_parents)
{
	fork_at(CHILD, LIBC_SYSCALL, 0, 10);
	end(CHILD, 10, 0);
	end(PARENT, 10, 0);
	assert_counts(10, 10, NULL);
}

TEST(a_return_address_left_by_an_earlier_fork_is_no_wrapper)
{
	fork_at(CHILD, LIBC_FORK, WRAPPER_DEPTH, 10);
	fork_at(SECOND_CHILD, LIBC_FORK, WRAPPER_DEPTH + 64, 10);
	end(SECOND_CHILD, 13, 0);
	assert_counts(3, 3, NULL);
}

TEST(a_child_that_dies_before_its_reset_adds_nothing)
{
	fork_at(CHILD, LIBC_FORK, WRAPPER_DEPTH, 10);

	struct capture_set death = scene_snapshot(CHILD, MOMENT_EXIT, 10, 0);

	death.stack = make_stack(LIBC_FORK, WRAPPER_DEPTH);
	scene_apply(death);
	assert_counts(0, 0, NULL);
}

/* A child that has made system calls dies, with the counts that it inherited. */
static void die_later(enum child_state state, uint64_t past_fork_return)
{
	fork_at(CHILD, LIBC_FORK, WRAPPER_DEPTH, 10);

	struct capture_set death = scene_snapshot(CHILD, MOMENT_EXIT, 10, 0);
	uint64_t address = BIAS + scene.tracked->module->stock.fork_return + past_fork_return;

	death.stack = make_stack(LIBC_SYSCALL, 0);
	death.stack->child_state = state;
	memcpy(death.stack->bytes + WRAPPER_DEPTH, &address, sizeof(address));
	scene_apply(death);
}

TEST(a_child_that_dies_in_a_fork_handler_adds_nothing)
{
	die_later(CHILD_IN_CALL, 0);
	assert_counts(0, 0, NULL);
}

TEST(what_the_reset_has_left_on_the_stack_does_not_hide_a_childs_counts)
{
	die_later(CHILD_IN_CALL, 1);
	assert_counts(10, 10, NULL);
}

TEST(a_death_that_may_be_in_the_reset_is_a_loss)
{
	die_later(CHILD_INTERRUPTED, 1);
	assert_counts(0, 0, "unseen-reset");
}

TEST(a_fall_that_nothing_explains_is_a_loss)
{
	fork_at(CHILD, LIBC_SYSCALL, 0, 10);
	end(CHILD, 4, 0);
	assert_counts(4, 4, "unseen-reset");
}

TEST(what_is_merged_in_is_not_counted)
{
	scene_apply(dump_until(MOMENT_DUMP_END, PARENT, 10, 1010));
	end(PARENT, 1013, DUMPED);
	assert_counts(13, 3, NULL);
}

TEST(what_libgcov_writes_again_for_a_raw_child_is_taken_out)
{
	fork_at(CHILD, LIBC_SYSCALL, 0, 10);
	scene_apply(dump_until(MOMENT_DUMP_END, CHILD, 12, 12));
	end(CHILD, 12, DUMPED);
	assert_counts(2, -10, NULL);
}

TEST(a_file_without_the_objects_header_is_the_programs_own)
{
	struct capture_set closed = dump_until(MOMENT_DUMP_END, PARENT, 10, 50);

	closed.record.dump.header[2]++;
	scene_apply(closed);
	end(PARENT, 51, 0);
	assert_counts(51, 51, NULL);
}

TEST(a_write_that_fails_at_its_start_leaves_the_counts_to_the_agent)
{
	struct capture_set closed = dump_until(MOMENT_DUMP_END, PARENT, 10, 1010);

	closed.record.dump.flags |= DUMP_WRITE_FAILED;
	closed.record.dump.position = 0;
	scene_apply(closed);
	end(PARENT, 1010, DUMPED);
	assert_counts(10, 10, NULL);
}

TEST(a_death_in_the_middle_of_a_write_is_a_loss)
{
	scene_apply(dump_until(MOMENT_EXIT, PARENT, 10, 1010));
	assert_counts(10, 0, "killed-while-writing");
}

TEST(the_flag_shows_a_reset_after_a_failed_exec)
{
	scene_apply(dump_until(MOMENT_DUMP_END, PARENT, 10, 10));
	scene_apply(scene_snapshot(PARENT, MOMENT_EXEC_CALL, 12, DUMPED));
	end(PARENT, 12, STOCK_HAS_DUMPED);
	assert_counts(24, 14, NULL);
}

TEST(a_vfork_childs_exec_resets_nothing)
{
	scene_apply(dump_until(MOMENT_DUMP_END, PARENT, 10, 10));
	scene_apply(scene_snapshot(PARENT, MOMENT_EXEC_CALL, 10, DUMPED));
	end(PARENT, 25, DUMPED);
	assert_counts(25, 15, NULL);
}

static void dump_among_threads(uint64_t space, uint64_t before, uint64_t after)
{
	struct capture_set closed = dump_until(MOMENT_DUMP_END, space, before, after);

	closed.record.flags |= SNAPSHOT_RACED;
	scene_apply(closed);
	end(space, after, DUMPED);
}

TEST(threads_cost_nothing_while_the_gain_is_the_files)
{
	dump_among_threads(PARENT, 10, 10);
	dump_among_threads(CHILD, 5, 15);
	assert_counts(15, 0, NULL);
	dump_among_threads(SECOND_CHILD, 1, 17);
	scene_assert_loss("counted-during-merge");
}

TEST(a_view_changes_no_baseline)
{
	fork_at(CHILD, LIBC_SYSCALL, 0, 10);

	struct capture_set live = scene_snapshot(CHILD, MOMENT_COUNT, 4, 0);

	collection_begin_view(&scene.collection, false);
	spaces_view(&scene.spaces, &live);
	collection_end_view(&scene.collection);
	capture_set_deinit(&live);
	end(CHILD, 13, 0);
	assert_counts(3, 3, NULL);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, scene_begin, scene_end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_child_that_repeats_its_parent_after_the_wrapper_counts_in_full),
		CASE(the_same_counters_after_a_raw_clone_are_the_parents),
		CASE(a_return_address_left_by_an_earlier_fork_is_no_wrapper),
		CASE(a_child_that_dies_before_its_reset_adds_nothing),
		CASE(a_child_that_dies_in_a_fork_handler_adds_nothing),
		CASE(what_the_reset_has_left_on_the_stack_does_not_hide_a_childs_counts),
		CASE(a_death_that_may_be_in_the_reset_is_a_loss),
		CASE(a_fall_that_nothing_explains_is_a_loss),
		CASE(what_is_merged_in_is_not_counted),
		CASE(what_libgcov_writes_again_for_a_raw_child_is_taken_out),
		CASE(a_file_without_the_objects_header_is_the_programs_own),
		CASE(a_write_that_fails_at_its_start_leaves_the_counts_to_the_agent),
		CASE(a_death_in_the_middle_of_a_write_is_a_loss),
		CASE(the_flag_shows_a_reset_after_a_failed_exec),
		CASE(a_vfork_childs_exec_resets_nothing),
		CASE(threads_cost_nothing_while_the_gain_is_the_files),
		CASE(a_view_changes_no_baseline),
	};

	return cmocka_run_group_tests(tests, scene_build, fixture_leave);
}
