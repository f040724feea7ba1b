#include "output/directory.h"

#include <fcntl.h>

#include "output/folder.h"

#define RUN "{\"format\": 1, \"runs\": 3, \"modules\": []}"

static const char *const counts[] = {
	"app-0123456789ab.profraw", "app-0123456789ab.lines", "sources.json", "stock-1-42.profraw",
	"gcda/module/0.counts",	    "counters.json",	      "labels.bin",   "processes.jsonl",
};
static const char *const leftovers[] = {
	"app-0123456789ab.profraw.partial",
	"app-0123456789ab.lines.partial",
	"sources.json.partial",
	"stock/42/kept.profraw",
	"counters.json.partial",
	"processes.jsonl.partial",
	".processes.journal",
};
static const char *const others[] = {
	"run.json",	      "default.profraw",  "app-0123456789.profraw",
	"stock-list.profraw", "notes/labels.bin", "gcda.txt",
	"app.lines",
};

static struct error error;

#define WRITE_ALL(names) write_all(names, ARRAY_SIZE(names))
#define COUNT_PRESENT(names) count_present(names, ARRAY_SIZE(names))

static void write_all(const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		folder_write(names[i], "text");
}

static size_t count_present(const char *const *names, size_t count)
{
	size_t present = 0;

	for (size_t i = 0; i < count; i++)
		present += folder_has(names[i]);
	return present;
}

static void assert_refused(const char *path, int code, const char *reason)
{
	_cleanup_json_ json_object *earlier = NULL;

	assert_int_equal(directory_open(path, &earlier, &error), code);
	assert_contains(error.text, reason);
}

TEST(a_new_directory_is_made_with_those_above_it)
{
	json_object *earlier = NULL;
	_cleanup_close_ int fd = directory_open("a/b/out", &earlier, &error);

	assert_true(fd >= 0);
	assert_null(earlier);
	assert_true(folder_has("a/b/out"));
}

TEST(a_directory_has_one_writer_at_a_time)
{
	json_object *earlier = NULL;
	_cleanup_close_ int fd = directory_open("out", &earlier, &error);

	assert_refused("./out/", -EBUSY, "another profkeep");
	cleanup_close(&fd);
	fd = directory_open("out", &earlier, &error);
	assert_true(fd >= 0);
}

TEST(an_earlier_run_is_returned)
{
	_cleanup_json_ json_object *earlier = NULL;

	folder_write("out/run.json", RUN);

	_cleanup_close_ int fd = directory_open("out", &earlier, &error);

	assert_true(fd >= 0);
	assert_json_equal(earlier, RUN);
}

TEST(what_is_no_directory_is_refused)
{
	folder_write("file", "");
	assert_true(directory_open("file", &(json_object *){0}, &error) < 0);
	assert_contains(error.text, "cannot use file");
	assert_refused("", -ENOENT, "cannot use");
}

TEST(a_manifest_that_is_newer_or_damaged_is_refused)
{
	folder_write("out/run.json", "{\"format\": 2, \"modules\": []}");
	assert_refused("out", -ENOTSUP, "upgrade profkeep");
	folder_write("out/run.json", "{\"format\": 1, \"modules\": [");
	assert_refused("out", -EBADMSG, "damaged");
	folder_write("out/run.json", "{\"format\": 1}");
	assert_refused("out", -EBADMSG, "damaged");
	folder_write("out/run.json", "{\"modules\": []}");
	assert_refused("out", -EBADMSG, "not from profkeep");
}

static void assert_unreadable(const char *content, int code, const char *message)
{
	json_object *run = NULL;

	if (content)
		folder_write("run.json", content);
	assert_int_equal(directory_read_run(AT_FDCWD, "out", &run, &error), code);
	assert_null(run);
	assert_contains(error.text, message);
}

TEST(each_fault_of_a_manifest_has_its_own_message)
{
	assert_unreadable(NULL, -ENOENT, "out has no run.json");
	assert_unreadable("{\"format\": 1, \"mod", -EBADMSG,
			  "half-written or damaged: it is not JSON");
	assert_unreadable("[]", -EBADMSG, "it has no \"format\"");
	assert_unreadable("{\"format\": 2}", -ENOTSUP,
			  "newer than this profkeep's (1); upgrade profkeep");
	assert_unreadable("{\"format\": 1}", -EBADMSG, "it has no \"modules\"");
}

TEST(a_stranger_s_file_with_one_of_our_names_is_left_alone)
{
	folder_write("out/gcda/precious", "text");
	assert_refused("out", -EEXIST, "'gcda' is not from profkeep");
	assert_true(folder_has("out/gcda/precious"));
}

TEST(clearing_removes_a_run_s_files_and_no_others)
{
	WRITE_ALL(counts);
	WRITE_ALL(leftovers);
	WRITE_ALL(others);
	assert_int_equal(directory_clear(AT_FDCWD, true, &error), 0);
	assert_int_equal(COUNT_PRESENT(leftovers), 0);
	assert_int_equal(COUNT_PRESENT(counts), ARRAY_SIZE(counts));

	WRITE_ALL(leftovers);
	assert_int_equal(directory_clear(AT_FDCWD, false, &error), 0);
	assert_int_equal(COUNT_PRESENT(leftovers) + COUNT_PRESENT(counts), 0);
	assert_false(folder_has("gcda"));
	assert_int_equal(COUNT_PRESENT(others), ARRAY_SIZE(others));
}

TEST(clearing_follows_no_link)
{
	folder_write("elsewhere/precious", "text");
	folder_write("gcda/0.counts", "text");
	assert_int_equal(symlink("../elsewhere", "gcda/link"), 0);
	assert_int_equal(symlink("elsewhere", "labels.bin"), 0);
	assert_int_equal(directory_clear(AT_FDCWD, false, &error), 0);
	assert_false(folder_has("gcda") || folder_has("labels.bin"));
	assert_true(folder_has("elsewhere/precious"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOLDER_CASE(a_new_directory_is_made_with_those_above_it),
		FOLDER_CASE(a_directory_has_one_writer_at_a_time),
		FOLDER_CASE(an_earlier_run_is_returned),
		FOLDER_CASE(what_is_no_directory_is_refused),
		FOLDER_CASE(a_manifest_that_is_newer_or_damaged_is_refused),
		FOLDER_CASE(each_fault_of_a_manifest_has_its_own_message),
		FOLDER_CASE(a_stranger_s_file_with_one_of_our_names_is_left_alone),
		FOLDER_CASE(clearing_removes_a_run_s_files_and_no_others),
		FOLDER_CASE(clearing_follows_no_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
