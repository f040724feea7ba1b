#include "wrapper/trial.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/build_check.h"
#include "base/cleanup.h"
#include "base/path.h"

bool trial_has_path(const char *path)
{
	/* Rust's cc crate tries flags on such a file. */
	if (build_check_owns_path(path) || strstr(path, "/out/flag_check"))
		return true;
	/* A user's file can have that name. These two exist while Autoconf and Ruby's mkmf run. */
	return build_check_has_name(path) &&
	       (access("confdefs.h", F_OK) == 0 || access("mkmf.log", F_OK) == 0);
}

bool trial_is_by_configure(void)
{
	char path[32], words[1024] = "";

	snprintf(path, sizeof(path), "/proc/%d/cmdline", getppid());

	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || read(fd, words, sizeof(words) - 2) <= 0)
		return false;

	/* The first word is the script's interpreter. */
	const char *script = words + strlen(words) + 1;

	if (strstr(path_base_name(words), "make") || strstr(path_base_name(words), "ninja"))
		return false;
	return fnmatch("[cC]onfigure?(.sh|.py|.pl)", path_base_name(script), FNM_EXTMATCH) == 0;
}
