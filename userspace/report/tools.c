#include "report/tools.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/subprocess.h"
#include "base/text.h"

/* The releases of LLVM that read each raw version. */
static const struct releases {
	unsigned raw_version, oldest, newest;
} RELEASES[] = {{8, 14, 17}, {9, 18, 18}, {10, 19, 22}};

static void tool_destroy(struct tool *tool)
{
	free(tool->reader);
	free(tool->profdata);
	free(tool);
}

DEFINE_CLEANUP(struct tool *, tool_destroy)

void tools_deinit(struct tools *tools)
{
	while (tools->found) {
		struct tool *tool = tools->found;

		tools->found = tool->next;
		tool_destroy(tool);
	}
}

/* From "Debian LLVM version 19.1.7", or "gcov (Debian 12.2.0-14) 12.2.0". 0 when it does not say.
 */
static unsigned ask_major(const char *program, bool is_gcc)
{
	_cleanup_(subprocess_deinit) struct subprocess job = {0};
	const char *mark = is_gcc ? ") " : "LLVM version ";
	struct error ignored;

	subprocess_add(&job, "%s", program);
	subprocess_add(&job, "--version");
	if (subprocess_run(&job, NULL, &ignored) < 0)
		return 0;

	const char *found = strstr((char *)job.output.data, mark);

	return found ? strtoul(found + strlen(mark), NULL, 10) : 0;
}

/* Takes the programs of this prefix and suffix, if they are there and of a release in the range. */
static bool try_name(struct tool *tool, const char *prefix, const char *suffix, unsigned oldest,
		     unsigned newest)
{
	bool is_gcc = tool->compiler.is_gcc;
	_cleanup_free_ char *name =
		text_format("%s%s%s", prefix, is_gcc ? "gcov" : "llvm-cov", suffix);
	_cleanup_free_ char *reader = name ? subprocess_find_program(name) : NULL;
	_cleanup_free_ char *profdata = NULL;

	if (!reader)
		return false;
	if (!is_gcc) {
		int folder = strrchr(reader, '/') + 1 - reader;
		_cleanup_free_ char *beside =
			text_format("%.*sllvm-profdata%s", folder, reader, suffix);

		profdata = beside ? subprocess_find_program(beside) : NULL;
		if (!profdata)
			return false;
	}

	unsigned major = ask_major(reader, is_gcc);

	if (major < oldest || major > newest)
		return false;
	tool->reader = TAKE_PTR(reader);
	tool->profdata = TAKE_PTR(profdata);
	return true;
}

static bool try_releases(struct tool *tool, unsigned oldest, unsigned newest)
{
	for (unsigned major = oldest; major <= newest; major++) {
		char suffix[16];

		snprintf(suffix, sizeof(suffix), "-%u", major);
		if (try_name(tool, "", suffix, major, major))
			return true;
	}
	return try_name(tool, "", "", oldest, newest);
}

static bool try_rustup(struct tool *tool, const struct releases *releases)
{
	const char *home = getenv("RUSTUP_HOME");
	_cleanup_free_ char *pattern =
		text_format("%s%s/toolchains/*/lib/rustlib/*/bin/", home ?: getenv("HOME") ?: "",
			    home ? "" : "/.rustup");
	glob_t folders = {0};
	bool found = false;

	if (pattern && glob(pattern, 0, NULL, &folders) == 0)
		/* Backwards, for "stable" before "nightly", and that before numbered releases. */
		for (size_t i = folders.gl_pathc; i-- && !found;)
			found = try_name(tool, folders.gl_pathv[i], "", releases->oldest,
					 releases->newest);
	globfree(&folders);
	return found;
}

/* The oldest release that will do comes first, as every later clang reads its .profdata files. */
static int find_llvm(struct tool *tool, struct error *error)
{
	const struct compiler *compiler = &tool->compiler;
	const struct releases *releases = RELEASES;

	while (releases->raw_version != compiler->raw_version)
		if (++releases == RELEASES + ARRAY_SIZE(RELEASES))
			return error_set(error, -ENOTSUP, "raw profile version %u is unknown",
					 compiler->raw_version);

	bool known = compiler->major >= releases->oldest && compiler->major <= releases->newest;

	if ((compiler->is_rustc && try_rustup(tool, releases)) ||
	    (known && try_releases(tool, compiler->major, compiler->major)) ||
	    try_releases(tool, releases->oldest, releases->newest) || try_rustup(tool, releases))
		return 0;
	return error_set(
		error, -ENOENT,
		"found no llvm-profdata and llvm-cov for raw profile version %u (LLVM %u to "
		"%u); %sinstall the package llvm-%u",
		releases->raw_version, releases->oldest, releases->newest,
		compiler->is_rustc ? "run 'rustup component add llvm-tools', or " : "",
		known ? compiler->major : releases->oldest);
}

static int find_gcov(struct tool *tool, struct error *error)
{
	unsigned major = tool->compiler.major;

	if (major && major < 1000 && try_releases(tool, major, major))
		return 0;
	return error_set(error, -ENOENT, "found no gcov of GCC %u; install the package gcc-%u",
			 major, major);
}

/* The user's own choice is taken on trust. */
static int take_from_environment(const char *variable, char **path, struct error *error)
{
	const char *name = getenv(variable);

	if (!name || !*name)
		return 0;
	free(*path);
	*path = subprocess_find_program(name);
	return *path ? 0
		     : error_set(error, -ENOENT, "%s names %s, which is no program", variable,
				 name);
}

static int find(struct tool *tool, struct error *error)
{
	bool is_gcc = tool->compiler.is_gcc;
	int searched = is_gcc ? find_gcov(tool, error) : find_llvm(tool, error);
	int r = take_from_environment(is_gcc ? "GCOV" : "LLVM_COV", &tool->reader, error);

	if (r == 0 && !is_gcc)
		r = take_from_environment("LLVM_PROFDATA", &tool->profdata, error);
	if (r == 0 && !(tool->reader && (is_gcc || tool->profdata)))
		return searched;
	return r;
}

int tools_find(struct tools *tools, struct compiler compiler, const struct tool **out,
	       struct error *error)
{
	for (*out = tools->found; *out; *out = (*out)->next) {
		const struct compiler *other = &(*out)->compiler;

		if (other->is_gcc == compiler.is_gcc && other->is_rustc == compiler.is_rustc &&
		    other->major == compiler.major && other->raw_version == compiler.raw_version)
			return 0;
	}

	_cleanup_(tool_destroy_p) struct tool *tool = calloc(1, sizeof(*tool));

	if (!tool)
		return error_no_memory(error);
	tool->compiler = compiler;

	int r = find(tool, error);

	if (r < 0)
		return r;
	tool->next = tools->found;
	*out = tools->found = TAKE_PTR(tool);
	return 0;
}
