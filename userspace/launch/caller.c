#include "launch/caller.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/proc.h"
#include "launch/environment.h"

#define MAX_TEXT_BYTES (1 << 20)
/* The width of the names in /proc/PID/limits. */
#define LIMIT_NAME_BYTES 26
/* What sudo adds to the umask, unless sudoers says otherwise. */
#define SUDO_UMASK 022

/* Parses a number or "unlimited", and advances *text. */
static rlim_t parse_limit(char **text)
{
	*text += strspn(*text, " ");
	if (**text != 'u')
		return strtoull(*text, text, 10);
	*text += strcspn(*text, " ");
	return RLIM_INFINITY;
}

/* Not prlimit(), which needs CAP_SYS_RESOURCE for another user's process. */
static bool read_limits(int pid, struct rlimit limits[RLIM_NLIMITS])
{
	_cleanup_(buffer_deinit) struct buffer table = {0};

	if (proc_read(pid, "limits", MAX_TEXT_BYTES, &table) < 0)
		return false;

	char *rest = (char *)table.data;

	/* After the heading, there is a line for each resource, in the order of their numbers. */
	strsep(&rest, "\n");
	for (int i = 0; i < RLIM_NLIMITS; i++) {
		char *line = strsep(&rest, "\n");

		if (!line || strlen(line) < LIMIT_NAME_BYTES)
			return false;
		line += LIMIT_NAME_BYTES;
		limits[i].rlim_cur = parse_limit(&line);
		limits[i].rlim_max = parse_limit(&line);
	}
	return true;
}

static void take_limits(struct caller *caller, const struct sudo_process *sudo)
{
	struct rlimit parents[RLIM_NLIMITS], sudos[RLIM_NLIMITS];

	if (!read_limits(sudo->parent_pid, parents) || !read_limits(sudo->pid, sudos))
		return;
	/* A limit that differs from sudo's own was set on purpose, by a program in between. */
	for (int i = 0; i < RLIM_NLIMITS; i++)
		if (sudo->is_direct || caller->limits[i].rlim_cur == sudos[i].rlim_cur)
			caller->limits[i] = parents[i];
}

static void take_umask(struct caller *caller, const char *status)
{
	const char *field = proc_status_field(status, "Umask");
	mode_t parents = field ? strtoul(field, NULL, 8) : caller->umask;

	/* Any other difference was made on purpose: by a subshell, a script or sudoers. */
	if (caller->umask == (parents | SUDO_UMASK))
		caller->umask = parents;
}

static int take_groups(struct user *user, const char *status)
{
	const char *field = proc_status_field(status, "Groups");

	if (!field)
		return 0;

	const char *line_end = strchrnul(field, '\n');

	/* Each id takes at least two characters. */
	user->groups = calloc((line_end - field) / 2 + 1, sizeof(*user->groups));
	if (!user->groups)
		return -ENOMEM;
	for (char *end;; field = end) {
		gid_t group = strtoul(field, &end, 10);

		if (end == field || end > line_end)
			return 0;
		user->groups[user->group_count++] = group;
	}
}

static int take_from_parent(struct caller *caller, struct user *user,
			    const struct sudo_process *sudo)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};

	/* Another user's process, such as `su`, has groups and limits that are not this user's. */
	if (proc_read(sudo->parent_pid, "status", MAX_TEXT_BYTES, &status) < 0 ||
	    !proc_status_is_of_user((char *)status.data, user->uid))
		return 0;
	take_limits(caller, sudo);
	take_umask(caller, (char *)status.data);
	return take_groups(user, (char *)status.data);
}

int caller_find(struct caller *caller, struct user *user)
{
	struct sudo_process sudo;

	*caller = (struct caller){.umask = umask(0)};
	umask(caller->umask);
	if (!sudo_process_find(user->uid, &sudo))
		return 0;
	for (int i = 0; i < RLIM_NLIMITS; i++)
		if (getrlimit(i, &caller->limits[i]) < 0)
			return -errno;

	int r = environment_before_sudo(&sudo, &caller->variables);

	if (r < 0)
		return r == -ENOMEM ? r : 0;
	caller->is_known = true;
	user->gid = sudo.gid;
	return take_from_parent(caller, user, &sudo);
}

const char *caller_path(const struct caller *caller)
{
	if (!caller->is_known)
		return getenv("PATH");
	return proc_variable((char *)caller->variables.data, caller->variables.size, "PATH");
}

/* Without CAP_SYS_RESOURCE, a hard limit that sudo has lowered stays as it is. */
static void set_limit(int resource, struct rlimit wanted)
{
	struct rlimit present;

	if (setrlimit(resource, &wanted) == 0 || getrlimit(resource, &present) < 0)
		return;
	present.rlim_cur = MIN(wanted.rlim_cur, present.rlim_max);
	setrlimit(resource, &present);
}

static int name_user(const struct user *user)
{
	if (!user->is_other || !*user->name)
		return 0;
	if (setenv("HOME", user->home, 1) < 0 || setenv("USER", user->name, 1) < 0 ||
	    setenv("LOGNAME", user->name, 1) < 0)
		return -ENOMEM;
	return 0;
}

int caller_become(const struct caller *caller, const struct user *user)
{
	/* First, since only root can raise a hard limit. */
	for (int i = 0; caller->is_known && i < RLIM_NLIMITS; i++)
		set_limit(i, caller->limits[i]);

	int r = user_become(user);

	if (r < 0)
		return r;
	if (!caller->is_known)
		return name_user(user);
	umask(caller->umask);
	clearenv();
	return environment_add(&caller->variables);
}
