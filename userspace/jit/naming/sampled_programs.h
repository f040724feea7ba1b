/*
 * Sees to it that perf never reads a real program's names from another build.
 *
 * The kernel puts a build id into each mapping where it can, and perf refuses a file that has
 * another. That leaves three gaps, which a copy in the store closes: a program may have no build
 * id; perf's unwinders do not check it; and a refused program has no names at all.
 */
#pragma once

#include "jit/naming/overview.h"
#include "jit/programs/program_file.h"

/*
 * Gives each program that the samples need its build id, and a copy in the store if it is likely to
 * change. Call it after naming_find_functions(). 0 or -ENOMEM; other failures give a message.
 */
int sampled_programs_keep(struct overview *overview, const struct store *store, bool adds_to_cache);

/*
 * Calls `visit` for each file that the samples need, and stops at a negative result. `end_ns` is a
 * time after the recording, counted from 1970.
 */
int sampled_programs_visit(struct overview *overview, uint64_t end_ns,
			   int (*visit)(void *context, struct recorded_file *file,
					const struct recorded_program *recorded),
			   void *context);

/* Whether the file is the vdso of 64-bit processes alone. */
bool sampled_program_is_vdso(const struct overview *overview, const struct recorded_file *file);
/* For a file that cannot be had: keeps perf from reading another at its path. 0 or -ENOMEM. */
int sampled_program_lose(const struct overview *overview, struct recorded_file *file);
