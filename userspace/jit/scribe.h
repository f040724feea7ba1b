/* Writes a jitdump on behalf of one process, from the objects that it registers with gdb. */
#pragma once

#include <profkeep/jit.h>

#include "jit/dump_store.h"
#include "jit/memory.h"

/* Start from zeros, with `store` set. */
struct scribe {
	struct dump_store *store; /* is told of the dump once there is one */
	struct profkeep_jit *jit;
	struct scribe_object *objects;
};

void scribe_deinit(struct scribe *scribe);

/* Describes the object at `address` in the process. -EFAULT if it is no longer there. */
int scribe_register(struct scribe *scribe, struct memory *memory, uint64_t address, uint64_t size,
		    uint64_t time_ns);
void scribe_unregister(struct scribe *scribe, uint64_t address);
