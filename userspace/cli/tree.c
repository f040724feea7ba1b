/* `profkeep tree`. */
#include <errno.h>
#include <getopt.h>

#include "base/outfile.h"
#include "cli/command.h"
#include "report/tree_view.h"

extern const struct command command_tree;

struct tree_request {
	bool all;
	bool json;
	const char *trace;
};

static int show(const struct tree_request *request, const struct run_dirs *dirs,
		struct error *error)
{
	_cleanup_(processes_deinit) struct processes processes = {0};
	_cleanup_(outline_deinit) struct outline outline = {0};
	struct tree_view view = {&processes, &outline, run_dirs_warn(dirs), request->all};
	bool as_text = !request->json && !request->trace;
	int r = processes_init(&processes, dirs->items, error);

	if (r == 0 && outline_init(&outline, &processes, as_text && !request->all) < 0)
		r = error_no_memory(error);
	if (r == 0 && request->trace)
		r = outfile_print(request->trace, tree_view_print_trace, &view, error);
	if (r == 0 && request->json)
		r = outfile_print("-", tree_view_print_json, &view, error);
	if (r == 0 && as_text)
		r = outfile_print("-", tree_view_print_text, &view, error);
	return r;
}

static int run(int argc, char **argv)
{
	enum {
		ALL = 256,
		JSON,
		TRACE
	};
	static const struct option options[] = {
		{"all", no_argument, NULL, ALL},
		{"json", no_argument, NULL, JSON},
		{"trace", required_argument, NULL, TRACE},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	struct tree_request request = {0};
	struct error error;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option < ALL)
			return command_other_option(&command_tree, option, argv);
		request.all |= option == ALL;
		request.json |= option == JSON;
		if (option == TRACE)
			request.trace = optarg;
	}
	if (argc - optind > 1)
		return command_misuse(&command_tree, "unexpected argument '%s'", argv[optind + 1]);

	char *name = optind < argc ? argv[optind] : "profkeep.out";

	if (run_dirs_init(&dirs, &name, 1, &error) < 0 || show(&request, &dirs, &error) < 0)
		return command_fail(error.text);
	return 0;
}

/* clang-format off */
static const char help[] =
	"Usage: profkeep tree [DIR] [OPTION...]\n"
"\n"
"Shows each process of the run in DIR (default profkeep.out): its lifetime, CPU\n"
"time, peak memory, end, command and label, the line at which a signal killed it,\n"
"and the functions with its highest counts. Repeats are folded into one row, such\n"
"as 500x, with their longest lifetime, total CPU time and highest peak.\n"
"\n"
"Options:\n"
"  --all         fold nothing and cut no command short\n"
"  --json        print every process as JSON, parents first\n"
"  --trace FILE  write a trace that Perfetto opens; - is standard output\n"
"\n"
"Examples:\n"
"  profkeep tree profkeep.out\n"
"  profkeep tree --json | jq '.processes[] | select(.end == \"oom\")'\n"
"  profkeep tree profkeep.out --trace trace.json\n";

const struct command command_tree = {
	.name = "tree",
	.summary = "show a run's processes, and how each ended",
	.help = help,
	.run = run,
};
/* clang-format on */
