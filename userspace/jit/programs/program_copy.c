#include "jit/programs/program_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"
#include "toolchain/elf_file.h"

/* An image of generated code is mostly holes, which stay holes. */
static int copy_content(int from, int to, off_t size)
{
	if (ioctl(to, FICLONE, from) == 0)
		return 0;
	for (off_t end = 0; end < size;) {
		off_t start = lseek(from, end, SEEK_DATA);

		if (start < 0 && errno == ENXIO)
			break;
		end = start < 0 ? start : lseek(from, start, SEEK_HOLE);
		if (end < 0 || lseek(to, start, SEEK_SET) < 0)
			return -errno;

		/* The file may have grown since its size was read. */
		int r = file_send_part(from, to, start, MIN(end, size) - MIN(start, size));

		if (r < 0)
			return r;
	}
	return ftruncate(to, size) < 0 ? -errno : 0;
}

static int make_copy(const struct program_file *program, const char *path)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const struct stat *before = &program->status;
	struct stat after;
	int r = fd < 0 ? -errno : copy_content(program->fd, fd, before->st_size);

	if (r == 0 && program->new_debug_name_offset)
		r = file_write_at(fd, program->debug_name, strlen(program->debug_name),
				  program->new_debug_name_offset);
	if (r < 0)
		return r;
	if (close(TAKE_FD(fd)) < 0 || fstat(program->fd, &after) < 0)
		return -errno;
	if (after.st_size != before->st_size ||
	    memcmp(&after.st_mtim, &before->st_mtim, sizeof(after.st_mtim)) != 0)
		return -ESTALE;
	return 0;
}

static int make_link(const struct program_file *program, const char *path)
{
	char own_path[32];

	if (program->new_debug_name_offset)
		return -EINVAL;
	/* A link would keep a privileged program alive after it has been replaced for a flaw. */
	if (program->status.st_mode & (S_ISUID | S_ISGID))
		return -EPERM;
	snprintf(own_path, sizeof(own_path), "/proc/self/fd/%d", program->fd);
	return linkat(AT_FDCWD, own_path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

int program_copy_to(const struct program_file *program, const char *path, enum copy_method method)
{
	_cleanup_free_ char *directory = path_join(path, "..");
	_cleanup_free_ char *draft =
		directory ? text_format("%s/.%d" FILE_PARTIAL_SUFFIX, directory, getpid()) : NULL;
	int r = draft ? file_make_directories(AT_FDCWD, directory) : -ENOMEM;

	if (r < 0)
		return r;
	unlink(draft);
	if (method != COPY_BYTES)
		r = make_link(program, draft);
	if (method == COPY_BYTES || (method == COPY_LINK_OR_BYTES && r < 0))
		r = make_copy(program, draft);
	if (r == 0 && rename(draft, path) < 0)
		r = -errno;
	/* rename() also leaves the draft if both names are links to one file. */
	unlink(draft);
	return r;
}

char *program_copy_path(const struct program_file *program, const char *root, const char *name)
{
	const struct stat *status = &program->status;
	const uint64_t marks[] = {status->st_dev, status->st_ino, status->st_size,
				  status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
	uint64_t hash = XXH3_64bits(marks, sizeof(marks));
	_cleanup_free_ char *plain_name = path_join("/", name); /* has no ".." */
	char key[PERF_BUILD_ID_TEXT_BYTES];

	if (!plain_name)
		return NULL;
	proc_path_trim_deleted(plain_name);
	if (program->identity.is_build_id)
		perf_identity_to_hex(&program->identity, key);
	else
		text_to_hex((const uint8_t *)&hash, sizeof(hash), key);
	return text_format("%s/" PROGRAMS_DIRECTORY "/%s%s", root, key, plain_name);
}

char *program_copy_debug_path(const struct program_file *program, const char *copy_path)
{
	const char *base_name = path_base_name(copy_path);

	return text_format("%.*s.debug/%s", (int)(base_name - copy_path), copy_path,
			   program->debug_name ? program->debug_name : base_name);
}

void program_copy_rename_debug(struct program_file *program)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	char digits[2 * sizeof(program->debug_checksum) + 1];
	struct error ignored;

	if (!program->debug_name || elf_file_create(program->fd, "", &elf, &ignored) < 0)
		return;

	const struct elf_section *section = elf_file_section(elf, ".gnu_debuglink");

	if (!section)
		return;
	/* The checksum follows the name, which must therefore keep its length. */
	text_to_hex((const uint8_t *)&program->debug_checksum, sizeof(program->debug_checksum),
		    digits);
	for (size_t i = 0; program->debug_name[i]; i++)
		program->debug_name[i] = digits[i % (sizeof(digits) - 1)];
	program->new_debug_name_offset = section->offset;
}
