/* Putting the ring's mapping, chunk and snapshot records back together into captures. */
#pragma once

#include "source/kernel/known_files.h"
#include "source/kernel/mirrors.h"
#include "source/kernel/series.h"
#include "source/kernel/spaces.h"
#include "source/kernel/stacks.h"

struct assembly {
	struct known_files *known_files;
	struct spaces *spaces;
	struct stacks *stacks;
	struct mirrors mirrors;
	struct stream *streams; /* one for each snapshot under way */
	size_t stream_count;
	size_t stream_capacity;
	struct series_table series;
};

void assembly_deinit(struct assembly *assembly);

/*
 * A snapshot arrives as mapping records, each followed by its chunks and runs, and then a snapshot
 * record. At that last record, the finished capture set goes to spaces_apply().
 */
void assembly_begin_mapping(struct assembly *assembly, const struct mapping_record *record);
void assembly_add_chunk(struct assembly *assembly, const struct chunk_record *record);
void assembly_add_run(struct assembly *assembly, const struct run_record *record);
void assembly_finish(struct assembly *assembly, const struct snapshot_record *record);
void assembly_inherit_mirror(struct assembly *assembly, const struct mirror_record *record);
/* Takes in a piece of a plain dump's snapshot, which the last piece finishes; see series.h. */
void assembly_add_series(struct assembly *assembly, const struct series_record *record);
