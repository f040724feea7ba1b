/* profkeep jit check. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "jit/files/check.h"
#include "jit/files/dump_reader.h"

extern const struct command command_jit;

static const char *const level_names[CHECK_LEVELS] = {"note", "warning", "error"};

static const char *place_name(const struct check *check)
{
	return check->is_dump ? "offset" : "line";
}

static const char *format_name(const struct check *check)
{
	return check->is_dump ? "jitdump" : "perf map";
}

static bool is_sound(const struct check *check)
{
	for (size_t i = 0; i < check->problem_count; i++)
		if (check->problems[i].level != CHECK_NOTE)
			return false;
	return true;
}

static void print_text(const char *path, const struct check *check)
{
	for (size_t i = 0; i < check->problem_count; i++) {
		const struct check_problem *problem = &check->problems[i];

		printf("%s: %s %" PRIu64 ": %s: %s [%s]", path, place_name(check), problem->place,
		       level_names[problem->level], problem->text, problem->kind);
		if (problem->count > 1)
			printf(" (and %" PRIu64 " more)", problem->count - 1);
		putchar('\n');
	}
	printf("%s: a %s of %" PRIu64 " function%s; perf %s\n", path, format_name(check),
	       check->function_count, check->function_count == 1 ? "" : "s",
	       is_sound(check) ? "will read it as meant" : "will reject or misread it");
}

/* False when out of memory. */
static bool print_json(const char *path, const struct check *check)
{
	_cleanup_json_ json_object *root = json_object_new_object();
	bool ok = json_set_u64(root, "format", 1) && json_set_text(root, "file", path) &&
		  json_set_text(root, "type", format_name(check)) &&
		  json_set_u64(root, "functions", check->function_count) &&
		  json_set_bool(root, "sound", is_sound(check));
	json_object *list = ok ? json_set_array(root, "problems") : NULL;

	for (size_t i = 0; list && ok && i < check->problem_count; i++) {
		const struct check_problem *problem = &check->problems[i];
		json_object *item = json_object_new_object();

		ok = json_append(list, item) && json_set_text(item, "kind", problem->kind) &&
		     json_set_text(item, "level", level_names[problem->level]) &&
		     json_set_u64(item, place_name(check), problem->place) &&
		     json_set_u64(item, "count", problem->count) &&
		     json_set_text(item, "text", problem->text);
	}
	if (!list || !ok)
		return false;

	const char *text = json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE);

	if (text)
		puts(text);
	return text;
}

/* Returns the exit status for this file. */
static int check_path(char *path, bool as_json)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};
	struct check check;
	struct error error;
	int r = file_read(AT_FDCWD, path, JITDUMP_MAX_BYTES, &content);
	struct cursor file = cursor_make(path, content.data, content.size);

	if (r < 0)
		error_system(&error, r, "cannot read %s", path);
	else
		r = check_file(&file, &check, &error);
	if (!r && as_json && !print_json(path, &check))
		r = error_no_memory(&error);
	if (r < 0) {
		log_message("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	if (!as_json) {
		text_make_printable(path);
		print_text(path, &check);
	}
	return !is_sound(&check);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{"json", no_argument, NULL, 1},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	bool as_json = false;
	int status = 0;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option != 1)
			return command_other_option(&command_jit, option, argv);
		as_json = true;
	}
	if (argc - optind < 2 || strcmp(argv[optind], "check") != 0)
		return command_misuse(&command_jit, "expected 'check FILE'");
	for (int i = optind + 1; i < argc; i++) {
		int next = check_path(argv[i], as_json);

		status = MAX(status, next);
	}
	return status;
}

static const char help[] =
	"Usage: profkeep jit check [--json] FILE...\n"
	"\n"
	"Reads a jitdump or a perf map from any writer, and reports each kind of problem where\n"
	"it first occurs. After an error perf fails or ignores the rest of the file, after a\n"
	"warning it shows something wrong, and with a note it copes. Exits with 1 if there are\n"
	"errors or warnings, and with 125 if a file cannot be read or is over 16 GiB.\n"
	"\n"
	"Options:\n"
	"      --json   print a line of JSON for each file\n"
	"  -h, --help   show this text\n"
	"\n"
	"Examples:\n"
	"  profkeep jit check jit-1234.dump\n"
	"  profkeep jit check --json /tmp/perf-1234.map\n";

const struct command command_jit = {
	.name = "jit",
	.summary = "check a jitdump or a perf map for what perf will reject or misread",
	.help = help,
	.run = run,
};
