/* Debian builds libgcov and LLVM's profile runtime for glibc. musl lacks these of their calls. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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

int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments)
{
	(void)flag;
	return vfprintf(file, format, arguments);
}

int __vsnprintf_chk(char *text, size_t size, int flag, size_t room, const char *format,
		    va_list arguments)
{
	(void)flag;
	return vsnprintf(text, size < room ? size : room, format, arguments);
}

long __isoc23_strtol(const char *text, char **end, int base)
{
	return strtol(text, end, base);
}
/* NOLINTEND */
