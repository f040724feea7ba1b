#include "cli/options_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "report/project_root.h"

#define MAX_FILE_BYTES (1 << 20)
#define NO_BREAK_SPACE "\xc2\xa0" /* which comes with text that is copied from a web page */

/*
 * The file names other files to overwrite. So root trusts only its own, and that of the user who
 * ran sudo. Anyone else also trusts the owner of the folder that they chose to work in.
 */
static bool is_trusted(uid_t owner)
{
	const char *caller = getenv("SUDO_UID");
	struct stat here;
	uint64_t uid;

	if (owner == 0 || owner == geteuid())
		return true;
	if (geteuid() == 0)
		return caller && text_to_u64(caller, UINT32_MAX, &uid) == 0 && uid == owner;
	return stat(".", &here) == 0 && here.st_uid == owner;
}

/* Sets *path if `folder` has the file. */
static int look_in(const char *folder, char **path, struct error *error)
{
	_cleanup_free_ char *name = text_format("%s/" OPTIONS_FILE_NAME, folder);
	struct stat link, target;

	if (!name)
		return error_no_memory(error);
	if (lstat(name, &link) < 0)
		return 0;
	if (stat(name, &target) < 0)
		return error_system(error, -errno, "cannot read %s", name);
	/* Skipping the file would drop its thresholds, and let a build pass that should fail. */
	if (!is_trusted(link.st_uid) || !is_trusted(target.st_uid))
		return error_set(error, -EPERM,
				 "%s belongs to another user; use it with --config, or ignore it "
				 "with --no-config",
				 name);
	*path = TAKE_PTR(name);
	return 0;
}

int options_file_find(const char *root, char **path, struct error *error)
{
	_cleanup_free_ char *folder = getcwd(NULL, 0);

	*path = NULL;

	int r = root ? look_in(root, path, error) : 0;

	/* `folder` is empty for the root of the file system. */
	while (r == 0 && !*path && folder) {
		char *slash = strrchr(folder, '/');

		r = look_in(folder, path, error);
		if (!slash || project_root_is_work_tree(folder))
			break;
		*slash = 0;
	}
	return r;
}

static char *skip_blanks(char *text)
{
	for (;;) {
		text += strspn(text, " \t");
		if (!text_starts_with(text, NO_BREAK_SPACE))
			return text;
		text += strlen(NO_BREAK_SPACE);
	}
}

/* Ends `text` before its comment, and before the blanks at its end. */
static void trim_end(char *text)
{
	char *end = text;

	for (char *at = skip_blanks(text); *at; at = skip_blanks(end)) {
		if (*at == '#' && (at == text || at > end))
			break;
		end = at + 1;
	}
	*end = 0;
}

/* Cuts the value out of what follows an equals sign. */
static int take_value(char *text, const char **value, struct error *error)
{
	if (text[0] == '[' && strchr("\"'", *skip_blanks(text + 1)))
		return error_set(error, -EINVAL, "for several values, repeat the line");
	if (*text != '"' && *text != '\'') {
		trim_end(text);
		*value = text;
		return 0;
	}

	char *end = strchr(text + 1, *text);

	if (!end)
		return error_set(error, -EINVAL, "the quote is not closed");
	*end++ = 0;
	trim_end(end);
	if (*end)
		return error_set(
			error, -EINVAL,
			"there is text after the quotes; for several values, repeat the line");
	*value = text + 1;
	return 0;
}

static int parse_line(char *line, options_visitor *visit, void *context, struct error *error)
{
	char *name = skip_blanks(line);
	char *name_end = name + strcspn(name, " \t=#" NO_BREAK_SPACE),
	     *rest = skip_blanks(name_end);
	const char *value = NULL;

	if (!*name || *name == '#')
		return 0;
	if (*rest == '=') {
		int r = take_value(skip_blanks(rest + 1), &value, error);

		if (r < 0)
			return r;
	} else if (*rest && *rest != '#') {
		return error_set(error, -EINVAL, "expected NAME = VALUE, not '%s'", name);
	}
	*name_end = 0;
	return visit(context, text_starts_with(name, "--") ? name + 2 : name, value, error);
}

/* `text` has `size` bytes and then a NUL, and is cut up in the process. */
static int parse(const char *path, char *text, size_t size, options_visitor *visit, void *context,
		 struct error *error)
{
	if (strlen(text) != size)
		return error_set(error, -EINVAL,
				 "%s has NUL bytes, as UTF-16 has; save it as UTF-8", path);
	if (text_starts_with(text, TEXT_BYTE_ORDER_MARK))
		text += strlen(TEXT_BYTE_ORDER_MARK);
	for (unsigned number = 1; *text; number++) {
		char *line = text, *end = line + strcspn(line, "\r\n");

		text = end + (text_starts_with(end, "\r\n") ? 2 : *end != 0);
		*end = 0;

		int r = parse_line(line, visit, context, error);

		if (r < 0)
			return error_set(error, r, "%s:%u: %s", path, number, error->text);
	}
	return 0;
}

int options_file_read(const char *path, options_visitor *visit, void *context, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	int r = file_read(AT_FDCWD, path, MAX_FILE_BYTES, &text);

	if (r < 0)
		return error_system(error, r, "cannot read the options in %s", path);
	return parse(path, (char *)text.data, text.size, visit, context, error);
}

/* Whether the first component of `path` is "." or "..". */
static bool starts_with_dots(const char *path)
{
	size_t dots = strspn(path, ".");

	return (dots == 1 || dots == 2) && (!path[dots] || path[dots] == '/');
}

/* A glob that matches only `path`. NULL when out of memory. */
static char *escape_glob(const char *path)
{
	char *glob = calloc(strlen(path) + 1, 2), *out = glob;

	for (; glob && *path; *out++ = *path++)
		if (strchr("*?[\\", *path))
			*out++ = '\\';
	return glob;
}

char *options_file_translate(const char *folder, enum report_value kind, const char *value)
{
	const char *equals = strchr(value, '=');

	if (kind == REPORT_PATTERNS && starts_with_dots(value)) {
		_cleanup_free_ char *glob = escape_glob(folder);

		return glob ? path_join(glob, value) : NULL;
	}
	if (kind == REPORT_MAPS && equals && equals[1]) {
		_cleanup_free_ char *to = path_join(folder, equals + 1);

		return to ? text_format("%.*s=%s", (int)(equals - value), value, to) : NULL;
	}
	if (*value && (kind == REPORT_PATH || kind == REPORT_PATHS ||
		       (kind == REPORT_OUTPUT && strcmp(value, "-") != 0)))
		return path_join(folder, value);
	return strdup(value);
}
