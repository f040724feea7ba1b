#include "output/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/fixture.h"
#include "collect/label_file.h"
#include "output/folder.h"

static struct collection collection;
static struct output output;
static struct error error;
static json_object *run; /* run.json, as last read from the disk */

static void end_run(void)
{
	output_deinit(&output);
	collection_deinit(&collection);
	collection = (struct collection){0};
}

static void read_run(void)
{
	json_object_put(run);
	run = folder_read_json("out/run.json");
}

static void begin_run(bool append)
{
	end_run();
	collection_init(&collection, true, NULL);
	assert_int_equal(output_init(&output, &collection, "out", append, &error), 0);
	output.facts.mode = "no-bpf";
	assert_int_equal(output_start(&output, &error), 0);
	read_run();
}

static int finish(void **state)
{
	end_run();
	json_object_put(TAKE_PTR(run));
	return folder_leave(state);
}

static void do_nothing(void *context _unused_)
{
}

/* Returns what output_write() did, and ends the view. */
static int write_out(enum occasion occasion)
{
	int r = output_write(&output, occasion, do_nothing, NULL, &error);

	collection_end_view(&collection);
	collection_begin_view(&collection, false);
	read_run();
	return r;
}

static bool is_complete(void)
{
	return json_object_get_boolean(json_get(run, "complete", json_type_boolean));
}

/* One process, which counts and ends. `label` may be NULL. */
static struct tracked_module *commit(const char *module, uint64_t count, const char *label)
{
	_cleanup_(contribution_deinit) struct contribution contribution = {
		.tracked = fixture_module(&collection, module)};
	struct producer producer = {.label = label_get(&collection.labels, label)};

	fixture_commit(&collection, &contribution, &producer, count);
	label_release(producer.label);
	return contribution.tracked;
}

static char *profile_of(const struct tracked_module *tracked)
{
	return text_format("out/%s.profraw", tracked->module->name);
}

/* The count in the file that run.json names for a module; 0 if it names none. */
static uint64_t count_on_disk(const char *module)
{
	_cleanup_(collection_deinit) struct collection reader = {0};

	collection_init(&reader, true, NULL);

	struct tracked_module *tracked = fixture_module(&reader, module);

	JSON_FOR_EACH(entry, run, "modules") {
		if (strcmp(json_get_text(entry, "id"), tracked->id) == 0)
			assert_int_equal(tracked->module->toolchain->tally_load(
						 tracked->tally, output.dir_fd, entry, &error),
					 0);
	}
	return fixture_count(tracked->tally);
}

static uint64_t labelled_on_disk(const char *label)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};

	assert_int_equal(file_read(output.dir_fd, LABELS_FILE, 1 << 20, &content), 0);
	assert_int_equal(content.size, json_get_u64(run, "labels_bytes"));

	struct cursor file = cursor_make(LABELS_FILE, content.data, content.size);

	assert_int_equal(labels_take_header(&file, &error), 0);
	return fixture_labelled(file, label);
}

/* One process's named counter "hits". */
static void add_named(uint64_t count, bool is_live)
{
	struct snapshot now = {.words = &(struct word){0, count}, .count = 1};
	struct sample sample = {.now = &now, .note = "hits", .note_size = sizeof("hits")};

	if (is_live)
		collection_view(&collection, &(struct contribution){0}, &(struct producer){0},
				sample);
	else
		collection_commit(&collection, &(struct contribution){0}, &(struct producer){0},
				  sample);
}

static uint64_t named_on_disk(void)
{
	_cleanup_json_ json_object *file = folder_read_json("out/" NAMED_FILE);

	return json_get_u64(json_get(file, "counters", json_type_object), "hits");
}

TEST(only_the_last_write_is_complete)
{
	begin_run(false);
	assert_false(is_complete());
	commit("first", 7, NULL);
	assert_int_equal(write_out(OCCASION_PERIODIC), 0);
	assert_false(is_complete());
	assert_int_equal(write_out(OCCASION_ASKED), 0);
	assert_false(is_complete());
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_true(is_complete());
	assert_int_equal(count_on_disk("first"), 7);
}

TEST(live_counts_are_written_and_never_added_twice)
{
	begin_run(false);

	_cleanup_(contribution_deinit) struct contribution live = {
		.tracked = commit("first", 100, NULL)};

	for (uint64_t count = 1; count <= 3; count++) {
		fixture_view(&collection, &live, NULL, count);
		add_named(count, true);
		assert_int_equal(write_out(OCCASION_PERIODIC), 0);
		assert_int_equal(count_on_disk("first"), 100 + count);
		assert_int_equal(named_on_disk(), count);
	}
	fixture_commit(&collection, &live, NULL, 5);
	add_named(5, false);
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_int_equal(count_on_disk("first"), 105);
	assert_int_equal(named_on_disk(), 5);
}

