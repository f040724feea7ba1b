#include "source/process/event_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"

/*
 * Opens the mapped file. If no file matches with the device number, it tries again without. The
 * caller then has only the inode's number and generation to identify the file.
 */
static int find_mapped_file(int tid, struct proc_map map)
{
	int fd = proc_open_mapped_file(tid, &map);

	if (fd != -ENOENT)
		return fd;
	map.device = 0;
	return proc_open_mapped_file(tid, &map);
}

int event_file_open(const struct tree_event *event, struct identity *identity)
{
	_cleanup_close_ int path_fd = find_mapped_file(event->tid, event->map);

	/* Only a live thread shows a process's files in /proc. */
	if (path_fd == -ENOENT)
		path_fd = find_mapped_file(proc_live_thread(event->pid), event->map);
	if (path_fd < 0)
		return path_fd;

	_cleanup_close_ int fd = file_reopen(path_fd, O_RDONLY);

	if (fd < 0)
		return fd;
	if (!identity_read(fd, identity))
		return -ENODEV;
	if (event->generation && identity->key.generation &&
	    (uint32_t)event->generation != identity->key.generation)
		return -ESTALE;
	return TAKE_FD(fd);
}
