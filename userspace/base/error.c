#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_write(struct error *error, int explained_code, const char *format, ...)
{
	struct error next = {{0}};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(next.text, sizeof(next.text), format, arguments);
	va_end(arguments);
	if (explained_code) {
		size_t used = strlen(next.text);

		snprintf(next.text + used, sizeof(next.text) - used, ": %s",
			 strerror(-explained_code));
	}
	*error = next;
}
