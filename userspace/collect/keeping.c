#include "collect/keeping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"

#define MAX_COPIED_BYTES (32 << 20) /* of one file */

/* 0 when it is not known. */
static uint64_t mount_of(int dir_fd, const char *path)
{
	struct statx status;

	if (statx(dir_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) < 0 ||
	    !(status.stx_mask & STATX_MNT_ID))
		return 0;
	return status.stx_mnt_id;
}

bool keeping_may_stay_open(int fd, int output_fd)
{
	uint64_t mount = mount_of(fd, "");
	struct statfs system;

	if (!mount || (mount != mount_of(output_fd, "") && mount != mount_of(AT_FDCWD, "/") &&
		       mount != mount_of(AT_FDCWD, "/tmp")))
		return false;
	return fstatfs(fd, &system) == 0 && system.f_type != NFS_SUPER_MAGIC &&
	       system.f_type != FUSE_SUPER_MAGIC && system.f_type != V9FS_MAGIC;
}

int keeping_copy(int fd, uint64_t size)
{
	_cleanup_close_ int copy = size > MAX_COPIED_BYTES ? -1 : memfd_create("code", MFD_CLOEXEC);

	for (off_t done = 0; copy >= 0 && (uint64_t)done < size;)
		if (sendfile(copy, fd, &done, size - done) <= 0)
			return -1;
	return TAKE_FD(copy);
}
