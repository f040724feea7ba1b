#include "launch/environment.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "base/text.h"

/* How far up sudo is looked for. */
#define MAX_ANCESTORS 8

/*
 * sudo gives its command the system's PATH, which lacks ~/.cargo/bin and the like. The sudo process
 * itself still has the user's PATH.
 */
static int extend_path(void)
{
	struct proc_stat stat = {.parent_pid = getppid()};

	for (int i = 0; i < MAX_ANCESTORS && proc_stat(stat.parent_pid, &stat) == 0; i++) {
		_cleanup_(buffer_deinit) struct buffer variables = {0};

		if (strcmp(stat.name, "sudo") != 0 ||
		    proc_read(stat.pid, "environ", ENVIRONMENT_MAX_BYTES, &variables) < 0)
			continue;

		const char *users = proc_variable((char *)variables.data, variables.size, "PATH");
		const char *present = getenv("PATH");

		if (!users || !present || !strcmp(users, present))
			break;

		_cleanup_free_ char *both = text_format("%s:%s", present, users);

		return both && setenv("PATH", both, 1) == 0 ? 0 : -ENOMEM;
	}
	return 0;
}

int environment_restore_for(const struct user *user)
{
	if (!user->is_other)
		return 0;
	if (*user->name &&
	    (setenv("HOME", user->home, 1) < 0 || setenv("USER", user->name, 1) < 0 ||
	     setenv("LOGNAME", user->name, 1) < 0))
		return -ENOMEM;
	return user->is_from_sudo ? extend_path() : 0;
}
