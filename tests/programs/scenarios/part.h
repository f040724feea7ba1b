/* What each module of a scenario offers to the interpreter: its counted functions and its calls. */
#pragma once

#include <sys/types.h>

/* These sizes and orders are those of tests/scenarios/leaves.py. */
#define SLOT_COUNT 16
#define LEAF_COUNT 4

/* Each is made from inside the module, and so reaches that module's copy of the stock runtime. */
struct calls {
	pid_t (*fork)(void);
	int (*exec)(const char *path, char *const *arguments, char *const *environment);
	void (*dump)(void);
	void (*write)(void);
	void (*reset)(void); /* NULL unless the module is built with -DRESETS */
};

struct part {
	const struct calls *calls;
	void (*leaves[SLOT_COUNT][LEAF_COUNT])(void);
};

extern const struct calls part_calls __attribute__((visibility("hidden")));
