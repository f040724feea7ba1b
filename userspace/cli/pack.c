/* `profkeep pack`. */
#include "jit/pack.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"

#define EXIT_INCOMPLETE 1

extern const struct command command_pack;

/* Quotes a path so that no command takes it for an option. A string to free(), or NULL. */
static char *quote_path(const char *path, size_t length)
{
	_cleanup_free_ char *plain =
		text_format("%s%.*s", *path == '-' ? "./" : "", (int)length, path);

	return plain ? text_shell_quote(plain) : NULL;
}

static void say_how_to_read(const char *output)
{
	size_t suffix_length = pack_archive_suffix_length(output);
	const char *name = suffix_length ? path_base_name(output) : output;
	_cleanup_free_ char *directory = quote_path(name, strlen(name) - suffix_length);
	_cleanup_free_ char *archive = quote_path(output, strlen(output));

	if (!directory || !archive)
		return;
	if (suffix_length)
		log_message("packed; read it with `tar xf %s && cd %s && perf report`", archive,
			    directory);
	else
		log_message("packed; read it with `cd %s && perf report`", directory);
}

static int pack(const char *input, const char *given_output)
{
	_cleanup_free_ char *output =
		given_output ? strdup(given_output)
			     : text_format("%s.pack.tar.gz", path_base_name(input));
	struct error error;

	if (!output)
		return command_fail("out of memory");
	for (size_t length = strlen(output); length > 1 && output[length - 1] == '/'; length--)
		output[length - 1] = '\0';

	int missing_count = pack_create(input, output, &error);

	if (missing_count < 0)
		return command_fail(error.text);
	if (missing_count)
		log_message("the samples in what was not packed will have no names");
	say_how_to_read(output);
	return missing_count ? EXIT_INCOMPLETE : 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {{"input", required_argument, NULL, 'i'},
						{"output", required_argument, NULL, 'o'},
						{"help", no_argument, NULL, 'h'},
						{0}};
	const char *input = NULL, *output = NULL;

	for (int option; (option = getopt_long(argc, argv, ":i:o:h", options, NULL)) != -1;) {
		if (option == 'i')
			input = optarg;
		else if (option == 'o')
			output = optarg;
		else
			return command_other_option(&command_pack, option, argv);
	}
	if (!input && optind < argc)
		input = argv[optind++];
	if (optind < argc)
		return command_misuse(&command_pack,
				      "give one recording, and the pack's name with -o");
	if (output && (!*output || !strcmp(output, "-")))
		return command_misuse(&command_pack, "-o needs a name");
	return pack(input ? input : "perf.data", output);
}

static const char help[] =
	"Usage: profkeep pack [-o PATH] [FILE]\n"
	"\n"
	"Packs the recording FILE (default: perf.data) with all that its samples need: generated\n"
	"code, programs, libraries, their debug files, and the kernel's symbols. In the pack's\n"
	"directory, plain `perf report` reads it on any machine. FILE may come from\n"
	"`profkeep perf` or from `perf record`. Exits with 1 if the pack lacks a file that has\n"
	"changed or is gone, and with 125 if no pack was written.\n"
	"\n"
	"Options:\n"
	"  -i, --input FILE    another way to give the recording, as for perf\n"
	"  -o, --output PATH   a new archive if it ends in .tar.gz, .tar.zst, .tar.xz or .tar,\n"
	"                      and otherwise a new directory (default: FILE.pack.tar.gz, here)\n"
	"  -h, --help          show this text\n"
	"\n"
	"Examples:\n"
	"  profkeep pack && scp perf.data.pack.tar.gz laptop:\n"
	"  tar xf perf.data.pack.tar.gz && cd perf.data.pack && perf report\n"
	"  profkeep pack -o before vm.data\n";

const struct command command_pack = {
	.name = "pack",
	.summary = "pack a recording, so that perf reads it on another machine",
	.help = help,
	.run = run,
};
