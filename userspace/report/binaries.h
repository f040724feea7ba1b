/*
 * Finds the files that a report needs and an output directory lacks.
 *
 * A report normally reads its line tables, which map counters to source lines, from the output
 * directory. It has to look elsewhere in two cases: the directory is from a release that stored no
 * line tables, so the binary is needed; or the run could not find a module's line tables.
 */
#pragma once

#include "report/path_rules.h"
#include "toolchain/reporting.h"

struct binary_search {
	/* Lets a toolchain look for its own files in the places where binaries are looked for. */
	struct file_finder finder;
	const struct path_rules *rules;
	const struct word_list *folders; /* from --binaries */
	struct found_name *names;	 /* every file under `folders`, by its last component */
	/* The folders have been listed into `names`, which happens at the first need. */
	bool has_walked;
};

void binary_search_init(struct binary_search *search, const struct path_rules *rules,
			const struct word_list *folders);
void binary_search_deinit(struct binary_search *search);

/* Adds one more file to those under the folders. 0 or -ENOMEM. */
int binary_search_add(struct binary_search *search, const char *path);

/* Sets *out to NULL when the file has none of this toolchain's instrumentation. */
int binary_read(const char *path, const struct toolchain *toolchain, struct module **out,
		struct error *error);

/* The binary to look for: the path at which it ran, and the module id that it must have. */
struct wanted_binary {
	const char *path;
	const struct toolchain *toolchain;
	const uint8_t *id;
};

/*
 * Looks for a binary with the wanted id: at the recorded path, at that path as changed by
 * --path-map, and then in each file of the same name under the --binaries folders. Sets *out to the
 * module, and *found_path to a path to free(). -ESTALE when the binary is gone or has been rebuilt.
 */
int binary_search_find(struct binary_search *search, const struct wanted_binary *wanted,
		       struct module **out, char **found_path, struct error *error);
