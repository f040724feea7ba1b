/* Small arithmetic and type helpers. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_DOWN(value, unit) ((value) / (unit) * (unit))
#define ALIGN_UP(value, unit) ALIGN_DOWN((value) + ((unit)-1), unit)
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/* The result that qsort() and bsearch() want. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define _printf_(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define _unused_ __attribute__((unused))
