#include "toolchain/tally_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "collect/fixture.h"
#include "output/folder.h"
#include "toolchain/llvm/true_counts.h"

static struct collection collection;
static struct tracked_module *tracked;
static json_object *entry;
static struct error error;

/* Stores a tally whose one counter is 3, and whose function has a line that 2 calls did not reach.
 */
static int store(void **state)
{
	struct count label[] = {{llvm_adjustment_index(0, 0, 1), -2}, {0, 3}};
	static struct findings findings;

	collection = (struct collection){0};
	collection_init(&collection, true, NULL);
	tracked = fixture_module(&collection, "first");
	entry = json_object_new_object();
	json_set_text(entry, "id", tracked->id);
	json_set_array(entry, "files");
	folder_enter(state);
	assert_int_equal(tally_add_label(tracked->tally, &(struct counts){label, 2, 2}, &error), 0);
	return tally_store(tracked->tally, &(struct destination){AT_FDCWD, entry, &findings, NULL},
			   &error);
}

static int finish(void **state)
{
	collection_deinit(&collection);
	json_object_put(entry);
	return folder_leave(state);
}

TEST(loading_adds_the_counters_and_the_adjustments_to_a_copy)
{
	_cleanup_(tally_destroy_p) struct tally *copy = NULL;

	assert_int_equal(tally_copy(tracked->tally, &copy, &error), 0);
	assert_int_equal(tally_load(copy, AT_FDCWD, entry, &error), 0);
	assert_int_equal(fixture_count(copy), 6);
	assert_int_equal(copy->adjustments.count, 1);
	assert_int_equal(copy->adjustments.items->value, -4);
	assert_int_equal(tracked->tally->adjustments.items->value, -2);
}

TEST(a_file_that_is_cut_anywhere_or_missing_is_an_error)
{
	const char *name = json_get_text(entry, "adjustments");
	struct stat status;

	assert_int_equal(stat(name, &status), 0);
	while (status.st_size--) {
		assert_int_equal(truncate(name, status.st_size), 0);
		assert_int_equal(tally_load(tracked->tally, AT_FDCWD, entry, &error), -EBADMSG);
		assert_contains(error.text, name);
	}
	assert_int_equal(unlink(name), 0);
	assert_int_equal(tally_load(tracked->tally, AT_FDCWD, entry, &error), -ENOENT);
}

TEST(a_newer_version_and_another_module_are_refused)
{
	_cleanup_close_ int fd = open(json_get_text(entry, "adjustments"), O_WRONLY);

	assert_int_equal(pwrite(fd, "another", 7, 8), 7);
	assert_int_equal(tally_load(tracked->tally, AT_FDCWD, entry, &error), -EBADMSG);
	assert_contains(error.text, "another module");
	assert_int_equal(pwrite(fd, "\2", 1, 4), 1);
	assert_int_equal(tally_load(tracked->tally, AT_FDCWD, entry, &error), -ENOTSUP);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, store, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(loading_adds_the_counters_and_the_adjustments_to_a_copy),
		CASE(a_file_that_is_cut_anywhere_or_missing_is_an_error),
		CASE(a_newer_version_and_another_module_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
