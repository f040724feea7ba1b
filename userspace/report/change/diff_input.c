#include "report/change/diff_input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "diff/git.h"
#include "diff/unified.h"
#include "report/change/placement.h"
#include "report/change/untracked.h"

#define MAX_DIFF_BYTES (4ULL << 30)

void diff_input_deinit(struct diff_input *input)
{
	free(input->tree);
}

static bool is_file(const char *value, const char *root)
{
	struct stat status;

	return stat(value, &status) == 0 && !S_ISDIR(status.st_mode) && !git_knows(root, value);
}

int diff_input_read(struct diff_input *input, const char *value, const char *root,
		    struct patch *patch, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	bool is_stdin = !strcmp(value, "-");

	input->name = is_stdin ? "the diff on standard input" : value;
	if (!is_stdin && !is_file(value, root))
		return git_read_change(patch, root, value, &input->tree, error);
	input->tree = strdup(root);
	if (!input->tree)
		return error_no_memory(error);

	/* It can be a pipe, as from the shell's <(...). */
	_cleanup_close_ int fd = is_stdin ? dup(STDIN_FILENO) : open(value, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? -errno : file_read_rest(fd, MAX_DIFF_BYTES, &text);

	if (r < 0)
		return error_system(error, r, "cannot read %s", input->name);
	return unified_parse(patch, &text, input->name, error);
}

static int fill(const struct diff_input *input, struct patch *patch, struct patch_file *file)
{
	if (file->source && patch_fill(patch, file, file->source) < 0)
		return -ENOMEM;
	for (int side = 0; side < SIDES; side++) {
		if (!file->paths[side])
			continue;

		_cleanup_free_ char *path = path_join(input->tree, file->paths[side]);

		if (!path || patch_fill(patch, file, path) < 0 ||
		    patch_fill(patch, file, file->paths[side]) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* 1 if a version of the file has the blank lines that the diff's end lacks; 0 if not; -ENOMEM. */
static int is_end_confirmed(const struct patch_file *file, const struct run_sources *sources)
{
	_cleanup_(digests_deinit) struct digests version = {0};

	if (file->is_whole || !file->source)
		return file->is_whole;

	int r = run_source_version(source_facts_find(sources->table, file->source), false,
				   &version);

	return r > 0 ? patch_file_sides(file, &version, false) != 0 : r;
}

int diff_input_place(const struct diff_input *input, const struct run_sources *sources,
		     struct patch *patch, struct error *error)
{
	if (untracked_settle(patch, input->tree, sources) < 0)
		return error_no_memory(error);

	int r = placement_find(patch, input->tree, sources, error);

	for (size_t i = 0; r >= 0 && i < patch->file_count; i++) {
		struct patch_file *file = &patch->files[i];

		if (fill(input, patch, file) < 0)
			return error_no_memory(error);
		r = file->is_cut_short ? is_end_confirmed(file, sources) : 1;
		if (r < 0)
			return error_no_memory(error);
		if (r == 0)
			return error_set(error, -EBADMSG,
					 "%s is cut short in the middle of its last hunk",
					 input->name);
	}
	return MIN(r, 0);
}
