/* All that a jitdump or a perf map says of one function, with its writer's known faults repaired.
 */
#pragma once

#include <profkeep/jit.h>

#include "base/buffer.h"
#include "jit/files/dump_reader.h"
#include "runtime/jit/frame.h"

/* The offsets of a function's records in a jitdump. 0 for a record that it lacks. */
struct dump_places {
	size_t load;
	size_t lines;
	size_t inlines;
	size_t unwinding;
};

/* Start it zeroed. It points into the file that it was read from. */
struct description {
	/* Its name is printable, its lines are in order, and each has a file. It has no eh_frame.
	 */
	struct profkeep_jit_function function;
	struct jit_frame frame;
	/* These own the parts that had to be copied. */
	char *name;
	struct buffer line_record;
	struct buffer lines;
	struct buffer inlines;
};

void description_deinit(struct description *description);

/* Notes the place of a record that belongs to the next load, or of that load. */
void dump_places_note(struct dump_places *places, const struct dump_record *record);

/*
 * These return 0 or -ENOMEM, and leave out what is damaged. The caller must have found the load or
 * the line sound. `line_shift` is what the writer added to the address of each line.
 */
int description_read_dump(struct description *description, struct cursor dump,
			  const struct dump_places *places, uint64_t line_shift);
int description_read_map(struct description *description, struct cursor map, size_t line_offset);
