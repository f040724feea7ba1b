/* The cause of a failure, in words, carried beside a negative errno. */
#pragma once

#include "base/macros.h"

struct error {
	char text[1024];
};

/*
 * These write a message to `error` and return `code`, which is a negative errno. error_system()
 * appends the code's strerror().
 */
#define error_set(error, code, ...) error_format(error, code, 0, __VA_ARGS__)
#define error_system(error, code, ...) error_format(error, code, 1, __VA_ARGS__)
#define error_no_memory(error) error_set(error, -ENOMEM, "out of memory")

/* A macro, so that analysers see that the result is `code`. */
#define error_format(error, code, explain, ...)                                                    \
	({                                                                                         \
		int code_ = (code);                                                                \
		error_write(error, (explain) ? code_ : 0, __VA_ARGS__);                            \
		code_;                                                                             \
	})

/*
 * Writes the message, and appends the strerror() of the negative errno `explained_code` unless that
 * is 0. The arguments may include error->text.
 */
void error_write(struct error *error, int explained_code, const char *format, ...) _printf_(3);
