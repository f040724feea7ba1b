#include "source/stack/builds.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/proc.h"

bool build_is_in_file(int fd, uint32_t digest)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	_cleanup_(buffer_deinit) struct buffer build_id = {0};
	struct error ignored;

	return elf_file_create(fd, "", &file, &ignored) == 0 &&
	       elf_file_build_id(file, &build_id, &ignored) == 0 &&
	       protocol_digest(build_id.data, build_id.size) == digest;
}

static uint32_t hash_of(const char *path)
{
	return protocol_digest((const uint8_t *)path, strlen(path));
}

struct binary *builds_find(const struct builds *builds, const char *path, uint32_t digest)
{
	uint32_t path_hash = hash_of(path);

	for (size_t i = 0; i < BUILDS_REMEMBERED; i++)
		if (builds->known[i].digest == digest && builds->known[i].path_hash == path_hash)
			return builds->known[i].binary;
	return NULL;
}

void builds_add(struct builds *builds, const char *path, uint32_t digest, struct binary *binary)
{
	builds->known[builds->added_count++ % BUILDS_REMEMBERED] =
		(struct known_build){digest, hash_of(path), binary};
}

/* Closes `candidate`, which is an O_PATH descriptor or an error. */
static int open_if_built(int candidate, uint32_t digest)
{
	_cleanup_close_ int path_fd = candidate;
	struct identity identity;

	/* Opening a FIFO or a device could wait, or do harm. */
	if (path_fd < 0 || !identity_read(path_fd, &identity))
		return -ENOENT;

	_cleanup_close_ int fd = file_reopen(path_fd, O_RDONLY);

	return fd >= 0 && build_is_in_file(fd, digest) ? TAKE_FD(fd) : -ENOENT;
}

int builds_open(int pid, const char *path, uint32_t digest)
{
	int fd = open_if_built(open(path, O_PATH | O_CLOEXEC), digest);
	char inside[PATH_MAX + 8];

	if (fd >= 0)
		return fd;
	snprintf(inside, sizeof(inside), "root/%s", path);
	return open_if_built(proc_open(pid, inside, O_PATH), digest);
}
