#include "output/folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_BYTES (64 << 20)

static char *folder;

int folder_enter(void **state _unused_)
{
	folder = text_format("%s/profkeep-unit-XXXXXX", P_tmpdir);
	assert_non_null(mkdtemp(folder));
	return chdir(folder);
}

static int remove_entry(const char *path, const struct stat *status _unused_, int kind _unused_,
			struct FTW *place _unused_)
{
	return remove(path);
}

int folder_leave(void **state _unused_)
{
	_cleanup_free_ char *path = TAKE_PTR(folder);

	assert_int_equal(chdir("/"), 0);
	return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void folder_write(const char *path, const char *text)
{
	_cleanup_free_ char *copy = strdup(path);

	assert_int_equal(file_make_directories(AT_FDCWD, dirname(copy)), 0);

	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	assert_int_equal(file_write(fd, text, strlen(text)), 0);
}

char *folder_read(const char *path)
{
	struct buffer content = {0};

	assert_int_equal(file_read(AT_FDCWD, path, MAX_FILE_BYTES, &content), 0);
	return (char *)content.data;
}

bool folder_has(const char *path)
{
	return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

json_object *folder_read_json(const char *path)
{
	json_object *value = NULL;

	assert_int_equal(json_read_file(AT_FDCWD, path, MAX_FILE_BYTES, &value), 0);
	return value;
}

void assert_json_equal(json_object *value, const char *expected)
{
	_cleanup_json_ json_object *parsed = json_tokener_parse(expected);

	assert_non_null(parsed);
	if (!json_object_equal(value, parsed))
		fail_msg("%s is not %s", json_object_to_json_string(value), expected);
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" is not in \"%s\"", part, text);
}
