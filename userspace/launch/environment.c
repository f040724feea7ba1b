#include "launch/environment.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "base/text.h"

/* `list` is a buffer of strings, each with its NUL. */
#define FOR_EACH_STRING(string, list)                                                              \
	for (char *(string) = (char *)(list)->data;                                                \
	     (list)->size && (string) < (char *)(list)->data + (list)->size;                       \
	     (string) += strlen(string) + 1)

struct evidence {
	const struct sudo_process *sudo;
	struct buffer original;	  /* the environment that sudo was given */
	struct buffer script;	  /* that with which a script in between started; or empty */
	struct buffer sudo_words; /* the command lines of sudo and of profkeep */
	struct buffer own_words;
};

static void evidence_deinit(struct evidence *evidence)
{
	buffer_deinit(&evidence->original);
	buffer_deinit(&evidence->script);
	buffer_deinit(&evidence->sudo_words);
	buffer_deinit(&evidence->own_words);
}

static int gather(struct evidence *evidence)
{
	const struct sudo_process *sudo = evidence->sudo;
	int r = proc_read(sudo->pid, "environ", ENVIRONMENT_MAX_BYTES, &evidence->original);

	if (r < 0)
		return r;
	r = proc_read(sudo->pid, "cmdline", ENVIRONMENT_MAX_BYTES, &evidence->sudo_words);
	if (r < 0)
		return r;
	r = proc_read(getpid(), "cmdline", ENVIRONMENT_MAX_BYTES, &evidence->own_words);
	if (r < 0 || sudo->first_pid == getpid())
		return r;
	return proc_read(sudo->first_pid, "environ", ENVIRONMENT_MAX_BYTES, &evidence->script);
}

static bool have_same_name(const char *entry, const char *other)
{
	return strncmp(entry, other, strcspn(entry, "=") + 1) == 0;
}

/* The entry of `list` for the same variable as `entry`, or NULL. */
static const char *find_in(const struct buffer *list, const char *entry)
{
	FOR_EACH_STRING(other, list)
		if (have_same_name(entry, other))
			return other;
	return NULL;
}

static const char *find_present(const char *entry)
{
	for (char **other = environ; *other; other++)
		if (have_same_name(entry, *other))
			return *other;
	return NULL;
}

static size_t count_in(const struct buffer *list, const char *word)
{
	size_t count = 0;

	FOR_EACH_STRING(other, list)
		count += strcmp(word, other) == 0;
	return count;
}

static bool is_set_by_sudo(const char *entry)
{
	static const char *const prefixes[] = {
		"HOME=",	 "LOGNAME=",  "MAIL=",	    "PATH=",	 "SHELL=",
		"TERM=",	 "USER=",     "USERNAME=",  "SUDO_GID=", "SUDO_HOME=",
		"SUDO_COMMAND=", "SUDO_TTY=", "SUDO_USER=", "SUDO_UID="};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(entry, prefixes[i]))
			return true;
	return false;
}

/* Whether an entry of the present environment was asked for, and is not sudo's own doing. */
static bool is_on_purpose(const struct evidence *evidence, const char *entry)
{
	/* sudo's command line ends with profkeep's, whose words set nothing. */
	if (count_in(&evidence->sudo_words, entry) > count_in(&evidence->own_words, entry))
		return true;
	if (evidence->sudo->is_direct)
		return false;
	if (!is_set_by_sudo(entry))
		return true;
	return evidence->script.size && !count_in(&evidence->script, entry);
}

static void add_string(struct buffer *out, const char *string)
{
	buffer_bytes(out, string, strlen(string) + 1);
}

/* After a script's PATH=/more:$PATH, the part that came from sudo stands for the user's PATH. */
static void add_changed_path(const struct evidence *evidence, const char *entry, struct buffer *out)
{
	const struct buffer *script = &evidence->script, *original = &evidence->original;
	const char *sudos = proc_variable((char *)script->data, script->size, "PATH");
	const char *users = proc_variable((char *)original->data, original->size, "PATH");
	const char *part = sudos && *sudos ? strstr(entry, sudos) : NULL;

	if (!part || !users || is_on_purpose(evidence, find_in(script, entry))) {
		add_string(out, entry);
		return;
	}
	buffer_bytes(out, entry, part - entry);
	buffer_bytes(out, users, strlen(users));
	add_string(out, part + strlen(sudos));
}

int environment_before_sudo(const struct sudo_process *sudo, struct buffer *out)
{
	_cleanup_(evidence_deinit) struct evidence evidence = {.sudo = sudo};
	int r = gather(&evidence);

	if (r < 0)
		return r;
	FOR_EACH_STRING(entry, &evidence.original) {
		const char *present = find_present(entry);
		bool was_replaced = present && is_on_purpose(&evidence, present);
		bool was_unset = !present && find_in(&evidence.script, entry);

		if (!was_replaced && !was_unset)
			add_string(out, entry);
	}
	for (char **entry = environ; *entry; entry++) {
		if (!is_on_purpose(&evidence, *entry))
			continue;
		if (evidence.script.size && text_starts_with(*entry, "PATH="))
			add_changed_path(&evidence, *entry, out);
		else
			add_string(out, *entry);
	}
	return out->failed ? -ENOMEM : 0;
}

int environment_add(const struct buffer *variables)
{
	FOR_EACH_STRING(entry, variables)
		if (strchr(entry, '=') && putenv(entry) != 0)
			return -ENOMEM;
	return 0;
}
