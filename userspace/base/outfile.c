#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

static int store(const char *path, const void *data, size_t size)
{
	struct stat status;

	if (!strcmp(path, "-"))
		return file_write(STDOUT_FILENO, data, size);
	if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
		return file_replace(AT_FDCWD, path, data, size);

	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	return fd < 0 ? -errno : file_write(fd, data, size);
}

int outfile_store(const char *path, const void *data, size_t size, struct error *error)
{
	int r = store(path, data, size);

	return r < 0 ? error_system(error, r, "cannot write %s", path) : 0;
}

int outfile_print(const char *path, bool (*print)(const void *context, FILE *out),
		  const void *context, struct error *error)
{
	_cleanup_free_ char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return error_no_memory(error);

	/* A stream in memory can fail to grow without setting its error flag. */
	errno = 0;

	bool printed = print(context, out) && errno != ENOMEM && !ferror(out);

	if (fclose(out) != 0 || !printed || !text)
		return error_no_memory(error);
	return outfile_store(path, text, size, error);
}
