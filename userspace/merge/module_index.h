/*
 * Which shards have each module, and their entries for it in run.json.
 *
 * An entry of a GCC module lists every object, so the entries of many shards do not fit in memory.
 * And to parse each run.json again for each module would take for ever. So the entries wait in a
 * file, where those of one module are chained together.
 *
 * The entries of a module's twins (see toolchain/reporting.h) join its chain. Otherwise shards that
 * each compiled for themselves would give a result as large as all of them.
 */
#pragma once

#include "merge/shards.h"
#include "toolchain/toolchain.h"

struct indexed_module {
	char id[2 * MODULE_ID_BYTES + 1];
	uint64_t last; /* where its last entry is in the file */
	size_t entry_count;
	uint8_t digest[MODULE_ID_BYTES]; /* from twin_digest(), if it gave one */
	uint8_t raw_id[MODULE_ID_BYTES];
	UT_hash_handle hh, by_digest;
};

struct module_index {
	int fd;
	uint64_t size;
	struct indexed_module *modules;
	struct indexed_module *digests; /* those of `modules` that have one */
	struct twin *twins;		/* of the shard that was added last */
};

/* The file has no name, and lies on the disk of `dir_fd`. Call deinit after a failure too. */
int module_index_init(struct module_index *index, int dir_fd, struct error *error);
void module_index_deinit(struct module_index *index);

/* Adds the modules of a shard, which is open as `dir`. */
int module_index_add(struct module_index *index, const struct shard *shard,
		     const struct run_dir *dir, struct error *error);
/* The id that the result has for a module of the shard that was added last. */
const uint8_t *module_index_result_id(const struct module_index *index, const uint8_t *id);
/* Puts `modules` in the order of their ids. */
void module_index_sort(struct module_index *index);

/*
 * Calls `visit` with each of a module's entries, until it returns something other than 0. Returns
 * that. The entry lasts only for the call.
 */
typedef int entry_visitor(void *context, const struct shard *shard, json_object *entry,
			  struct error *error);
int module_index_walk(const struct module_index *index, const struct indexed_module *module,
		      entry_visitor *visit, void *context, struct error *error);
