#include "cli/reporting.h"

#include "report/project_root.h"

struct row {
	const char *name;
	enum report_value kind;
	size_t offset; /* of its member in `struct reporting` */
};

#define ROW(name, kind, member, help) {name, kind, offsetof(struct reporting, member)},
static const struct row ROWS[] = {REPORT_ALL_OPTIONS(ROW)};

static void *member_of(struct reporting *reporting, const struct row *row)
{
	return (char *)reporting + row->offset;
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

		if (r == -EINVAL)
			return command_misuse(command, "%s", error.text);
		return r < 0 ? command_fail(error.text) : -1;
	}
	return command_other_option(command, option, argv);
}

int reporting_finish(const struct command *command _unused_, struct reporting *reporting)
{
	struct error error;
	char *root;

	if (project_root_find(reporting->options.root, &root, &error) < 0)
		return command_fail(error.text);
	reporting->options.root = own(reporting, root);
	return reporting->options.root ? -1 : command_fail("out of memory");
}
