/*
 * The chunks of which BPF has fingerprints; see bpf/fingerprints.h. An address space's mirror has,
 * for each address among counters, the latest fingerprinted chunk that was sent from there.
 */
#pragma once

#include "source/kernel/packed.h"

struct mirrors {
	struct mirror *by_space;
};

void mirrors_deinit(struct mirrors *mirrors);
/* Finds or adds an address space's mirror. NULL when out of memory. */
struct packed *mirrors_get(struct mirrors *mirrors, uint64_t space);
/* Gives a child a copy of its parent's mirror. 0 or -ENOMEM. */
int mirrors_inherit(struct mirrors *mirrors, const struct mirror_record *record);
void mirrors_drop(struct mirrors *mirrors, uint64_t space);
