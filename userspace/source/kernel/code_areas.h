/*
 * Finding the file that holds a run-time address, in a process that may be long gone.
 *
 * With a stack, BPF lists the executable areas of its address space, and names each area's file by
 * inode, size and time of modification. The agent has opened each such file before, when BPF asked
 * for its layout. The rest of a `struct file_key` would not match: an unlink moves the time of
 * change, and on overlayfs an area refers to the file on the device below.
 */
#pragma once

#include "source/stack/unwinder.h"

/* Every file that the tree has loaded. Start it zeroed. */
struct code_index {
	struct unwinder unwinder;
	struct indexed_code *files;
	bool has_lines; /* binary_has_lines() is true of some file */
};

struct executable_area {
	struct extent extent;
	uint64_t offset;       /* in the file */
	struct binary *binary; /* NULL for the vDSO, and for a file that is not in the index */
	bool is_vdso;
};

/* The executable areas of one address space, by rising address. Start it zeroed. */
struct code_areas {
	struct executable_area *items;
	size_t count, capacity;
};

/* Whether the file has a module whose counters stand for lines, and so needs open calls. */
bool binary_has_lines(const struct binary *binary);

void code_index_deinit(struct code_index *index);
/*
 * `inode` is that of the file that processes map, of which `binary` may be a copy. `fd` may be an
 * O_PATH descriptor. A failure shows later, as a stack that cannot be unwound.
 */
void code_index_add(struct code_index *index, struct binary *binary, uint64_t inode, int fd);
/* Drops each binary that has `is_doomed`. */
void code_index_forget_doomed(struct code_index *index);

void code_areas_deinit(struct code_areas *areas);
/* These two return 0 or -ENOMEM. An area that does not lie above the others is left out. */
int code_areas_append(struct code_areas *areas, const struct code_index *index,
		      const struct area_part *part);
int code_areas_copy(struct code_areas *copy, const struct code_areas *areas);
/* The area that holds an address, or NULL. */
const struct executable_area *code_areas_find(const struct code_areas *areas, uint64_t address);
