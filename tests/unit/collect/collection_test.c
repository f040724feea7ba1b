#include "collect/fixture.h"

static struct collection collection;
static struct tracked_module *tracked;
/* Two processes' contributions to that module. */
static struct contribution one, other;

static int start(void **state _unused_)
{
	collection = (struct collection){0};
	collection_init(&collection, true, NULL);
	tracked = fixture_module(&collection, "first");
	one = other = (struct contribution){.tracked = tracked};
	return 0;
}

static int finish(void **state _unused_)
{
	contribution_deinit(&one);
	contribution_deinit(&other);
	collection_deinit(&collection);
	return 0;
}

static uint64_t labelled(const char *label)
{
	struct buffer *log = &collection.labels.log;

	label_table_flush(&collection.labels);
	return fixture_labelled(cursor_make("the log", log->data, log->size), label);
}

/* A whole view of one live process, as `profkeep snapshot` takes. */
static void view_one(const struct producer *producer, uint64_t count)
{
	collection_begin_view(&collection, false);
	fixture_view(&collection, &one, producer, count);
	collection_end_view(&collection);
}

/* As `profkeep mark` does, while one process is alive. */
static void mark(const char *name, uint64_t count_so_far)
{
	collection_begin_view(&collection, true);
	fixture_view(&collection, &one, NULL, count_so_far);
	collection_end_view(&collection);
	label_release(collection.mark);
	collection.mark = label_get(&collection.labels, name);
}

TEST(commits_add_up_in_their_own_module)
{
	struct contribution elsewhere = {.tracked = fixture_module(&collection, "second")};

	tracked->is_stale = false;
	fixture_commit(&collection, &one, NULL, 3);
	fixture_commit(&collection, &elsewhere, NULL, 100);
	fixture_commit(&collection, &other, NULL, 4);
	assert_int_equal(fixture_count(tracked->tally), 7);
	assert_int_equal(fixture_count(elsewhere.tracked->tally), 100);
	assert_true(tracked->is_stale);
	assert_int_equal(collection.findings.count, 0);
}

TEST(no_number_of_views_counts_anything_twice)
{
	fixture_commit(&collection, &other, NULL, 100);
	for (uint64_t live = 1; live <= 3; live++) {
		collection_begin_view(&collection, false);
		fixture_view(&collection, &one, NULL, live);
		assert_int_equal(fixture_count(tracked->view), 100 + live);
		assert_int_equal(fixture_count(tracked->tally), 100);
		collection_end_view(&collection);
		assert_null(tracked->view);
	}
	fixture_commit(&collection, &one, NULL, 5);
	assert_int_equal(fixture_count(tracked->tally), 105);
}

TEST(a_process_that_ends_before_its_turn_is_in_the_view)
{
	/* Its place in an older view does not stand for a place in this one. */
	view_one(NULL, 1);
	collection_begin_view(&collection, false);
	fixture_view(&collection, &other, NULL, 100);
	fixture_commit(&collection, &one, NULL, 7);
	assert_int_equal(fixture_count(tracked->view), 107);
	assert_int_equal(fixture_count(tracked->tally), 7);
}

TEST(a_process_that_ends_after_its_turn_is_in_the_view_once)
{
	collection_begin_view(&collection, false);
	fixture_view(&collection, &one, NULL, 5);
	fixture_commit(&collection, &one, NULL, 7);
	assert_int_equal(fixture_count(tracked->view), 5);
	assert_int_equal(fixture_count(tracked->tally), 7);
}

TEST(a_process_that_ends_before_the_clone_is_in_the_view_once)
{
	collection_begin_view(&collection, false);
	fixture_commit(&collection, &one, NULL, 7);
	fixture_view(&collection, &other, NULL, 100);
	assert_int_equal(fixture_count(tracked->view), 107);
}

TEST(a_view_leaves_only_its_own_modules_stale)
{
	struct tracked_module *idle = fixture_module(&collection, "second");

	tracked->is_stale = idle->is_stale = false;
	view_one(NULL, 1);
	assert_true(tracked->is_stale);
	assert_false(idle->is_stale);
}

TEST(a_label_gets_each_count_once_through_views_and_a_commit)
{
	struct producer producer = {.label = label_get(&collection.labels, "test")};

	view_one(&producer, 4);
	assert_int_equal(labelled("test"), 4);
	view_one(&producer, 4);
	view_one(&producer, 6);
	assert_int_equal(labelled("test"), 6);
	fixture_commit(&collection, &one, &producer, 10);
	assert_int_equal(labelled("test"), 10);
	assert_int_equal(fixture_count(tracked->tally), 10);
	label_release(producer.label);
}

TEST(marks_divide_a_live_process)
{
	mark("login", 1000);
	view_one(NULL, 1010);
	mark("logout", 1020);
	fixture_commit(&collection, &one, NULL, 1023);
	assert_int_equal(labelled("login"), 20);
	assert_int_equal(labelled("logout"), 3);
	assert_int_equal(fixture_count(tracked->tally), 1023);
}

TEST(a_process_s_own_label_wins_over_the_mark)
{
	struct producer producer = {.label = label_get(&collection.labels, "own")};

	collection.mark = label_get(&collection.labels, "mark");
	view_one(&producer, 2);
	fixture_commit(&collection, &one, &producer, 5);
	fixture_commit(&collection, &other, NULL, 30);
	assert_int_equal(labelled("own"), 5);
	assert_int_equal(labelled("mark"), 30);
	label_release(producer.label);
}

TEST(a_process_keeps_its_highest_count)
{
	struct producer producer = {.process = tree_fork(&collection.tree, 1, 40, NULL, 1)};

	view_one(&producer, 4);
	fixture_commit(&collection, &one, &producer, 9);
	assert_ptr_equal(producer.process->hot[0].module, tracked->module);
	assert_int_equal(producer.process->hot[0].count, 9);
	assert_int_equal(producer.process->hot[1].count, 0);
}

TEST(damage_is_a_loss_that_outlasts_a_view_only_when_committed)
{
	struct producer producer = {.process = tree_fork(&collection.tree, 1, 40, NULL, 1)};
	/* Named counters, whose only name has no end. */
	struct sample damaged = {.note = "hits", .note_size = 4};
	struct contribution named = {0};

	collection_begin_view(&collection, false);
	collection_view(&collection, &named, &producer, damaged);
	assert_true(collection.view_findings.any_loss);
	collection_end_view(&collection);
	collection_begin_view(&collection, false);
	assert_false(collection.view_findings.any_loss);
	assert_false(collection.findings.any_loss);

	collection_commit(&collection, &named, &producer, damaged);
	assert_true(collection.findings.any_loss);
	assert_string_equal(collection.findings.items[0].cause->id, "unusable-counters");
	assert_int_equal(collection.findings.items[0].processes[0].pid, 40);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(commits_add_up_in_their_own_module),
		CASE(no_number_of_views_counts_anything_twice),
		CASE(a_process_that_ends_before_its_turn_is_in_the_view),
		CASE(a_process_that_ends_after_its_turn_is_in_the_view_once),
		CASE(a_process_that_ends_before_the_clone_is_in_the_view_once),
		CASE(a_view_leaves_only_its_own_modules_stale),
		CASE(a_label_gets_each_count_once_through_views_and_a_commit),
		CASE(marks_divide_a_live_process),
		CASE(a_process_s_own_label_wins_over_the_mark),
		CASE(a_process_keeps_its_highest_count),
		CASE(damage_is_a_loss_that_outlasts_a_view_only_when_committed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
