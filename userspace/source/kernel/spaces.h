/* From snapshots to samples: what each moment in the life of an address space makes final. */
#pragma once

#include "source/kernel/merges.h"

struct spaces {
	struct collection *collection;
	struct merges merges;
	struct space_state *states;
	uint64_t watched; /* the address space that live.c is reading */
	uint64_t changes; /* how many snapshots `watched` has had */
};

void spaces_init(struct spaces *spaces, struct collection *collection);
void spaces_deinit(struct spaces *spaces);

/* Commits whatever the set's moment makes final. May take over its content. */
void spaces_apply(struct spaces *spaces, struct capture_set *set);
void spaces_add_written(struct spaces *spaces, const struct written_record *record);
void spaces_note_signal(struct spaces *spaces, const struct signal_record *record);
/* Adds a live address space to the collection's view. */
void spaces_view(struct spaces *spaces, const struct capture_set *set);
