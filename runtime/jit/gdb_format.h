/* The list that a JIT keeps for gdb, after the chapter "JIT Interface" of gdb's manual. */
#pragma once

#include <stdint.h>

enum gdb_action {
	GDB_NO_ACTION,
	GDB_REGISTER,
	GDB_UNREGISTER,
};

struct gdb_entry {
	struct gdb_entry *next;
	struct gdb_entry *previous;
	const uint8_t *object;
	uint64_t size;
};

struct gdb_descriptor {
	uint32_t version;
	uint32_t action;
	struct gdb_entry *relevant;
	struct gdb_entry *first;
};
