/* profkeep flamegraph. */
#include "cli/command.h"
#include "jit/flame/flame.h"

extern const struct command command_flamegraph;

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{"input", required_argument, NULL, 'i'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	const char *recording = "perf.data";
	struct error error;

	for (int option; (option = getopt_long(argc, argv, ":i:h", options, NULL)) != -1;) {
		if (option != 'i')
			return command_other_option(&command_flamegraph, option, argv);
		recording = optarg;
	}
	if (argc - optind != 1)
		return command_misuse(&command_flamegraph, "expected one FILE, such as flame.svg");
	if (flame_check_output(recording, argv[optind], &error) < 0 ||
	    flame_draw(recording, argv[optind], &error) < 0)
		return command_fail(error.text);
	return 0;
}

static const char help[] =
	"Usage: profkeep flamegraph [-i RECORDING] FILE\n"
	"\n"
	"Draws a recording of `profkeep perf -g` as a flame graph, with JIT code marked. FILE is\n"
	"a web page if its name ends in .html, and otherwise SVG. It needs no other file, and in\n"
	"a browser you can zoom and search. `profkeep perf --flamegraph FILE` records and draws\n"
	"in one step.\n"
	"\n"
	"Options:\n"
	"  -i, --input FILE   the recording (default: perf.data)\n"
	"  -h, --help         show this text\n"
	"\n"
	"Examples:\n"
	"  profkeep flamegraph flame.svg\n"
	"  profkeep flamegraph -i vm.data vm.html\n";

const struct command command_flamegraph = {
	.name = "flamegraph",
	.summary = "draw a recording as a flame graph, with JIT code marked",
	.help = help,
	.run = run,
};
