#include "source/region/vault.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "unit.h"

#define FILES 500
#define LIMIT 64

TEST(holds_more_files_than_the_limit)
{
	static struct deposit deposits[FILES];
	struct vault vault = {.capacity = LIMIT / 4};
	struct rlimit limit = {LIMIT, LIMIT};

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	for (int i = 0; i < FILES; i++) {
		int fd = memfd_create("file", 0);

		assert_int_equal(file_write(fd, &i, sizeof(i)), 0);
		vault_put(&vault, &deposits[i], fd);
	}
	/* Out of order, so that each shelf still serves some files after dropping others. */
	for (int step = 0; step < FILES; step++) {
		int i = step * 7 % FILES, fd = vault_borrow(&deposits[i]), content = -1;

		assert_int_equal(file_read_at(fd, &content, sizeof(content), 0), 0);
		assert_int_equal(content, i);
		vault_give_back(&deposits[i], fd);
		vault_drop(&vault, &deposits[i]);
	}
	assert_int_equal(vault.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(holds_more_files_than_the_limit)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
