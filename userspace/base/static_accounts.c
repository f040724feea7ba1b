/*
 * Account lookups for the statically linked command of `make dist`, which links this file's
 * __wrap_NAME in the place of libc's NAME.
 *
 * glibc looks accounts up through plug-ins, which /etc/nsswitch.conf names. A static program that
 * loads those of another glibc version can crash. So the system's own `getent` is asked instead,
 * which also knows the accounts of LDAP and the like. If it is missing or has no answer,
 * /etc/passwd and /etc/group are read.
 */
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/subprocess.h"
#include "base/text.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker sets these names. */
struct passwd *__wrap_getpwnam(const char *name);
struct passwd *__wrap_getpwuid(uid_t uid);
int __wrap_initgroups(const char *name, gid_t primary);
/* NOLINTEND(bugprone-reserved-identifier) */

/*
 * The supplementary groups of the account that was found last. They are looked up along with the
 * account, because initgroups() is called in the command's own process: a `getent` started there
 * would count as a part of the run.
 */
static struct {
	char name[LOGIN_NAME_MAX];
	gid_t ids[NGROUPS_MAX];
	size_t count;
} groups;

/* Returns what `getent DATABASE KEY` prints, to free(); or NULL if it has no answer. */
static char *ask_getent(const char *database, const char *key)
{
	/* PATH is not searched, since this may run as root with a user's PATH. */
	const char *getent =
		access("/usr/bin/getent", X_OK) == 0 ? "/usr/bin/getent" : "/bin/getent";
	_cleanup_(subprocess_deinit) struct subprocess tool = {0};
	struct error error;

	subprocess_add(&tool, "%s", getent);
	subprocess_add(&tool, "%s", database);
	subprocess_add(&tool, "%s", key);
	if (*key == '-' || subprocess_start(&tool, &error) < 0)
		return NULL;
	if (subprocess_wait(&tool, &error) < 0 || tool.wait_status != 0 || !tool.output.size)
		return NULL;
	return strdup((const char *)tool.output.data);
}

static void add_group(gid_t id)
{
	/* One place is kept for the primary group. */
	if (groups.count < NGROUPS_MAX - 1)
		groups.ids[groups.count++] = id;
}

static void read_group_file(const char *name)
{
	FILE *file = fopen("/etc/group", "re");

	if (!file)
		return;
	for (const struct group *group; (group = fgetgrent(file));)
		for (char **member = group->gr_mem; *member; member++)
			if (strcmp(*member, name) == 0)
				add_group(group->gr_gid);
	fclose(file);
}

static void find_groups(const char *name)
{
	_cleanup_free_ char *answer = ask_getent("initgroups", name);
	uint64_t id;

	snprintf(groups.name, sizeof(groups.name), "%s", name);
	groups.count = 0;
	if (!answer || !text_starts_with(answer, name)) {
		read_group_file(name);
		return;
	}

	/* The answer is the name, and then the ids. */
	char *rest = answer + strlen(name);

	for (const char *word; (word = strsep(&rest, " \n"));)
		if (*word && text_to_u64(word, (gid_t)-2, &id) == 0)
			add_group(id);
}

/* Returns the first account in `file` with `name`, or for NULL with `uid`. Closes the file. */
static struct passwd *read_account(FILE *file, const char *name, uid_t uid)
{
	struct passwd *account;

	if (!file)
		return NULL;
	while ((account = fgetpwent(file)))
		if (name ? strcmp(account->pw_name, name) == 0 : account->pw_uid == uid)
			break;
	fclose(file);
	return account;
}

/* getent takes whatever looks like a number for an id, so its answer is checked too. */
static struct passwd *find_account(const char *key, const char *name, uid_t uid)
{
	_cleanup_free_ char *answer = ask_getent("passwd", key);
	struct passwd *account = NULL;

	if (answer)
		account = read_account(fmemopen(answer, strlen(answer), "r"), name, uid);
	if (!account)
		account = read_account(fopen("/etc/passwd", "re"), name, uid);
	if (account)
		find_groups(account->pw_name);
	return account;
}

struct passwd *__wrap_getpwnam(const char *name)
{
	return find_account(name, name, 0);
}

struct passwd *__wrap_getpwuid(uid_t uid)
{
	char key[16];

	snprintf(key, sizeof(key), "%u", uid);
	return find_account(key, NULL, uid);
}

int __wrap_initgroups(const char *name, gid_t primary)
{
	if (strcmp(groups.name, name) != 0)
		find_groups(name);
	for (size_t i = 0; i < groups.count; i++)
		if (groups.ids[i] == primary)
			return setgroups(groups.count, groups.ids);
	groups.ids[groups.count] = primary;
	return setgroups(groups.count + 1, groups.ids);
}
