/* A function or a line that the user named, and the counters of one module that stand for it. */
#pragma once

#include "toolchain/toolchain.h"

struct place {
	char *file;	      /* a path or a tail of one; NULL for a function */
	unsigned line;	      /* 0 for a function */
	const char *function; /* borrowed */
};

int place_init(struct place *place, const char *text, struct error *error);
void place_deinit(struct place *place);

struct target;

/* A NULL module has no such place. The module must stay loaded if it has. */
int target_create(struct module *module, const struct place *place, struct target **out,
		  struct error *error);
void target_destroy(struct target *target);
bool target_exists(const struct target *target);
/* 1 when these counts reached it, 0 when they did not, or a negative errno. */
int target_ran(struct target *target, const struct counts *counts, struct error *error);
