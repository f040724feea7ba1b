#include "harness/hooks.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/installation.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "harness/shim.h"
#include "runtime/counters/protocol.h"

#define HOOKS_FOLDER "lib/profkeep/harness"
#define MAKE_HOOK "gnu.make"

int hooks_find(char **folder, struct error *error)
{
	_cleanup_free_ char *prefix = installation_find_prefix(HOOKS_FOLDER);
	_cleanup_free_ char *path = prefix ? text_format("%s/" HOOKS_FOLDER, prefix) : NULL;

	if (!path)
		return error_set(error, -ENOENT,
				 "cannot find " HOOKS_FOLDER
				 " beside this command; run it from the "
				 "build tree, or after 'make install'");
	if (strpbrk(path, " \t\n:'$%#*?["))
		return error_set(error, -EINVAL,
				 "make or PATH cannot hold the path %s; install profkeep under one "
				 "without spaces, colons or wildcards",
				 path);
	*folder = TAKE_PTR(path);
	return 0;
}

static void add_text(struct buffer *out, const char *text)
{
	buffer_bytes(out, text, strlen(text));
}

/* Begins the entry of a variable. */
static void add_name(struct buffer *out, const char *name)
{
	add_text(out, name);
	add_text(out, "=");
}

/* Ends an entry with the list that the variable holds now, if any. */
static void add_present_list(struct buffer *out, const char *name, const char *separator)
{
	const char *list = getenv(name);

	if (list && *list) {
		add_text(out, separator);
		add_text(out, list);
	}
	buffer_zeros(out, 1);
}

static void add_makefile(struct buffer *out, const char *folder)
{
	const char *list = getenv("MAKEFILES");

	/* An outer run's hook does the same, and make must not read two. */
	if (list && strstr(list, HOOKS_FOLDER "/" MAKE_HOOK))
		return;
	add_name(out, "MAKEFILES");
	add_text(out, folder);
	add_text(out, "/" MAKE_HOOK);
	add_present_list(out, "MAKEFILES", " ");
}

/* Only a tool that is installed gets its shim, since builds look on PATH for what there is. */
static void add_shims(struct buffer *out, const char *folder)
{
	const char *path = getenv("PATH");

	if (!path)
		return;
	add_name(out, "PATH");
	for (const char *const *tool = shim_tools; *tool; tool++) {
		_cleanup_free_ char *program = subprocess_find_program(*tool);

		if (!program)
			continue;
		add_text(out, folder);
		add_text(out, "/");
		add_text(out, *tool);
		add_text(out, ":");
	}
	buffer_bytes(out, path, strlen(path) + 1);
}

void hooks_list_variables(const char *folder, struct buffer *out)
{
	/* These start empty, even if this run is itself part of a test. */
	static const char names[] = PROTOCOL_TEST_VARIABLE "=\0" PROTOCOL_CARGO_VARIABLE "=";

	buffer_bytes(out, names, sizeof(names));
	add_name(out, HOOKS_VARIABLE);
	buffer_bytes(out, folder, strlen(folder) + 1);
	add_name(out, "PYTHONPATH");
	add_text(out, folder);
	add_text(out, "/python");
	add_present_list(out, "PYTHONPATH", ":");
	add_makefile(out, folder);
	add_shims(out, folder);
}
