#include "wrapper/trial.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/path.h"

bool trial_has_path(const char *path)
{
	static const char *const patterns[] = {
		"*/conftest",		 /* Autoconf */
		"*/conftest.*",		 /* Autoconf */
		"*/CMakeFiles/CMakeTmp", /* CMake */
		"*/CMakeFiles/CMakeScratch",
		"*/CMakeFiles/_CMakeLTOTest-*",
		"*/CMakeFiles/[0-9]*.[0-9]*.[0-9]*",
		"*/meson-private",   /* Meson */
		"*/out/flag_check*", /* Rust's cc crate */
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], path, FNM_LEADING_DIR) == 0)
			return true;
	return false;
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
