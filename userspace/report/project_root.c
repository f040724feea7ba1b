#include "report/project_root.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

bool project_root_is_work_tree(const char *folder)
{
	/* In a linked work tree or a submodule, .git is a file. */
	return file_exists_in(folder, ".git");
}

/* Cuts the absolute path `folder` down to the top of its work tree, if it is in one. */
static void go_to_top(char *folder)
{
	for (size_t length = strlen(folder); length > 1; length--) {
		char cut = folder[length];

		if (cut && cut != '/')
			continue;
		folder[length] = 0;
		if (project_root_is_work_tree(folder))
			return;
		folder[length] = cut;
	}
}

int project_root_find(const char *chosen, char **root, struct error *error)
{
	_cleanup_free_ char *path = realpath(chosen ? chosen : ".", NULL);
	struct stat status;

	if (!path || stat(path, &status) < 0)
		return error_system(error, -errno, "cannot use %s as the project's root",
				    chosen ? chosen : "the working directory");
	if (!S_ISDIR(status.st_mode))
		return error_system(error, -ENOTDIR, "cannot use %s as the project's root", path);
	if (!chosen)
		go_to_top(path);
	*root = TAKE_PTR(path);
	return 0;
}

const char *project_root_relative(const char *root, const char *path)
{
	size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);

	if (*path != '/')
		return text_starts_with(path, "../") ? NULL : path;
	if (strncmp(path, root, length) != 0 || path[length] != '/')
		return NULL;
	return path + length + 1;
}
