/*
 * Finds the jitdumps and the perf map of one process while it lives, and has the store hold them.
 *
 * By the end of the recording their paths may lead nowhere: the process had a /tmp of its own, its
 * container has gone, or it has deleted them. A jitdump is found by its mapping. Nothing announces
 * a perf map, so a process that has memory for generated code is looked at again and again.
 */
#pragma once

#include "base/process_view.h"
#include "jit/store/store.h"

/* Start it zeroed, with `store` and `pid` set. Do not move it. */
struct process_sources {
	struct store *store;
	int pid;
	bool generates_code;
	bool has_view; /* `view` and `tmp` have been read since the last exec */
	struct process_view view;
	bool has_tmp;
	struct held_file tmp;
	struct code_source *map; /* NULL until it is found */
	uint64_t look_count;
	uint64_t looked_ns;
	const char *refusal; /* why the map that was there last was not taken, or NULL */
	struct code_source **dumps;
	size_t dump_count;
	size_t dump_capacity;
};

/* Takes a last look. `has_ended` is false if only the recording of the process ends. */
void process_sources_finish(struct process_sources *sources, bool has_ended);

/* Takes any executable mapping. */
void process_sources_add_mapping(struct process_sources *sources, const struct tree_event *event);
void process_sources_handle_exec(struct process_sources *sources);
/*
 * For a process whose fork the recording lacks. Holds the maps of the processes that it is a copy
 * of, and limits their jitdumps to what they had then. Call it once, after adding the mappings.
 */
void process_sources_inherit(struct process_sources *sources);
/* Looks for the perf map, and notes its size. */
void process_sources_look(struct process_sources *sources);
/* The same for a process that was running already, even if all its code seems to be libraries. */
void process_sources_look_once(struct process_sources *sources);
