#include "base/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define RELEASE_EVERY_BYTES (16 << 20)

int mapped_file_init(struct mapped_file *file, const char *path, struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	void *data = NULL;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(error, -errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file", path);
	/* libelf may write to an image that it is given. */
	if (status.st_size)
		data = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	if (data == MAP_FAILED)
		return error_system(error, -errno, "cannot read %s", path);
	*file = (struct mapped_file){.path = path, .data = data, .size = status.st_size};
	return 0;
}

void mapped_file_deinit(struct mapped_file *file)
{
	if (file->size)
		munmap(file->data, file->size);
	*file = (struct mapped_file){0};
}

void mapped_file_release(struct mapped_file *file)
{
	if (file->size)
		madvise(file->data, file->size, MADV_DONTNEED);
	file->spent_bytes = 0;
}

void mapped_file_spend(struct mapped_file *file, size_t size)
{
	file->spent_bytes += size;
	if (file->spent_bytes >= RELEASE_EVERY_BYTES)
		mapped_file_release(file);
}
