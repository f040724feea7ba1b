#include "cover/workplace.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "wrapper/variables.h"

/* What the first word of `words` names, if it is one of the tool's options for a place; or NULL. */
static const char *named_by(const char *tool, char *const *words)
{
	static const char *const options[][2] = {
		{"make", "-C"},	      {"make", "--directory"},
		{"gmake", "-C"},      {"ninja", "-C"},
		{"meson", "-C"},      {"ctest", "--test-dir"},
		{"cmake", "--build"}, {"cargo", "--manifest-path"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *option = options[i][1];

		if (strcmp(tool, options[i][0]) != 0 || !text_starts_with(*words, option))
			continue;

		const char *rest = *words + strlen(option);

		if (!*rest)
			return words[1];
		if (option[1] != '-' || *rest == '=')
			return rest + (*rest == '=');
	}
	return NULL;
}

static char *find_work(char *const *command)
{
	for (char *const *word = command + 1; *word && strcmp(*word, "--") != 0; word++) {
		const char *named = named_by(path_base_name(*command), word);
		char *path = named ? realpath(named, NULL) : NULL;

		if (path && text_ends_with(path, "/Cargo.toml"))
			dirname(path);
		if (path)
			return path;
	}
	return realpath(".", NULL);
}

static bool is_project(const char *folder)
{
	static const char *const signs[] = {".git",	   "Makefile",	"makefile",
					    "GNUmakefile", "configure", "CMakeLists.txt",
					    "meson.build", "Cargo.toml"};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (file_exists_in(folder, signs[i]))
			return true;
	return false;
}

int workplace_init(struct workplace *place, char *const *command, struct error *error)
{
	const char *variable = getenv(PROJECT_VARIABLE);
	_cleanup_free_ char *of_env = variable ? realpath(variable, NULL) : NULL;
	_cleanup_free_ char *here = realpath(".", NULL);

	*place = (struct workplace){0};
	if (!here)
		return error_system(error, -errno, "cannot find the working directory");
	place->work = find_work(command);
	if (!place->work)
		return error_no_memory(error);
	if (of_env && path_is_within(here, of_env) && is_project(of_env))
		place->project = TAKE_PTR(of_env);
	else
		place->project = strdup(is_project(here) ? here : place->work);
	return place->project ? 0 : error_no_memory(error);
}

bool command_only_configures(char *const *command)
{
	const char *tool = path_base_name(*command), *first = command[1] ? command[1] : "";

	if (!strcmp(tool, "cmake"))
		return fnmatch("@(--build|--workflow|--install|-P|-E)", first, FNM_EXTMATCH) != 0;
	if (!strcmp(tool, "meson"))
		return !strcmp(first, "setup");
	return fnmatch("@([cC]onfigure|autogen.sh)", tool, FNM_EXTMATCH) == 0;
}

void workplace_deinit(struct workplace *place)
{
	free(place->work);
	free(place->project);
}
