#include "cli/reporting.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/options_file.h"
#include "report/project_root.h"

struct row {
	const char *name;
	enum report_value kind;
	size_t offset; /* of its member in `struct reporting` */
};

#define ROW(name, kind, member, help) {name, kind, offsetof(struct reporting, member)},
static const struct row ROWS[] = {REPORT_ALL_OPTIONS(ROW)};

_Static_assert(ARRAY_SIZE(ROWS) <= 64, "each row needs a bit in `given`");

static void *member_of(const struct reporting *reporting, const struct row *row)
{
	return (char *)reporting + row->offset;
}

/* Two names for one option share a bit. */
static uint64_t bit_of(const struct row *row)
{
	size_t first = 0;

	while (ROWS[first].offset != row->offset)
		first++;
	return 1ULL << first;
}

void reporting_deinit(struct reporting *reporting)
{
	for (const struct row *row = ROWS; row < ROWS + ARRAY_SIZE(ROWS); row++)
		if (row->kind >= REPORT_WORDS)
			free(((struct word_list *)member_of(reporting, row))->items);
	for (size_t i = 0; i < reporting->owned.count; i++)
		free((char *)reporting->owned.items[i]);
	free(reporting->owned.items);
}

/* Has `reporting` free `text` in the end. Returns `text`, or NULL when out of memory. */
static const char *own(struct reporting *reporting, char *text)
{
	if (text && word_list_add(&reporting->owned, text) == 0)
		return text;
	free(text);
	return NULL;
}

static bool parse_threshold(const char *text, struct threshold *threshold)
{
	char *end;
	double percent = strtod(text, &end);

	*threshold = (struct threshold){true, percent};
	return end != text && !end[*end == '%'] && percent >= 0 && percent <= 100;
}

/* Checks and stores one value, which must outlive `reporting`. A flag ignores it. */
static int store(struct reporting *reporting, const struct row *row, const char *value,
		 struct error *error)
{
	void *member = member_of(reporting, row);

	if (row->kind == REPORT_FLAG) {
		*(bool *)member = true;
		return 0;
	}
	if (!*value)
		return error_set(error, -EINVAL, "--%s needs a value", row->name);
	if (row->kind == REPORT_PERCENT) {
		if (!parse_threshold(value, member))
			return error_set(error, -EINVAL, "--%s takes a number from 0 to 100",
					 row->name);
		return 0;
	}
	if (row->kind == REPORT_MAPS && !strchr(value, '='))
		return error_set(error, -EINVAL, "--%s takes OLD=NEW", row->name);
	if (row->kind < REPORT_WORDS)
		*(const char **)member = value;
	else if (word_list_add(member, value) < 0)
		return error_no_memory(error);
	return 0;
}

int reporting_option(const struct command *command, struct reporting *reporting, int option,
		     char **argv)
{
	struct error error;

	for (const struct row *row = ROWS; row < ROWS + ARRAY_SIZE(ROWS); row++) {
		if (option != REPORTING_FIRST_OPTION + (int)row->offset)
			continue;

		int r = store(reporting, row, optarg, &error);

		reporting->given |= bit_of(row);
		if (r == -EINVAL)
			return command_misuse(command, "%s", error.text);
		return r < 0 ? command_fail(error.text) : -1;
	}
	return command_other_option(command, option, argv);
}

/* The state while the options file is read. */
struct reading {
	struct reporting *reporting;
	const char *folder; /* the file's; real and absolute */
	uint64_t seen;	    /* like `given` */
};

static int store_translated(struct reading *reading, const struct row *row, const char *value,
			    struct error *error)
{
	const char *kept =
		own(reading->reporting, options_file_translate(reading->folder, row->kind, value));

	return kept ? store(reading->reporting, row, kept, error) : error_no_memory(error);
}

/* A relative OLD is a folder beside the file, or the start of a name that a compiler recorded. */
static int store_map(struct reading *reading, const struct row *row, const char *value,
		     struct error *error)
{
	int r = store_translated(reading, row, value, error);

	if (r < 0 || *value == '/' || *value == '=')
		return r;

	_cleanup_free_ char *whole = text_format("%s/%s", reading->folder, value);

	return whole ? store_translated(reading, row, whole, error) : error_no_memory(error);
}

