/* One module, summed over the shards that have it. Its toolchain does the adding, as for --append.
 */
#pragma once

#include "merge/module_index.h"
#include "report/binaries.h"

struct module_sources {
	const struct module_index *index;
	struct binary_search *search;
};

/* Writes the module's files under `dir_fd`, and sets *entry to its entry for run.json. */
int module_sum_write(const struct module_sources *sources, const struct indexed_module *indexed,
		     int dir_fd, json_object **entry, struct error *error);
