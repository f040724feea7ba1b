#include "source/kernel/refused_files.h"

#include <fcntl.h>

#include "base/file.h"

struct refused_file {
	struct file_key key;
	const struct binary *binary;
	int fd;		      /* -1 while the file is closed */
	struct elf_file *elf; /* NULL while it is closed */
	UT_hash_handle hh;
};

static void close_file(struct refused_file *file)
{
	if (!file->elf)
		return;
	elf_file_destroy(TAKE_PTR(file->elf));
	close(TAKE(file->fd, -1));
}

static void refused_file_destroy(struct refused_file *file)
{
	close_file(file);
	free(file);
}

void refused_files_deinit(struct refused_files *refused)
{
	HASH_DESTROY(refused->files, refused_file_destroy);
}

bool refused_files_wants(const struct binary *binary)
{
	for (size_t i = 0; binary && toolchains[i]; i++)
		if (binary->has_module[i] && !binary->tracked[i] &&
		    toolchains[i]->stock_runtime->merge)
			return true;
	return false;
}

static struct refused_file *find_file(const struct refused_files *refused,
				      const struct file_key *key)
{
	struct refused_file *file;

	HASH_FIND(hh, refused->files, key, sizeof(*key), file);
	return file;
}

bool refused_files_has(const struct refused_files *refused, const struct file_key *key)
{
	return find_file(refused, key);
}

/* Takes over `opened_fd`, which may be negative. Closes the file that has been open for longest. */
static void keep_open(struct refused_files *refused, struct refused_file *file, int opened_fd)
{
	_cleanup_close_ int fd = opened_fd;
	struct error ignored;

	if (fd < 0 || elf_file_create(fd, file->binary->path, &file->elf, &ignored) < 0)
		return;
	file->fd = TAKE(fd, -1);

	struct refused_file **slot = &refused->open[refused->open_count++ % REFUSED_FILES_MAX_OPEN];

	if (*slot)
		close_file(*slot);
	*slot = file;
}

/* A failure here shows later, as a profile that could not be salvaged. */
void refused_files_add(struct refused_files *refused, const struct file_key *key,
		       const struct binary *binary, int path_fd)
{
	if (!refused_files_wants(binary) || find_file(refused, key))
		return;

	struct refused_file *file = malloc(sizeof(*file));

	if (!file)
		return;
	*file = (struct refused_file){.key = *key, .binary = binary, .fd = -1};
	HASH_ADD(hh, refused->files, key, sizeof(*key), file);
	if (HASH_ADD_FAILED(file))
		free(file);
	else
		keep_open(refused, file, file_reopen(path_fd, O_RDONLY));
}

static bool is_unchanged(const struct refused_file *file)
{
	const struct identity_key *before = &file->binary->key;
	struct identity now;

	return identity_read(file->fd, &now) && now.key.generation == before->generation &&
	       !memcmp(&now.key.file, &before->file, sizeof(before->file));
}

bool refused_files_read(struct refused_files *refused, const struct mapping *mapping,
			uint64_t address, void *out, size_t size)
{
	struct refused_file *file = find_file(refused, &mapping->file);
	struct error ignored;

	if (!file)
		return false;
	if (!file->elf)
		keep_open(refused, file,
			  open(file->binary->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	address -= mapping->anchor - file->binary->anchors[mapping->anchor_kind];
	return file->elf && elf_file_segment(file->elf, address, size) &&
	       elf_file_read(file->elf, address, out, size, &ignored) == 0 && is_unchanged(file);
}
