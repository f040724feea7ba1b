/* Debian builds LLVM's profile runtime for glibc. These are the calls of it that musl lacks. */
#include <stdarg.h>
#include <stdio.h>

/* NOLINTBEGIN: the names are glibc's */
int __fprintf_chk(FILE *file, int flag, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	flag = vfprintf(file, format, arguments);
	va_end(arguments);
	return flag;
}

int __snprintf_chk(char *text, size_t size, int flag, size_t room, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	flag = vsnprintf(text, size < room ? size : room, format, arguments);
	va_end(arguments);
	return flag;
}
/* NOLINTEND */
