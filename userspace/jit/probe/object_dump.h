/* A jitdump that the agent writes for a process, from the objects that the process gives gdb. */
#pragma once

#include <profkeep/jit.h>

#include "jit/probe/memory.h"
#include "jit/store/store.h"

/* Start from zeros, with `store` set. */
struct object_dump {
	struct store *store;		   /* is told the jitdump's path, to gather it later */
	struct profkeep_jit *jit;	   /* NULL until there is a function to write */
	struct registered_object *objects; /* by address */
};

void object_dump_deinit(struct object_dump *dump);

/* Adds the object at `address` in the process, dated `time_ns`. -EFAULT if it has gone. */
int object_dump_register(struct object_dump *dump, struct memory *memory, uint64_t address,
			 uint64_t size, uint64_t time_ns);
void object_dump_unregister(struct object_dump *dump, uint64_t address);
