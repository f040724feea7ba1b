/* For a test program that does one of several things, named by its first argument. */
#pragma once

#include "expect.h"

static char **arguments; /* the rest */

struct scene {
	const char *name;
	void (*play)(void);
};

static inline int play_scene(const struct scene *scenes, size_t count, int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (size_t i = 0; argc > 1 && i < count; i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			arguments = argv + 2;
			scenes[i].play();
			return 0;
		}
	}
	fputs("no such scene\n", stderr);
	return 2;
}
