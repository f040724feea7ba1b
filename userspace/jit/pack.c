#include "jit/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/temp_dir.h"
#include "base/text.h"
#include "jit/pack_contents.h"

size_t pack_archive_suffix_length(const char *output)
{
	static const char *const suffixes[] = {".tar.gz", ".tgz",     ".tar.zst",
					       ".tar.xz", ".tar.bz2", ".tar"};

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (text_ends_with(output, suffixes[i]) &&
		    strlen(path_base_name(output)) > strlen(suffixes[i]))
			return strlen(suffixes[i]);
	return 0;
}

static int check_input(const char *input, struct stat *status, struct error *error)
{
	if (stat(input, status) < 0)
		return error_system(error, -errno, "cannot open the recording %s", input);
	if (S_ISDIR(status->st_mode))
		return error_set(error, -EISDIR,
				 "%s is a directory; if it is a pack's, copy that pack as it is, "
				 "and otherwise record without --threads and --kcore",
				 input);
	return 0;
}

static int refuse_output(const char *output, struct error *error)
{
	return error_set(error, -EEXIST, "%s exists; remove it, or choose another name with -o",
			 output);
}

/* Whoever gets the pack is to read all of it. Only its outermost file keeps others out. */
static int open_to_all(const char *path, const struct stat *status _unused_, int type,
		       struct FTW *place _unused_)
{
	return chmod(path, type == FTW_D ? 0755 : 0644);
}

/* Fills the new directory `tree`, and returns as pack_create() does. */
static int write_tree(const char *input, const char *tree, const char *scratch, struct error *error)
{
	if (mkdir(tree, 0700) < 0 || chdir(tree) < 0)
		return error_system(error, -errno, "cannot create %s", tree);

	int missing_count = pack_contents_write(input, scratch, error);

	if (missing_count >= 0 && nftw(tree, open_to_all, 8, FTW_PHYS) < 0)
		return error_system(error, -errno, "cannot set the permissions in %s", tree);
	return missing_count;
}

/* perf reads a file of root's or of the reader's. Whoever unpacks this gets one of the two. */
static int write_archive(const char *tree, const char *archive, struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess tar = {0};
	_cleanup_free_ char *program = subprocess_find_program("tar");
	const char *name = path_base_name(tree);

	if (!program)
		return error_set(error, -ENOENT,
				 "tar is not on PATH; install it, or give -o a directory's name");
	if (chdir("..") < 0)
		return error_system(error, -errno, "cannot leave %s", tree);
	unsetenv("TAR_OPTIONS");
	subprocess_add(&tar, "%s", program);
	subprocess_add(&tar, "--create");
	subprocess_add(&tar, "--auto-compress");
	subprocess_add(&tar, "--sparse");
	subprocess_add(&tar, "--owner=0");
	subprocess_add(&tar, "--group=0");
	subprocess_add(&tar, "--no-unquote");
	subprocess_add(&tar, "--file=%s", archive);
	subprocess_add(&tar, "--");
	subprocess_add(&tar, "%s", name);
	return subprocess_run(&tar, "compressing the pack", error);
}

/* 0 or a negative errno. */
static int move_to_free_name(const char *from, const char *to)
{
	struct stat status;

	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return 0;
	if (errno != EINVAL)
		return -errno;
	/* NFS lacks the flag. */
	if (lstat(to, &status) == 0)
		return -EEXIST;
	return rename(from, to) < 0 ? -errno : 0;
}

/* The pack is for those who may read the recording: it can hold stacks and kernel addresses. */
static int publish(const char *draft, const char *output, mode_t recording_mode,
		   struct error *error)
{
	mode_t mode = 0600 | (recording_mode & 0044);

	if (!pack_archive_suffix_length(output))
		mode |= (mode & 0444) >> 2;
	/* A file system that has no permissions may refuse this. */
	chmod(draft, mode);

	int r = move_to_free_name(draft, output);

	if (r == -EEXIST)
		return refuse_output(output, error);
	return r < 0 ? error_system(error, r, "cannot create %s", output) : 0;
}

/* The paths are absolute. The drafts lie beside the output, so that a rename can finish the job. */
static int create_in(const char *parent, const char *name, const char *input, mode_t input_mode,
		     struct error *error)
{
	_cleanup_(temp_dir_deinit) struct temp_dir scratch = {0};
	size_t suffix_length = pack_archive_suffix_length(name);
	int r = temp_dir_init_in(&scratch, parent, error);

	if (r < 0)
		return r;

	_cleanup_free_ char *output = path_join(parent, name);
	_cleanup_free_ char *draft = path_join(scratch.path, name);
	_cleanup_free_ char *tree = draft ? strndup(draft, strlen(draft) - suffix_length) : NULL;

	if (!output || !tree)
		return error_no_memory(error);

	int missing_count = write_tree(input, tree, scratch.path, error);

	if (missing_count < 0)
		return missing_count;
	if (suffix_length)
		r = write_archive(tree, draft, error);
	if (r == 0)
		r = publish(draft, output, input_mode, error);
	return r < 0 ? r : missing_count;
}

int pack_create(const char *input, const char *output, struct error *error)
{
	struct stat input_status, status;
	int r = check_input(input, &input_status, error);

	if (r < 0)
		return r;
	if (lstat(output, &status) == 0)
		return refuse_output(output, error);

	const char *name = path_base_name(output);
	_cleanup_free_ char *directory = text_format("%.*s.", (int)(name - output), output);
	_cleanup_free_ char *parent = directory ? realpath(directory, NULL) : NULL;

	if (!parent)
		return error_system(error, -errno, "cannot create %s", output);

	_cleanup_free_ char *whole_input = realpath(input, NULL);

	if (!whole_input)
		return error_system(error, -errno, "cannot open the recording %s", input);
	return create_in(parent, name, whole_input, input_status.st_mode, error);
}
