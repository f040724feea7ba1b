/* `profkeep merge`. */
#include <fcntl.h>
#include <getopt.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "merge/merge.h"

#define MAX_LIST_BYTES (1 << 30)

extern const struct command command_merge;

enum {
	OPTION_FROM = 256,
	OPTION_BINARIES,
	OPTION_STRICT,
};

struct merge_request {
	struct merge_options options;
	const char *list_path; /* from --from */
	struct buffer list;    /* that file, in which some of `options.shards` lie */
	bool is_quiet;
};

static void request_deinit(struct merge_request *request)
{
	free(request->options.shards.items);
	free(request->options.binary_folders.items);
	buffer_deinit(&request->list);
}

/* Returns -1 to go on, or else the exit status. */
static int take_option(struct merge_request *request, int option, char **argv)
{
	switch (option) {
	case 'o':
		request->options.output = optarg;
		return -1;
	case 'q':
		request->is_quiet = true;
		return -1;
	case OPTION_STRICT:
		request->options.strict = true;
		return -1;
	case OPTION_FROM:
		if (request->list_path)
			return command_misuse(&command_merge, "--from can be given only once");
		request->list_path = optarg;
		return -1;
	case OPTION_BINARIES:
		if (word_list_add(&request->options.binary_folders, optarg) < 0)
			return command_fail("out of memory");
		return -1;
	default:
		return command_other_option(&command_merge, option, argv);
	}
}

/* Names end in a line break, or in NUL if the list has any, as that of `find -print0` has. */
static int read_list(struct merge_request *request)
{
	const char *path = request->list_path;
	_cleanup_close_ int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(0);
	int r = fd < 0 ? -errno : file_read_rest(fd, MAX_LIST_BYTES, &request->list);

	if (r < 0 || !request->list.data)
		return r;

	char *name = (char *)request->list.data, *end = name + request->list.size;
	const char *separators = strlen(name) < request->list.size ? "" : "\r\n";

	if (text_starts_with(name, TEXT_BYTE_ORDER_MARK))
		name += strlen(TEXT_BYTE_ORDER_MARK);
	for (; name < end; name += strlen(name) + 1) {
		name[strcspn(name, separators)] = 0;
		if (*name && word_list_add(&request->options.shards, name) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int merge(struct merge_request *request, char *const *names, size_t count)
{
	struct merge_result result;
	struct error error;
	int r = request->list_path ? read_list(request) : 0;

	if (r < 0) {
		error_write(&error, r, "cannot read %s", request->list_path);
		return command_fail(error.text);
	}
	for (size_t i = 0; i < count; i++)
		if (word_list_add(&request->options.shards, names[i]) < 0)
			return command_fail("out of memory");
	if (!request->options.shards.count)
		return command_misuse(&command_merge, "there are no directories to merge");
	if (merge_shards(&request->options, &result, &error) < 0)
		return command_fail(error.text);
	if (result.incomplete_shards)
		log_message("%s is incomplete, because of %zu of the %zu directories",
			    request->options.output, result.incomplete_shards, result.shards);
	else if (!request->is_quiet)
		log_message("merged %zu director%s with %zu module%s into %s", result.shards,
			    result.shards == 1 ? "y" : "ies", result.modules,
			    result.modules == 1 ? "" : "s", request->options.output);
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{"output", required_argument, NULL, 'o'},
		{"from", required_argument, NULL, OPTION_FROM},
		{"binaries", required_argument, NULL, OPTION_BINARIES},
		{"strict", no_argument, NULL, OPTION_STRICT},
		{"quiet", no_argument, NULL, 'q'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	_cleanup_(request_deinit) struct merge_request request = {.options.output = "profkeep.out"};
	int option, status = -1;

	while (status < 0 && (option = getopt_long(argc, argv, ":ho:q", options, NULL)) != -1)
		status = take_option(&request, option, argv);
	return status >= 0 ? status : merge(&request, argv + optind, argc - optind);
}

static const char help[] =
	"Usage: profkeep merge DIR... [OPTION...]\n"
	"\n"
	"Makes one output directory of any number of others, such as the shards of a CI\n"
	"job, with their labels and processes. Its reports are those of all the shards,\n"
	"in whatever order or groups they were merged. It replaces what the output held,\n"
	"unless the output is among the directories. A directory that is given twice, or\n"
	"that another already holds, counts once. After an error nothing has changed.\n"
	"\n"
	"Options:\n"
	"  -o, --output DIR  where to write (default: profkeep.out)\n"
	"  --from FILE       also merge the directories that FILE lists; - is standard input\n"
	"  --strict          fail if a shard is incomplete\n"
	"  --binaries DIR    look under DIR for binaries and .gcno files\n"
	"  -q, --quiet       print only warnings\n"
	"\n"
	"Examples:\n"
	"  profkeep merge shard-* && profkeep report\n"
	"  profkeep merge -o all all new-shard\n"
	"  find artifacts -name profkeep.out | profkeep merge --from - -o all\n";

const struct command command_merge = {
	.name = "merge",
	.summary = "make one output directory of many, such as CI shards",
	.help = help,
	.run = run,
};
