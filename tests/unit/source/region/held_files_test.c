#include "source/region/held_files.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "unit.h"

#define FILES 500
#define LIMIT 64

TEST(holds_more_files_than_the_limit)
{
	static struct held_file files[FILES];
	struct held_files held = {.capacity = LIMIT / 4};
	struct rlimit limit = {LIMIT, LIMIT};

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	for (int i = 0; i < FILES; i++) {
		int fd = memfd_create("file", 0);

		assert_int_equal(file_write(fd, &i, sizeof(i)), 0);
		held_files_add(&held, &files[i], fd);
	}
	/* Out of order, so that each side table still serves some files after dropping others. */
	for (int step = 0; step < FILES; step++) {
		int i = step * 7 % FILES, fd = held_file_borrow(&files[i]), content = -1;

		assert_int_equal(file_read_at(fd, &content, sizeof(content), 0), 0);
		assert_int_equal(content, i);
		held_file_return(&files[i], fd);
		held_files_remove(&held, &files[i]);
	}
	assert_int_equal(held.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(holds_more_files_than_the_limit)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
