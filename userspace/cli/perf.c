/*
 * `profkeep perf`. It passes every option that it does not know on to `perf record`, so it parses
 * its arguments by hand and not with getopt_long().
 */
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "jit/profile.h"

#define DEFAULT_LINGER_S 5
#define MAX_LINGER_S (7 * 86400)

extern const struct command command_perf;

/*
 * If `**word` is the option `name`, returns its value, or "" when the value is missing. Otherwise
 * returns NULL. When the value is the next word, `*word` is advanced to that word.
 */
static const char *take_value(char ***word, const char *name)
{
	if (!text_starts_with(**word, name))
		return NULL;

	const char *rest = **word + strlen(name);
	const char *next = (*word)[1];

	if (!*rest) {
		if (!next || !strcmp(next, "--"))
			return "";
		(*word)++;
		return next;
	}
	/* A short option's value follows directly (-oFILE). A long option needs "=". */
	if (name[1] != '-')
		return rest;
	return *rest == '=' ? rest + 1 : NULL;
}

/* These options of perf's write something other than one plain file, or record another target. */
static bool is_refused(const char *option)
{
	static const char *const prefixes[] = {"-z",
					       "--compression-level",
					       "--threads",
					       "--kcore",
					       "--switch-output",
					       "--timestamp-filename",
					       "--pid",
					       "-p",
					       "--tid",
					       "-t",
					       "--control"};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(option, prefixes[i]))
			return true;
	return false;
}

static int run(int argc, char **argv)
{
	struct profile_options options = {.output = "perf.data", .linger_s = DEFAULT_LINGER_S};
	_cleanup_free_ char **passed = calloc(argc, sizeof(*passed));
	char **word = argv + 1;
	const char *user_name = NULL;
	struct error error;
	size_t count = 0;

	if (!passed) {
		log_message("out of memory");
		return EXIT_OWN_FAILURE;
	}
	/*
	 * The command starts at "--", or at the first word that is not an option. After an option
	 * for perf, such a word could be that option's value, so only "--" counts.
	 */
	for (; *word && strcmp(*word, "--") != 0 && (count || **word == '-'); word++) {
		const char *output = take_value(&word, "-o");

		if (!output)
			output = take_value(&word, "--output");
		if (output) {
			if (!*output || !strcmp(output, "-"))
				return command_misuse(&command_perf, "-o needs a file's name");
			options.output = output;
			continue;
		}

		const char *linger = take_value(&word, "--linger");

		if (linger) {
			if (text_to_u64(linger, MAX_LINGER_S, &options.linger_s) < 0)
				return command_misuse(&command_perf,
						      "--linger needs a number of seconds");
			continue;
		}

		const char *user = take_value(&word, "--user");

		if (user) {
			user_name = user;
			continue;
		}
		if (!strcmp(*word, "-h") || !strcmp(*word, "--help"))
			return command_other_option(&command_perf, 'h', argv);
		if (is_refused(*word))
			return command_misuse(&command_perf, "perf's %s cannot be used here",
					      *word);
		passed[count++] = *word;
	}
	options.perf_options = passed;
	if (*word && !strcmp(*word, "--"))
		word++;
	options.command = word;
	if (!options.command[0])
		return command_misuse(&command_perf, "no command after --");
	/* As under `sudo perf record`, the command keeps root unless it is given a user. */
	options.user = (struct user){.uid = getuid(), .gid = getgid()};
	if (user_name && user_find(user_name, &options.user, &error) < 0)
		return command_misuse(&command_perf, "%s", error.text);
	return profile_run(&options);
}

static const char help[] =
	"Usage: profkeep perf [-o FILE] [PERF-RECORD-OPTION...] -- COMMAND...\n"
	"\n"
	"Runs `perf record` on COMMAND and all that it starts, then `perf inject`, and leaves a\n"
	"file for `perf report` and `perf annotate`. It names the code of JITs that use\n"
	"libprofkeep-jit or write their own jitdump and, when run as root, of those that talk\n"
	"only to gdb, such as LLVM's. The code itself is kept in the directory FILE.jit, which\n"
	"must stay where it is. Exits with COMMAND's status, or 125 for a failure of its own.\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE   the recording (default: perf.data)\n"
	"      --linger SECS   how long to go on for processes that outlive COMMAND (default: 5)\n"
	"      --user USER     who runs COMMAND (default: whoever runs profkeep)\n"
	"  -h, --help          show this text\n"
	"\n"
	"Any other option goes to `perf record`.\n"
	"\n"
	"Examples:\n"
	"  profkeep perf -- node --perf-prof app.js && perf report\n"
	"  profkeep perf -o vm.data -F 999 --call-graph dwarf -- ./my-vm\n"
	"  sudo profkeep perf -- lli --jit-kind=orc program.ll\n";

const struct command command_perf = {
	.name = "perf",
	.summary = "record with perf, so that JIT code has names, lines and stacks",
	.help = help,
	.run = run,
};