static int store_flag(struct reading *reading, const struct row *row, const char *value,
		      struct error *error)
{
	if (!value || !strcasecmp(value, "yes") || !strcasecmp(value, "true"))
		return store(reading->reporting, row, NULL, error);
	if (!strcasecmp(value, "no") || !strcasecmp(value, "false"))
		return 0;
	return error_set(error, -EINVAL, "%s takes yes or no, not '%s'", row->name, value);
}

/*
 * The command line adds to most of the file's lists. But to add to a list that narrows the report
 * would widen it, so there the command line replaces the file, as it does for a single value.
 */
static bool adds_up(const struct row *row)
{
	return row->kind >= REPORT_WORDS &&
	       row->offset != offsetof(struct reporting, options.labels) &&
	       row->offset != offsetof(struct reporting, options.paths.includes);
}

static bool says_where(const struct row *row)
{
	static const struct row places[] = {REPORT_PLACE_OPTIONS(ROW)};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (places[i].offset == row->offset)
			return true;
	return false;
}

static int take_from_file(void *context, const char *name, const char *value, struct error *error)
{
	struct reading *reading = context;
	const struct row *row = ROWS;

	while (row < ROWS + ARRAY_SIZE(ROWS) && strcmp(row->name, name) != 0)
		row++;
	if (row == ROWS + ARRAY_SIZE(ROWS))
		return error_set(error, -EINVAL,
				 "unknown option '%s'; 'profkeep report --help' lists them", name);
	if (text_ends_with(name, "config"))
		return error_set(error, -EINVAL, "--%s is only for the command line", name);
	if (row->kind < REPORT_WORDS && reading->seen & bit_of(row))
		return error_set(error, -EINVAL, "%s is set twice", name);
	reading->seen |= bit_of(row);
	if (reading->reporting->given & bit_of(row) && !adds_up(row))
		return 0;
	if (reading->reporting->takes_only_places && !says_where(row))
		return 0;
	if (row->kind == REPORT_FLAG)
		return store_flag(reading, row, value, error);
	if (!value)
		return error_set(error, -EINVAL, "%s needs '=' and a value", name);
	if (row->kind == REPORT_MAPS)
		return store_map(reading, row, value, error);
	return store_translated(reading, row, value, error);
}

/* Takes the file's options, and makes its folder the root if nothing else has said which that is.
 */
static int read_options_file(struct reporting *reporting, const char *path, struct error *error)
{
	_cleanup_free_ char *folder =
		text_format("%.*s.", (int)(path_base_name(path) - path), path);
	struct reading reading = {reporting, NULL, 0};

	if (!folder)
		return error_no_memory(error);
	reading.folder = own(reporting, realpath(folder, NULL));
	if (!reading.folder)
		return error_system(error, -errno, "cannot read the options in %s", path);

	int r = options_file_read(path, take_from_file, &reading, error);

	if (!reporting->options.root)
		reporting->options.root = reading.folder;
	return r;
}

static int fill_in(struct reporting *reporting, struct error *error)
{
	_cleanup_free_ char *found = NULL;
	char *root;
	int r = 0;

	if (!reporting->config && !reporting->no_config)
		r = options_file_find(reporting->options.root, &found, error);
	if (found || reporting->config)
		r = read_options_file(reporting, found ? found : reporting->config, error);
	if (r < 0)
		return r;
	r = project_root_find(reporting->options.root, &root, error);
	if (r < 0)
		return r;
	reporting->options.root = own(reporting, root);
	return reporting->options.root ? 0 : error_no_memory(error);
}

unsigned reporting_count_stdout(const struct reporting *reporting)
{
	unsigned count = 0;

	for (const struct row *row = ROWS; row < ROWS + ARRAY_SIZE(ROWS); row++) {
		const char *const *path = member_of(reporting, row);

		count += row->kind == REPORT_OUTPUT && *path && !strcmp(*path, "-");
	}
	return count;
}

int reporting_finish(const struct command *command, struct reporting *reporting)
{
	struct error error;

	if (reporting->config && reporting->no_config)
		return command_misuse(command, "--config cannot go with --no-config");
	if (fill_in(reporting, &error) < 0)
		return command_fail(error.text);
	if (reporting_count_stdout(reporting) > 1)
		return command_misuse(command, "only one file can go to standard output");
	return -1;
}
