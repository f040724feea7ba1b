#include "cli/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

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
