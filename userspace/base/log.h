/* Messages for people. They go to stderr; stdout is for data. */
#pragma once

#include "base/macros.h"

/* Prints "profkeep: ", the message with its control characters replaced, and a newline. */
void log_message(const char *format, ...) _printf_(1);
