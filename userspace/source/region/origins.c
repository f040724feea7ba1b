#include "source/region/origins.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/proc.h"

/* Earlier ones are needed only while a sequel from their time is waiting in a socket. */
#define MAX_BEARERS 8

/* The files that have been sent under one name. */
struct file_name {
	struct protocol_file file;
	struct bearer {
		uint64_t since_ns;
		const struct binary *binary; /* NULL when it changed before it was read */
	} bearers[MAX_BEARERS];		     /* oldest first */
	size_t bearer_count;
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
	name->file = *file;
	HASH_ADD(hh, origins->by_name, file, sizeof(*file), name);
	return HASH_ADD_FAILED(name) ? NULL : TAKE_PTR(name);
}

/* Messages come by several sockets, and so not quite in the order of their times. */
static void add_bearer(struct file_name *name, struct bearer bearer)
{
	struct bearer *bearers = name->bearers;
	size_t at = name->bearer_count;

	while (at && bearers[at - 1].since_ns > bearer.since_ns)
		at--;
	if (at && bearers[at - 1].binary == bearer.binary)
		return;
	if (at < name->bearer_count && bearers[at].binary == bearer.binary) {
		bearers[at].since_ns = bearer.since_ns;
		return;
	}
	if (name->bearer_count == MAX_BEARERS) {
		if (!at)
			return;
		at--;
		name->bearer_count--;
		memmove(bearers, bearers + 1, name->bearer_count * sizeof(*bearers));
	}
	memmove(bearers + at + 1, bearers + at, (name->bearer_count - at) * sizeof(*bearers));
	bearers[at] = bearer;
	name->bearer_count++;
}

/*
 * The kernel lets nobody write to a program while it runs. The memfd, which an exec would have
 * unmapped, shows that it has run without a break since it sent the message.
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

static bool has_build(int fd, uint32_t digest)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	_cleanup_(buffer_deinit) struct buffer build_id = {0};
	struct error ignored;

	return elf_file_create(fd, "", &file, &ignored) == 0 &&
	       elf_file_build_id(file, &build_id, &ignored) == 0 &&
	       protocol_digest(build_id.data, build_id.size) == digest;
}

static int check_file(const struct protocol_message *message, int memfd, int file_fd, int pid,
		      struct identity *identity)
{
	if (!identity_read(file_fd, identity))
		return -EINVAL;
	if (memcmp(&identity->key.file, &message->file, sizeof(message->file)) != 0)
		return -ESTALE;
	/* The times cannot tell an overwrite from a rename or a link, but a build id can. */
	if (message->build_digest && identity_may_have_changed(identity, message->time_ns))
		return has_build(file_fd, message->build_digest) ? 0 : -ESTALE;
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
	/* It has changed between the check and the reading. */
	if (found && found->key.changed_ns != identity.key.changed_ns)
		r = check_file(message, memfd, file_fd, pid, &identity);
	if (!name)
		name = add_name(origins, &message->file);
	/* Without the name, a sequel is reported as having no file. */
	if (name)
		add_bearer(name, (struct bearer){message->time_ns, r == 0 ? found : NULL});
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

	size_t at = name->bearer_count;

	/* A single file needs no clock, which a time namespace could have moved. */
	while (name->bearer_count > 1 && at && name->bearers[at - 1].since_ns > message->time_ns)
		at--;
	if (!at || !name->bearers[at - 1].binary)
		return -ESTALE;
	*binary = name->bearers[at - 1].binary;
	return 0;
}
