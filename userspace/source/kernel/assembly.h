/* Putting the ring's mapping, chunk and snapshot records back together into captures. */
#pragma once

#include "source/kernel/baselines.h"
#include "source/kernel/verdicts.h"

struct assembly {
	struct verdicts *verdicts;
	struct baselines *baselines;
	struct stream *streams; /* one for each snapshot under way */
	size_t stream_count;
	size_t stream_capacity;
};

void assembly_deinit(struct assembly *assembly);

void assembly_begin_mapping(struct assembly *assembly, const struct mapping_record *record);
void assembly_add_chunk(struct assembly *assembly, const struct chunk_record *record);
void assembly_finish(struct assembly *assembly, const struct snapshot_record *record);

/* The load bias of a mapping of `file`. */
uint64_t mapping_bias(const struct mapping *mapping, const struct known_file *file);
/* The module at `index` in the file, unless there is none or the runtime shares its counters. */
struct account *mapping_account(const struct mapping *mapping, const struct known_file *file,
				size_t index);
