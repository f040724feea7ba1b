/* Clean-up attributes for locals that own something, and ways to pass that ownership on. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _cleanup_free_ _cleanup_(cleanup_free)
#define _cleanup_close_ _cleanup_(cleanup_close)

/* Defines destroy_p(), so that a `type` local can carry _cleanup_(destroy_p). */
#define DEFINE_CLEANUP(type, destroy)                                                              \
	static inline void destroy##_p(__typeof__(type) *owner)                                    \
	{                                                                                          \
		if (*owner)                                                                        \
			destroy(*owner);                                                           \
	}

DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FILE *, fclose)

/* Gives the variable's value and sets the variable to `empty`, so that its clean-up is a no-op. */
#define TAKE(variable, empty)                                                                      \
	({                                                                                         \
		__typeof__(variable) taken_ = (variable);                                          \
		(variable) = (empty);                                                              \
		taken_;                                                                            \
	})
#define TAKE_PTR(pointer) TAKE(pointer, NULL)
#define TAKE_FD(fd) TAKE(fd, -1)

static inline void cleanup_free(void *owner)
{
	free(*(void **)owner);
}

static inline void cleanup_close(int *fd)
{
	if (*fd >= 0)
		close(TAKE_FD(*fd));
}
