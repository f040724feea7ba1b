#include "source/region/origins.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/proc.h"
#include "source/stack/builds.h"

/* An earlier file is needed only while a sequel from that file's time is waiting in a socket. */
#define MAX_FILES_PER_NAME 8

/* A device, inode, size and time, and the files that have been sent under that name. */
struct file_name {
	struct protocol_file key;
	struct named_file {
		/* When the file was first sent under this name. */
		uint64_t since_ns;
		const struct binary *binary; /* NULL when it changed before it was read */
	} files[MAX_FILES_PER_NAME];	     /* oldest first */
	size_t file_count;
	UT_hash_handle hh;
};

void origins_deinit(struct origins *origins)
{
	HASH_DESTROY(origins->by_name, free);
}

static struct file_name *find_name(const struct origins *origins, const struct protocol_file *file)
{
	struct file_name *name;

	HASH_FIND(hh, origins->by_name, file, sizeof(*file), name);
	return name;
}

static struct file_name *add_name(struct origins *origins, const struct protocol_file *file)
{
	_cleanup_free_ struct file_name *name = calloc(1, sizeof(*name));

	if (!name)
		return NULL;
	name->key = *file;
	HASH_ADD(hh, origins->by_name, key, sizeof(*file), name);
	return HASH_ADD_FAILED(name) ? NULL : TAKE_PTR(name);
}

/* Inserts by time, because messages come by several sockets and so not quite in order. */
static void add_file(struct file_name *name, struct named_file file)
{
	struct named_file *files = name->files;
	size_t at = name->file_count;

	while (at && files[at - 1].since_ns > file.since_ns)
		at--;
	if (at && files[at - 1].binary == file.binary)
		return;
	if (at < name->file_count && files[at].binary == file.binary) {
		files[at].since_ns = file.since_ns;
		return;
	}
	if (name->file_count == MAX_FILES_PER_NAME) {
		if (!at)
			return;
		at--;
		name->file_count--;
		memmove(files, files + 1, name->file_count * sizeof(*files));
	}
	memmove(files + at + 1, files + at, (name->file_count - at) * sizeof(*files));
	files[at] = file;
	name->file_count++;
}

/*
 * Whether the sender is still running `file` as its program, which shows that the file is
 * unchanged. The kernel lets nobody write to a program while it runs. An exec would have unmapped
 * the memfd, so a process that still maps the memfd has run the same file since it sent the
 * message.
 */
static bool is_still_running(int pid, int memfd, const struct protocol_file *file)
{
	_cleanup_close_ int program = proc_open(pid, "exe", O_PATH);
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	struct stat status;

	if (fstat(program, &status) < 0 || status.st_dev != file->device ||
	    status.st_ino != file->inode || fstat(memfd, &status) < 0 ||
	    proc_maps_read(pid, &maps) < 0)
		return false;
	for (size_t i = 0; i < maps.count; i++)
		if (maps.items[i].device == status.st_dev && maps.items[i].inode == status.st_ino)
			return true;
	return false;
}

/* 0 if the file is still what the process ran; -ESTALE if it may not be; -EINVAL if no file. */
static int check_file(const struct protocol_message *message, int memfd, int file_fd, int pid,
		      struct identity *identity)
{
	if (!identity_read(file_fd, identity))
		return -EINVAL;
	if (memcmp(&identity->key.file, &message->file, sizeof(message->file)) != 0)
		return -ESTALE;
	/* The times cannot tell an overwrite from a rename or a link, but a build id can. */
	if (message->build_digest && identity_may_have_changed(identity, message->time_ns))
		return build_is_in_file(file_fd, message->build_digest) ? 0 : -ESTALE;
	if (identity_is_as_run(file_fd, identity, message->time_ns) ||
	    is_still_running(pid, memfd, &message->file))
		return 0;
	return -ESTALE;
}

int origins_read_first(struct origins *origins, struct catalog *catalog,
		       const struct protocol_message *message, int memfd, int file_fd, int pid,
		       const struct binary **binary)
{
	struct identity identity;
	int r = check_file(message, memfd, file_fd, pid, &identity);

	if (r == -EINVAL)
		return r;

	const struct binary *found = r == 0 ? catalog_read(catalog, file_fd) : NULL;
	struct file_name *name = find_name(origins, &message->file);

	if (r == 0 && !found)
		r = -ENOMEM;
	/* The file has changed between the check and the reading. */
	if (found && found->key.changed_ns != identity.key.changed_ns)
		r = check_file(message, memfd, file_fd, pid, &identity);
	if (!name)
		name = add_name(origins, &message->file);
	/* Without the name, a sequel is reported as having no file. */
	if (name)
		add_file(name, (struct named_file){message->time_ns, r == 0 ? found : NULL});
	if (r == 0)
		*binary = found;
	return r;
}

int origins_find_sequel(const struct origins *origins, const struct protocol_message *message,
			const struct binary **binary)
{
	const struct file_name *name = find_name(origins, &message->file);

	if (!name)
		return -EINVAL;

	size_t at = name->file_count;

	/* A single file needs no clock, which a time namespace could have moved. */
	while (name->file_count > 1 && at && name->files[at - 1].since_ns > message->time_ns)
		at--;
	if (!at || !name->files[at - 1].binary)
		return -ESTALE;
	*binary = name->files[at - 1].binary;
	return 0;
}
