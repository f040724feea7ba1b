/* `profkeep env`: prints the set-up of `profkeep cover` for a shell. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/instrumenting.h"
#include "cover/setup.h"
#include "wrapper/variables.h"

extern const struct command command_env;

/* A variable's name may be no name to a shell, as CC_x86_64-unknown-linux-gnu is not. */
static bool is_shell_name(const char *name, size_t length)
{
	return strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_") >=
	       length;
}

/* Prints "NAME=value". False when out of memory. */
static bool print_variable(const char *variable, bool is_plain)
{
	int length = strcspn(variable, "=");
	_cleanup_free_ char *quoted = text_shell_quote(variable + length + 1);

	if (is_plain)
		puts(variable);
	else if (quoted && is_shell_name(variable, length))
		printf("export %.*s=%s\n", length, variable, quoted);
	return quoted;
}

static int print_setup(unsigned flags, bool is_plain)
{
	_cleanup_(setup_deinit) struct setup setup = {0};
	_cleanup_free_ char *here = realpath(".", NULL);
	const char *profile = getenv(PROFILE_VARIABLE);
	struct error error;

	if (!here)
		return command_fail("cannot find the working directory");
	if (setup_init(&setup, flags, here, &error) < 0)
		return command_fail(error.text);
	setup_add_variable(&setup, PROJECT_VARIABLE, here);
	/* Otherwise a program that the build runs would leave default.profraw in the tree. */
	if (!profile || !strcmp(profile, PROFILE_NOWHERE))
		setup_add_variable(&setup, PROFILE_VARIABLE, PROFILE_NOWHERE);
	if (is_plain && memchr(setup.variables.data, '\n', setup.variables.size))
		return command_fail("--plain cannot print a path that has a line break");
	BUFFER_FOR_EACH_STRING(variable, &setup.variables)
		setup.variables.failed |= !print_variable(variable, is_plain);
	return setup.variables.failed ? command_fail("out of memory") : 0;
}

static int run(int argc, char **argv)
{
	enum {
		PLAIN = 256
	};
	static const struct option options[] = {INSTRUMENTING_LONG_OPTIONS,
						{"plain", no_argument, NULL, PLAIN},
						{"help", no_argument, NULL, 'h'},
						{0}};
	unsigned flags = 0;
	bool is_plain = false;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == PLAIN)
			is_plain = true;
		else if (!instrumenting_option(&flags, option))
			return command_other_option(&command_env, option, argv);
	}
	if (optind < argc)
		return command_misuse(&command_env, "unexpected argument '%s'", argv[optind]);
	return print_setup(flags, is_plain);
}

static const char help[] =
	"Usage: profkeep env [OPTION...]\n"
	"\n"
	"Prints shell commands that put the compiler wrappers of 'profkeep cover' in the\n"
	"way of later builds. Run it at the top of the project, for a build that takes\n"
	"several steps, and run the last step under 'profkeep cover'. Evaluating it again\n"
	"replaces the earlier set-up.\n"
	"\n"
	"Options:\n" INSTRUMENTING_HELP
	"  --plain              print NAME=value lines without quotes, as for GITHUB_ENV\n"
	"\n"
	"Examples:\n"
	"  eval \"$(profkeep env)\"\n"
	"  cmake -B build && cmake --build build\n"
	"  profkeep cover -- ctest --test-dir build\n";

const struct command command_env = {
	.name = "env",
	.summary = "print the set-up of 'cover', for a build in several steps",
	.help = help,
	.run = run,
};
