#include "cli/collecting.h"

#include <ctype.h>

#include "base/log.h"
#include "base/text.h"
#include "harness/hooks.h"

#define MAX_RING_BYTES (1U << 30)
#define MIN_RING_BYTES (4U << 10)

/*
 * Parses a number with an optional K, M or G, in either case. False unless it is a power of two
 * within the limits. A size below the page size is raised to one page.
 */
static bool parse_ring_size(const char *text, uint32_t *bytes)
{
	static const char units[] = "KMG";
	char *unit;
	uint64_t number = strtoull(text, &unit, 10);

	if (number > MAX_RING_BYTES)
		return false;
	if (*unit) {
		const char *found = strchr(units, toupper((unsigned char)*unit));

		if (!found || unit[1])
			return false;
		number <<= 10 * (found - units + 1);
	}
	*bytes = MAX(number, (uint64_t)getpagesize());
	return number >= MIN_RING_BYTES && number <= MAX_RING_BYTES && !(number & (number - 1));
}

int collecting_option(const struct command *command, struct collecting *collecting, int option,
		      char **argv)
{
	struct agent_options *options = &collecting->options;

	switch (option) {
	case 'o':
		options->directory = optarg;
		break;
	case 'q':
		options->quiet = true;
		break;
	case OPTION_APPEND:
		options->append = true;
		break;
	case OPTION_RAW:
		options->raw = true;
		break;
	case OPTION_STRICT:
		options->strict = true;
		break;
	case OPTION_USER:
		collecting->user_name = optarg;
		break;
	case OPTION_LABEL_ENV:
		if (!*optarg || strchr(optarg, '=') || strlen(optarg) > MAX_VARIABLE_NAME_BYTES - 2)
			return command_misuse(
				command, "--label-env takes a variable's name, of up to %d bytes",
				MAX_VARIABLE_NAME_BYTES - 2);
		options->label_variable = optarg;
		break;
	case OPTION_RING_SIZE:
		if (!parse_ring_size(optarg, &options->ring_bytes))
			return command_misuse(
				command, "--ring-size takes a power of two from 4K to 1G, not '%s'",
				optarg);
		break;
	default:
		return command_other_option(command, option, argv);
	}
	return -1;
}

int collecting_finish(const struct command *command, struct collecting *collecting)
{
	struct agent_options *options = &collecting->options;
	struct error error;

	if (!options->directory)
		options->directory = "profkeep.out";
	if (user_find(collecting->user_name, &options->user, &error) < 0)
		return command_misuse(command, "%s", error.text);
	if (!collecting->labels_tests)
		return -1;

	static char *hooks; /* in use until the process ends */

	if (hooks_find(&hooks, &error) < 0) {
		log_message("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	options->hooks = hooks;
	return -1;
}
