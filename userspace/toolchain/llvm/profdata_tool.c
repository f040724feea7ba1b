#include "toolchain/llvm/profdata_tool.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "toolchain/llvm/records.h"

/* A range of LLVM's major versions. */
struct releases {
	unsigned oldest;
	unsigned newest;
};

/* The releases that read each raw version. */
static const struct releases READERS[LLVM_NEWEST_VERSION + 1] = {
	[8] = {14, 17},
	[9] = {18, 18},
	[10] = {19, 22},
	[11] = {23, 24},
};

/* From a line such as "Debian LLVM version 19.1.7". 0 when the program does not say. */
static unsigned ask_major(const char *program)
{
	static const char mark[] = "LLVM version ";
	_cleanup_(subprocess_deinit) struct subprocess job = {0};
	struct error ignored;

	/* Before LLVM 17, only the subcommands know --version. */
	subprocess_add(&job, "%s", program);
	subprocess_add(&job, "merge");
	subprocess_add(&job, "--version");
	if (subprocess_run(&job, NULL, &ignored) < 0)
		return 0;

	const char *found = strstr((char *)job.output.data, mark);

	return found ? strtoul(found + strlen(mark), NULL, 10) : 0;
}

/* The program's path, if it exists and is of one of these releases; otherwise NULL. */
static char *try_program(const char *name, struct releases releases)
{
	_cleanup_free_ char *path = subprocess_find_program(name);
	unsigned major = path ? ask_major(path) : 0;

	return major >= releases.oldest && major <= releases.newest ? TAKE_PTR(path) : NULL;
}

/* The oldest release comes first, since every later clang reads the .profdata files it writes. */
static char *search_path(struct releases releases)
{
	for (unsigned major = releases.oldest; major <= releases.newest; major++) {
		char name[32];

		snprintf(name, sizeof(name), "llvm-profdata-%u", major);

		char *path = try_program(name, (struct releases){major, major});

		if (path)
			return path;
	}
	return try_program("llvm-profdata", releases);
}

static char *search_rustup(struct releases releases)
{
	static const char tools[] = "toolchains/*/lib/rustlib/*/bin/llvm-profdata";
	const char *rustup_home = getenv("RUSTUP_HOME"), *home = getenv("HOME");
	_cleanup_free_ char *pattern = NULL;
	glob_t programs = {0};
	char *path = NULL;

	if (rustup_home)
		pattern = text_format("%s/%s", rustup_home, tools);
	else if (home)
		pattern = text_format("%s/.rustup/%s", home, tools);
	if (pattern && glob(pattern, 0, NULL, &programs) == 0) {
		/* Backwards, for "stable" before "nightly", and both before numbered releases. */
		for (size_t i = programs.gl_pathc; i-- && !path;)
			path = try_program(programs.gl_pathv[i], releases);
	}
	globfree(&programs);
	return path;
}

int llvm_profdata_tool_find(struct llvm_producer producer, char **path, struct error *error)
{
	const char *chosen = getenv("LLVM_PROFDATA");
	struct releases readers = READERS[producer.raw_version];
	unsigned major = producer.clang_major;
	bool is_major_known = major >= readers.oldest && major <= readers.newest;

	/* The user's own choice is taken on trust. */
	if (chosen && *chosen) {
		*path = subprocess_find_program(chosen);
		if (!*path)
			return error_set(error, -ENOENT,
					 "LLVM_PROFDATA names %s, which is no program", chosen);
		return 0;
	}
	*path = NULL;
	if (producer.is_rustc)
		*path = search_rustup(readers);
	if (!*path && is_major_known)
		*path = search_path((struct releases){major, major});
	if (!*path)
		*path = search_path(readers);
	if (!*path && !producer.is_rustc)
		*path = search_rustup(readers);
	if (*path)
		return 0;
	return error_set(error, -ENOENT,
			 "found no llvm-profdata for raw profile version %u (LLVM %u to %u); "
			 "%sinstall the package llvm-%u",
			 producer.raw_version, readers.oldest, readers.newest,
			 producer.is_rustc ? "run 'rustup component add llvm-tools', or " : "",
			 is_major_known ? major : readers.oldest);
}
