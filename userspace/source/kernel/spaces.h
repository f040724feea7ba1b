/*
 * Turning snapshots into samples. The agent keeps a state for each address space, with an instance
 * for each unlinked module (see baselines.h). The snapshot's moment decides what happens:
 *
 *   fork               notes whether the fork came through GCC's wrapper (forks.h)
 *   birth              the snapshot becomes the child's baseline
 *   dump or merge      see merges.h
 *   exec call, write   if a reset may follow, commits the counts so far and makes them the baseline
 *   exit, exec, unmap  commits the snapshot less the baseline, and forgets the instance
 *
 * To commit a sample is to add it to the collection for good, and not just to a view.
 */
#pragma once

#include "source/kernel/merges.h"
#include "source/kernel/sums.h"

struct spaces {
	struct collection *collection;
	struct merges merges;
	struct sums sums;
	struct space_state *states;
	uint64_t watched; /* the address space that live.c is reading */
	uint64_t changes; /* how many snapshots `watched` has had */
};

void spaces_init(struct spaces *spaces, struct collection *collection);
void spaces_deinit(struct spaces *spaces);

/* Commits whatever the set's moment makes final. May take over its content. */
void spaces_apply(struct spaces *spaces, struct capture_set *set);
/* Keeps the bytes that a dump writes, when they may be needed to tell whose dump it is. */
void spaces_add_written(struct spaces *spaces, const struct written_record *record);
/* Reports a loss if the signal handler began before GCC's fork wrapper had returned. */
void spaces_note_signal(struct spaces *spaces, const struct signal_record *record);
/* Adds a live address space to the collection's view. */
void spaces_view(struct spaces *spaces, struct capture_set *set);
