/*
 * The modules that a report is about: each once, however many runs have it.
 *
 * A set can have thousands, so each is loaded only while it is being worked on.
 */
#pragma once

#include "base/hash.h"
#include "report/binaries.h"
#include "report/run_dir.h"

struct report_module {
	uint8_t id[MODULE_ID_BYTES];
	const struct toolchain *toolchain;
	/* Its entry in each run that has it. A binary that never ran has none. */
	struct stored_module *runs;
	size_t run_count;
	size_t run_capacity;
	char *binary_path;     /* once a binary with this id has been found */
	bool is_required;      /* by --object, and so reported even with no counts */
	struct module *loaded; /* or NULL */
	struct counts counts;  /* of the chosen labels, in no order */
	/* For `who`: whether it has looked for its place here, and what it found. It owns `target`.
	 */
	bool is_searched;
	struct target *target;
	UT_hash_handle hh;
};

struct module_set {
	struct report_module *all;
	struct binary_search search;
	bool ignore_missing; /* leave out a module that cannot be loaded without its lost binary */
};

/* `rules` and `folders` say where to look for files that have moved. */
void module_set_init(struct module_set *set, const struct path_rules *rules,
		     const struct word_list *folders, bool ignore_missing);
void module_set_deinit(struct module_set *set);

int module_set_add_runs(struct module_set *set, const struct run_dirs *dirs, struct error *error);
/* Adds the modules of a binary that may not have run. */
int module_set_add_binary(struct module_set *set, const char *path, bool is_required,
			  struct error *error);
struct report_module *module_set_find(const struct module_set *set, const uint8_t *id);

/* Where it ran, or else where its binary is. */
const char *report_module_path(const struct report_module *module);

/*
 * Sets module->loaded, from an output directory or else from the binary. -ESTALE when it needs the
 * binary, and that is gone or has been rebuilt.
 */
int module_set_load(struct module_set *set, struct report_module *module, bool for_labels,
		    struct error *error);
/* The same, but where a lost binary may be left out, it warns and leaves module->loaded NULL. */
int module_set_load_or_skip(struct module_set *set, struct report_module *module, bool for_labels,
			    struct error *error);
void report_module_unload(struct report_module *module);

/* Whether it is a program with which a build system tried out the compiler. */
bool report_module_is_build_check(const struct report_module *module);
/* Warns when another build has taken its binary's place, since the sources may have changed too. */
void report_module_warn_if_rebuilt(const struct report_module *module);
