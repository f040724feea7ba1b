/* Finding a process's code by its list of mappings, in the form of /proc/PID/maps. */
#pragma once

#include "base/proc.h"
#include "source/stack/unwinder.h"

#define MAPPED_CODE_REMEMBERED 16

/* Fill in the first fields, and zero the rest. It owns nothing. */
struct mapped_code {
	struct unwinder *unwinder;
	struct catalog *catalog;
	int pid; /* the process may have ended; its files are then opened by their paths */
	const struct proc_maps *maps;
	/*
	 * The modules whose counters the caller has. These are never looked for by their paths,
	 * since a file that has been removed or renamed would count as another binary.
	 */
	const struct code_place *modules;
	size_t module_count;

	/* The latest mappings whose files were opened. */
	struct {
		const struct proc_map *map;
		struct code_place place;
	} remembered[MAPPED_CODE_REMEMBERED];
	size_t opened_count;
	bool has_used_builds; /* some file was not opened, but taken from `unwinder->builds` */
};

/* The `find` of a code_finder whose context is a mapped_code. */
bool mapped_code_find(void *context, uint64_t address, struct code_place *out);

/*
 * Unwinds the stack, and keeps only the frames that lie in `modules`. `top` is an address above all
 * of the thread's frames, or 0 if none is known. With it, a walk that stops early is still whole if
 * no word above it leads into a module. 0 or -ENOMEM.
 */
int mapped_code_walk(struct mapped_code *code, const struct thread_stack *stack, uint64_t top,
		     struct walk *out);
