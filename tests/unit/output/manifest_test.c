#include "output/manifest.h"

#include <signal.h>
#include <stdio.h>

#include "collect/fixture.h"
#include "output/folder.h"

static const struct cause loss = {
	.id = "a-loss",
	.is_loss = true,
	.fix = "mend it",
};
static const struct cause note = {
	.id = "a-note",
	.is_loss = false,
	.fix = "ignore it",
};

static struct collection collection;
static struct run_facts facts;
static json_object *run;

static int start(void **state _unused_)
{
	collection = (struct collection){0};
	collection_init(&collection, true, NULL);
	facts = (struct run_facts){.mode = "bpf", .status = -1, .is_finished = true, .run = 1};
	return 0;
}

static int finish(void **state _unused_)
{
	json_object_put(TAKE_PTR(run));
	json_object_put(facts.earlier);
	collection_deinit(&collection);
	return 0;
}

static json_object *member(const char *name)
{
	return json_object_object_get(run, name);
}

/* Makes `run` anew. */
static bool is_complete(void)
{
	json_object_put(run);
	run = manifest_create(&facts, &collection, &collection.findings);
	assert_true(json_object_is_type(member("complete"), json_type_boolean));
	return json_object_get_boolean(member("complete"));
}

static void append_to(const char *earlier)
{
	json_object_put(facts.earlier);
	facts.earlier = json_tokener_parse(earlier);
	assert_non_null(facts.earlier);
}

static const char *last_cause(const char *list)
{
	return json_get_text(json_get_item(run, list, json_get_length(run, list) - 1), "cause");
}

static void fill_with_notes(void)
{
	for (int i = 0; i < FINDINGS_MAX; i++) {
		char module[16];

		snprintf(module, sizeof(module), "%d", i);
		findings_add(&collection.findings, &note, module, "detail");
	}
}

TEST(a_run_is_complete_only_once_it_has_finished)
{
	facts.is_finished = false;
	assert_false(is_complete());
	assert_json_equal(member("finished"), "false");
	assert_null(member("status"));
	facts.is_finished = true;
	facts.status = 0;
	assert_true(is_complete());
	assert_json_equal(member("status"), "0");
}

TEST(a_loss_makes_it_incomplete_and_a_note_does_not)
{
	findings_add(&collection.findings, &note, NULL, "by the way");
	assert_true(is_complete());
	assert_string_equal(last_cause("notes"), "a-note");

	findings_blame(&collection.findings, 40, "app");
	findings_add(&collection.findings, &loss, "/bin/app", "the first");
	findings_add(&collection.findings, &loss, "/bin/app", "the second");
	assert_false(is_complete());
	assert_json_equal(
		member("losses"),
		"[{'cause': 'a-loss', 'module': '/bin/app', 'detail': 'the first',"
		"'fix': 'mend it', 'count': 2, 'processes': [{'pid': 40, 'name': 'app'}]}]");
}

TEST(a_loss_with_no_room_in_the_list_still_counts)
{
	fill_with_notes();
	findings_add(&collection.findings, &note, "one more", "detail");
	assert_true(is_complete());
	assert_string_equal(last_cause("notes"), "more-findings");

	findings_add(&collection.findings, &loss, NULL, "detail");
	assert_false(is_complete());
	assert_true(json_get_length(run, "losses") > 0);
}

TEST(an_appended_run_adds_to_the_earlier_figures)
{
	struct process *process = tree_fork(&collection.tree, 1, 40, NULL, 1);

	tree_end(&collection.tree, process, SIGKILL, 2);
	facts.started_ns = 900;
	append_to("{'complete': true, 'finished': true, 'processes': 10, 'killed': 4,"
		  "'started_ns': 500, 'notes': [{'cause': 'old-note'}]}");
	assert_true(is_complete());
	assert_json_equal(member("processes"), "11");
	assert_json_equal(member("killed"), "5");
	assert_json_equal(member("started_ns"), "500");
	assert_string_equal(last_cause("notes"), "old-note");
}

TEST(appending_never_makes_a_directory_complete_again)
{
	append_to("{'complete': false, 'finished': true, 'losses': [{'cause': 'old-loss'}]}");
	assert_false(is_complete());
	assert_json_equal(member("losses"), "[{'cause': 'old-loss'}]");

	append_to("{'complete': false, 'finished': false, 'losses': []}");
	assert_false(is_complete());
	assert_string_equal(last_cause("losses"), "earlier-run-unfinished");
}

TEST(only_live_processes_are_listed_as_running_and_not_too_many)
{
	struct tree *tree = &collection.tree;
	struct process *parent = tree_fork(tree, 1, 40, NULL, 1);

	tree_describe(tree, parent, STRINGS("/usr/bin/server\0-d"), (struct strings){0});
	tree_fork(tree, 2, 41, parent, 2);
	tree_end(tree, parent, 0, 3);
	assert_true(is_complete());
	assert_json_equal(member("running"), "[{'pid': 41, 'name': 'server'}]");

	for (int i = 0; i < MANIFEST_MAX_RUNNING; i++)
		tree_fork(tree, 100 + i, 100 + i, parent, 4);
	assert_true(is_complete());
	assert_int_equal(json_get_length(run, "running"), MANIFEST_MAX_RUNNING);
	assert_int_equal(json_get_u64(run, "processes"), MANIFEST_MAX_RUNNING + 2);
}

TEST(a_module_is_not_listed_before_its_file_is_written)
{
	fixture_module(&collection, "first");
	facts.is_finished = false;
	assert_false(is_complete());
	assert_json_equal(member("modules"), "[]");
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_run_is_complete_only_once_it_has_finished),
		CASE(a_loss_makes_it_incomplete_and_a_note_does_not),
		CASE(a_loss_with_no_room_in_the_list_still_counts),
		CASE(an_appended_run_adds_to_the_earlier_figures),
		CASE(appending_never_makes_a_directory_complete_again),
		CASE(only_live_processes_are_listed_as_running_and_not_too_many),
		CASE(a_module_is_not_listed_before_its_file_is_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