TEST(a_periodic_write_skips_the_modules_that_have_not_changed)
{
	begin_run(false);

	_cleanup_free_ char *idle = profile_of(commit("second", 1, NULL));

	commit("first", 1, NULL);
	assert_int_equal(write_out(OCCASION_PERIODIC), 0);
	assert_int_equal(unlink(idle), 0);
	commit("first", 1, NULL);
	assert_int_equal(write_out(OCCASION_PERIODIC), 0);
	assert_int_equal(count_on_disk("first"), 2);
	assert_false(folder_has(idle));
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_int_equal(count_on_disk("second"), 1);
}

TEST(a_file_that_cannot_be_written_is_a_loss_and_costs_no_other)
{
	begin_run(false);

	_cleanup_free_ char *blocked = profile_of(commit("first", 7, NULL));

	commit("second", 9, NULL);
	assert_int_equal(mkdir(blocked, 0777), 0);
	assert_int_equal(write_out(OCCASION_LAST), -EISDIR);
	assert_false(is_complete());
	assert_string_equal(json_get_text(json_get_item(run, "losses", 0), "cause"), "not-written");
	assert_int_equal(count_on_disk("second"), 9);
}

TEST(a_later_write_makes_up_for_a_failed_one)
{
	begin_run(false);

	_cleanup_free_ char *blocked = profile_of(commit("first", 7, NULL));

	assert_int_equal(mkdir(blocked, 0777), 0);
	assert_int_equal(write_out(OCCASION_PERIODIC), -EISDIR);
	assert_int_equal(rmdir(blocked), 0);
	assert_int_equal(write_out(OCCASION_PERIODIC), 0);
	assert_int_equal(count_on_disk("first"), 7);
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_true(is_complete());
}

TEST(labels_that_could_not_be_written_stay_a_loss)
{
	begin_run(false);
	commit("first", 7, "test");
	assert_int_equal(mkdir("out/" LABELS_FILE, 0777), 0);
	write_out(OCCASION_PERIODIC);
	assert_int_equal(rmdir("out/" LABELS_FILE), 0);
	write_out(OCCASION_LAST);
	assert_false(is_complete());
	assert_int_equal(count_on_disk("first"), 7);
}

TEST(a_loss_in_the_last_view_makes_the_run_incomplete)
{
	struct sample damaged = {.note = "hits", .note_size = 4};

	begin_run(false);
	collection_view(&collection, &(struct contribution){0}, &(struct producer){0}, damaged);
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_false(is_complete());
}

TEST(a_second_run_replaces_the_first)
{
	begin_run(false);

	_cleanup_free_ char *old = profile_of(commit("second", 9, "test"));

	commit("first", 7, NULL);
	assert_int_equal(write_out(OCCASION_LAST), 0);
	begin_run(false);
	assert_false(is_complete());
	assert_false(folder_has(old) || folder_has("out/" LABELS_FILE));
	commit("first", 1, NULL);
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_int_equal(json_get_u64(run, "runs"), 1);
	assert_int_equal(json_get_length(run, "modules"), 1);
	assert_int_equal(count_on_disk("first"), 1);
}

TEST(appending_adds_to_what_ran_again_and_keeps_the_rest)
{
	begin_run(true);
	commit("first", 7, "test");
	commit("second", 9, NULL);
	add_named(20, false);
	assert_int_equal(write_out(OCCASION_LAST), 0);

	begin_run(true);
	assert_false(is_complete());
	assert_int_equal(count_on_disk("first"), 7);
	commit("first", 100, "test");
	add_named(3, false);
	assert_int_equal(write_out(OCCASION_PERIODIC), 0);
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_true(is_complete());
	assert_int_equal(json_get_u64(run, "runs"), 2);
	assert_int_equal(json_get_length(run, "modules"), 2);
	assert_int_equal(count_on_disk("first"), 107);
	assert_int_equal(count_on_disk("second"), 9);
	assert_int_equal(labelled_on_disk("test"), 107);
	assert_int_equal(named_on_disk(), 23);
}

TEST(appending_to_a_run_that_was_cut_off_drops_its_torn_label)
{
	begin_run(false);
	commit("first", 7, "test");
	assert_int_equal(write_out(OCCASION_PERIODIC), 0);

	_cleanup_close_ int fd = open("out/" LABELS_FILE, O_WRONLY | O_APPEND | O_CLOEXEC);
	static const char torn[100] = "half a record";

	assert_int_equal(file_write(fd, torn, sizeof(torn)), 0);
	begin_run(true);
	commit("first", 100, "test");
	assert_int_equal(write_out(OCCASION_LAST), 0);
	assert_int_equal(labelled_on_disk("test"), 107);
	assert_false(is_complete());
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, folder_enter, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(only_the_last_write_is_complete),
		CASE(live_counts_are_written_and_never_added_twice),
		CASE(a_periodic_write_skips_the_modules_that_have_not_changed),
		CASE(a_file_that_cannot_be_written_is_a_loss_and_costs_no_other),
		CASE(a_later_write_makes_up_for_a_failed_one),
		CASE(labels_that_could_not_be_written_stay_a_loss),
		CASE(a_loss_in_the_last_view_makes_the_run_incomplete),
		CASE(a_second_run_replaces_the_first),
		CASE(appending_adds_to_what_ran_again_and_keeps_the_rest),
		CASE(appending_to_a_run_that_was_cut_off_drops_its_torn_label),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
