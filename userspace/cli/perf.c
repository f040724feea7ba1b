/*
 * `profkeep perf`. It passes every option that it does not know on to `perf record`, so it parses
 * its arguments by hand and not with getopt_long().
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/command.h"
#include "jit/flame_run.h"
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
					       "--tid",
					       "-t",
					       "--control"};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(option, prefixes[i]))
			return true;
	return false;
}

/* The options that are profkeep's own and take a value, as they were typed. */
struct given_values {
	const char *output;
	const char *flamegraph;
	const char *linger;
	const char *user;
	const char *pids;
	const char *cgroup;
};

/* Whether `**word` is such an option. If so, notes its value, and leaves `*word` at its last word.
 */
static bool take_own_option(char ***word, struct given_values *given)
{
	const struct {
		const char *name;
		const char **value;
	} options[] = {
		{"-o", &given->output},
		{"--output", &given->output},
		{"--flamegraph", &given->flamegraph},
		{"--linger", &given->linger},
		{"--user", &given->user},
		{"-p", &given->pids},
		{"--pid", &given->pids},
		{"--cgroup", &given->cgroup},
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *value = take_value(word, options[i].name);

		if (value) {
			*options[i].value = value;
			return true;
		}
	}
	return false;
}

static int read_values(const struct given_values *given, struct profile_options *options,
		       struct error *error)
{
	if (!*given->output || !strcmp(given->output, "-"))
		return error_set(error, -EINVAL, "-o needs a file's name");
	options->output = given->output;
	if (given->linger && text_to_u64(given->linger, MAX_LINGER_S, &options->linger_s) < 0)
		return error_set(error, -EINVAL, "--linger needs a number of seconds");
	if (given->cgroup && (!*given->cgroup || target_is_set(&options->target)))
		return error_set(error, -EINVAL, "--cgroup needs a path, and does not go with -p");
	/* As under `sudo perf record`, the command keeps root unless it is given a user. */
	options->user = (struct user){.uid = getuid(), .gid = getgid()};
	return given->user ? user_find(given->user, &options->user, error) : 0;
}

/* The first word that no option of perf's can have for its value, or NULL. perf would run it. */
static const char *find_stray_word(char *const *words)
{
	bool may_be_value = false;

	for (; *words; words++) {
		const char *word = *words;

		if (word[0] != '-' && !may_be_value)
			return word;
		if (text_starts_with(word, "--"))
			may_be_value = !strchr(word, '=');
		else /* Short options can be joined. The first with a value takes the rest of the
			word. */
			may_be_value =
				word[0] == '-' && strcspn(word, "cCDeFGjkmru") + 1 == strlen(word);
	}
	return NULL;
}

/*
 * perf lets short options be joined, as in -gp. If the last is one that profkeep has to see,
 * returns the length of what comes before it. Otherwise returns 0.
 */
static int joined_flags_length(const char *word)
{
	int count = word[0] == '-' ? (int)strspn(word + 1, "abBdginNPqRsTvW") : 0;

	return count && word[count + 1] && strchr("optz", word[count + 1]) ? count + 1 : 0;
}

