#include "toolchain/elf_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "unit.h"

uint64_t probe_word = 0x1234;
uint64_t *probe_pointer = &probe_word;

static struct error error;

/* A copy of this program, less its last `missing` bytes. */
static int copy_self(size_t missing)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	int fd = memfd_create("copy", 0);

	assert_int_equal(file_read(AT_FDCWD, "/proc/self/exe", 1 << 30, &bytes), 0);
	assert_int_equal(file_write(fd, bytes.data, bytes.size - missing), 0);
	return fd;
}

TEST(symbols_are_read_and_relocated)
{
	const char *const names[] = {"probe_word", "probe_pointer", "probe_absent"};
	_cleanup_close_ int fd = copy_self(0);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	uint64_t at[3], value = 0;

	assert_int_equal(elf_file_create(fd, "copy", &file, &error), 0);
	assert_int_equal(elf_file_symbols(file, names, at, 3, &error), 0);
	assert_int_equal(at[2], 0);
	assert_int_equal(elf_file_read(file, at[0], &value, sizeof(value), &error), 0);
	assert_int_equal(value, 0x1234);
	assert_int_equal(elf_file_read(file, at[1], &value, sizeof(value), &error), 0);
	assert_int_equal(elf_file_relocate(file, at[1], &value, sizeof(value), &error), 0);
	assert_int_equal(value, at[0]);
	assert_int_equal(elf_file_read(file, UINT64_MAX - 3, &value, 8, &error), -EBADMSG);
}

TEST(a_file_cut_short_is_damaged)
{
	_cleanup_close_ int fd = copy_self(100);
	struct elf_file *file;

	assert_int_equal(elf_file_create(fd, "copy", &file, &error), -EBADMSG);
	assert_non_null(strstr(error.text, "copy is a damaged ELF file"));
}

TEST(a_script_is_not_elf)
{
	_cleanup_close_ int fd = memfd_create("script", 0);
	struct elf_file *file;

	assert_int_equal(file_write(fd, "#!/bin/sh\n", 10), 0);
	assert_int_equal(elf_file_create(fd, "script", &file, &error), -ENOEXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_read_and_relocated),
		cmocka_unit_test(a_file_cut_short_is_damaged),
		cmocka_unit_test(a_script_is_not_elf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
