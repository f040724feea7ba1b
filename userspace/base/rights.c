#include "base/rights.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

int user_find(const char *name, struct user *user, struct error *error)
{
	const char *sudo_uid = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
	const char *sudo_gid = getenv("SUDO_GID");
	const char *wanted = name ? name : sudo_uid;
	uint64_t id;

	*user = (struct user){.uid = geteuid(), .gid = getegid()};
	if (!wanted)
		return 0;

	bool is_number = text_to_u64(wanted, (uid_t)-2, &id) == 0;
	const struct passwd *account = is_number ? getpwuid(id) : getpwnam(wanted);

	if (!account && !is_number)
		return error_set(error, -ENOENT, "there is no user '%s'", wanted);
	user->uid = account ? account->pw_uid : id;
	user->is_other = user->uid != geteuid();
	if (user->is_other && geteuid() != 0)
		return error_set(error, -EPERM, "only root can run as user '%s'; use sudo", wanted);
	user->gid = account ? account->pw_gid : id;

	bool has_called_sudo =
		sudo_uid && text_to_u64(sudo_uid, (uid_t)-2, &id) == 0 && id == user->uid;

	if (has_called_sudo && sudo_gid && text_to_u64(sudo_gid, (gid_t)-2, &id) == 0)
		user->gid = id;
	if (account) {
		snprintf(user->name, sizeof(user->name), "%s", account->pw_name);
		snprintf(user->home, sizeof(user->home), "%s", account->pw_dir);
	}
	return 0;
}

int user_take_groups(const struct user *user)
{
	int r;

	if (user->groups)
		r = setgroups(user->group_count, user->groups);
	else if (*user->name)
		r = initgroups(user->name, user->gid);
	else
		r = setgroups(1, &user->gid);
	return r < 0 ? -errno : 0;
}

int user_become(const struct user *user)
{
	/* When root has called sudo, only the groups may have changed. */
	if (!user->is_other && !user->groups)
		return 0;

	int r = user_take_groups(user);

	if (r < 0)
		return r;
	if (setresgid(user->gid, user->gid, user->gid) < 0 ||
	    setresuid(user->uid, user->uid, user->uid) < 0)
		return -errno;
	return 0;
}
