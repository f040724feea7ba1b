/*
 * Finding what an output directory lacks: the binaries of a release that stored no line tables,
 * and line tables that the run could not find.
 */
#pragma once

#include "report/path_rules.h"
#include "toolchain/reporting.h"

struct binary_search {
	struct file_finder finder; /* for toolchains; it looks where binary_search_find() does */
	const struct path_rules *rules;
	const struct word_list *folders; /* from --binaries */
	struct found_name *names;	 /* every file under those, by its last component */
	bool has_walked;
};

void binary_search_init(struct binary_search *search, const struct path_rules *rules,
			const struct word_list *folders);
void binary_search_deinit(struct binary_search *search);

/* Sets *out to NULL when the file has none of this toolchain's instrumentation. */
int binary_read(const char *path, const struct toolchain *toolchain, struct module **out,
		struct error *error);

/* The module that ran. */
struct wanted_binary {
	const char *path;
	const struct toolchain *toolchain;
	const uint8_t *id;
};

/*
 * Tries the path, the path as moved by --path-map, and each file of that name under the folders.
 * Sets *found_path to a path to free(). -ESTALE when the binary is gone or has been rebuilt.
 */
int binary_search_find(struct binary_search *search, const struct wanted_binary *wanted,
		       struct module **out, char **found_path, struct error *error);