/* `passed` has room for perf's options, and `copies` for a string to free() for each word. */
static int parse_and_run(char **argv, char **passed, char **copies, struct profile_options *options)
{
	struct given_values given = {.output = "perf.data"};
	char **word = argv + 1;
	struct error error;
	size_t count = 0;

	/*
	 * The command starts at "--", or at the first word that is not an option. After an option
	 * for perf, such a word could be that option's value, so only "--" counts.
	 */
	for (; *word && strcmp(*word, "--") != 0 && (count || **word == '-'); word++) {
		int length = joined_flags_length(*word);

		if (length) {
			/* Two strings in one allocation: "-g" and "-p". */
			*copies = text_format("%.*s%c-%s", length, *word, '\0', *word + length);
			if (!*copies)
				return command_fail("out of memory");
			passed[count++] = *copies;
			*word = *copies++ + length + 1;
		}
		if (take_own_option(&word, &given)) {
			const char *pids = TAKE_PTR(given.pids); /* -p can be repeated */

			if (pids && target_add_pids(&options->target, pids, &error) < 0)
				return command_fail(error.text);
			continue;
		}
		if (!strcmp(*word, "--keep-env")) {
			options->keeps_environment = true;
			continue;
		}
		if (!strcmp(*word, "-h") || !strcmp(*word, "--help"))
			return command_other_option(&command_perf, 'h', argv);
		if (is_refused(*word))
			return command_misuse(&command_perf, "perf's %s cannot be used here",
					      *word);
		passed[count++] = *word;
	}
	options->perf_options = passed;
	if (*word && !strcmp(*word, "--"))
		word++;
	options->command = word;
	if (read_values(&given, options, &error) < 0)
		return command_misuse(&command_perf, "%s", error.text);
	if (given.cgroup && target_set_cgroup(&options->target, given.cgroup, &error) < 0)
		return command_fail(error.text);
	if (!*word && !target_is_set(&options->target))
		return command_misuse(&command_perf, "no command after --, and no -p or --cgroup");
	if (!*word && find_stray_word(passed))
		return command_misuse(&command_perf, "put -- before the command %s",
				      find_stray_word(passed));
	return given.flamegraph ? flame_run(options, given.flamegraph) : profile_run(options);
}

static int run(int argc, char **argv)
{
	struct profile_options options = {.linger_s = DEFAULT_LINGER_S};
	_cleanup_free_ char **passed = calloc(argc, sizeof(*passed));
	_cleanup_free_ char **copies = calloc(argc, sizeof(*copies));

	if (!passed || !copies)
		return command_fail("out of memory");

	int status = parse_and_run(argv, passed, copies, &options);

	for (int i = 0; i < argc; i++)
		free(copies[i]);
	target_deinit(&options.target);
	return status;
}

static const char help[] =
	"Usage: profkeep perf [-o FILE] [PERF-RECORD-OPTION...] -- COMMAND...\n"
	"       profkeep perf [OPTION...] -p PID[,PID...] [-- COMMAND...]\n"
	"       profkeep perf [OPTION...] --cgroup PATH [-- COMMAND...]\n"
	"\n"
	"Runs `perf record` on COMMAND and all that it starts, and leaves a file for `perf "
	"report`\n"
	"in which JIT code has names, lines and stacks. They come from perf maps and jitdumps,\n"
	"which profkeep switches on in the runtimes that it knows, and, when run as root, from\n"
	"what JITs such as LLVM's tell gdb. The sampled code is kept in the directory FILE.jit,\n"
	"which must stay where it is; `profkeep pack` makes a recording that can be moved. Exits\n"
	"with COMMAND's status, or 125 for a failure of its own.\n"
	"\n"
	"With -p or --cgroup it records what is running already: until Ctrl-C, until all of that\n"
	"has ended, or for as long as COMMAND lasts. COMMAND itself is then not recorded.\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE   the recording (default: perf.data)\n"
	"  -p, --pid PID       record this process and all below it; may be repeated, or a list\n"
	"      --cgroup PATH   record whatever is in this cgroup, or below it (needs root)\n"
	"      --linger SECS   how long to go on for processes that outlive COMMAND (default: 5)\n"
	"      --user USER     who runs COMMAND (default: whoever runs profkeep)\n"
	"      --flamegraph FILE  record stacks, and also draw them in FILE (.svg or .html)\n"
	"      --keep-env      do not switch on the names of node, Java, Python, .NET, Julia,\n"
	"                      Erlang, Mono and libprofkeep-jit through COMMAND's environment\n"
	"  -h, --help          show this text\n"
	"\n"
	"Any other option goes to `perf record`.\n"
	"\n"
	"Examples:\n"
	"  profkeep perf -- node app.js && perf report\n"
	"  profkeep perf --flamegraph flame.svg -- java -jar app.jar\n"
	"  profkeep perf -o vm.data -F 999 --call-graph dwarf -- ./my-vm\n"
	"  sudo profkeep perf -- lli --jit-kind=orc program.ll\n"
	"  sudo profkeep perf -g -p 1234 -- sleep 10\n";

const struct command command_perf = {
	.name = "perf",
	.summary = "record with perf, so that JIT code has names, lines and stacks",
	.help = help,
	.run = run,
};
