#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

int command_misuse(const struct command *command, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_message("%s; see 'profkeep %s --help'", message, command->name);
	return EXIT_OWN_FAILURE;
}

int command_fail(const char *message)
{
	log_message("%s", message);
	return EXIT_OWN_FAILURE;
}

/* The one elder that `word`, which ends at its '=' if it has one, abbreviates; or NULL. */
static const struct option *find_elder(const char *word, const struct option *options,
				       const char *const *elders)
{
	const char *found = NULL;

	for (; *elders; elders++) {
		if (strncmp(*elders, word, strcspn(word, "=")) != 0)
			continue;
		if (found)
			return NULL;
		found = *elders;
	}
	for (; found && options->name; options++)
		if (!strcmp(options->name, found))
			return options;
	return NULL;
}

int command_next_option(int argc, char **argv, const char *letters, const struct option *options,
			const char *const *elders)
{
	int result = getopt_long(argc, argv, letters, options, NULL);

	/* optopt is 0 after a long option that is unknown or ambiguous. */
	if (result != '?' || optopt)
		return result;

	char *word = argv[optind - 1] + strlen("--"), *equals = strchr(word, '=');
	const struct option *elder = find_elder(word, options, elders);

	if (!elder || (equals && !elder->has_arg))
		return result;
	if (!elder->has_arg)
		return elder->val;
	if (!equals && optind == argc)
		return ':';
	optarg = equals ? equals + 1 : argv[optind++];
	return elder->val;
}

int command_other_option(const struct command *command, int option, char **argv)
{
	if (option == 'h') {
		fputs(command->help, stdout);
		return 0;
	}
	if (option == ':')
		return command_misuse(command, "%s needs a value", argv[optind - 1]);
	if (optopt > ' ' && optopt <= '~')
		return command_misuse(command, "unknown option -%c", optopt);
	return command_misuse(command, "unknown option %s", argv[optind - 1]);
}
