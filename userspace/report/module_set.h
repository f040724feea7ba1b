/*
 * The modules that a report is about. A module appears once, however many runs have it.
 *
 * A set can have thousands of modules, so a module's metadata is loaded only while that module is
 * being worked on.
 */
#pragma once

#include "base/hash.h"
#include "objects/search.h"
#include "report/binaries.h"
#include "report/run_dir.h"

struct report_module {
	uint8_t id[MODULE_ID_BYTES];
	const struct toolchain *toolchain;
	/* The module's entry in each run that has it. A binary that never ran has no entries. */
	struct stored_module *runs;
	size_t run_count;
	size_t run_capacity;
	char *binary_path; /* once a binary with this id has been found */
	bool is_required;  /* named by --object, so reported even with no counts */
	bool is_reported;  /* measure_coverage() did not leave it out */
	/* NULL except between module_set_load() and report_module_unload(). */
	struct module *loaded;
	struct counts counts; /* of the chosen labels, in no order */
	UT_hash_handle hh;
};

struct module_set {
	struct report_module *all;
	struct binary_search search;
	/* What --object names, but for the programs and libraries, which are modules. */
	struct found_files objects;
	/* Leave out a module that needs its binary when the binary is lost, instead of failing. */
	bool ignore_missing;
};

/* `rules` and `folders` say where to look for files that have moved. */
void module_set_init(struct module_set *set, const struct path_rules *rules,
		     const struct word_list *folders, bool ignore_missing);
void module_set_deinit(struct module_set *set);

/*
 * Adds the modules that the runs wrote files for, without loading them. `dirs` must outlive `set`.
 */
int module_set_add_runs(struct module_set *set, const struct run_dirs *dirs, struct error *error);
/*
 * Adds the modules of a binary, whether or not it ran: one for each toolchain that instrumented it.
 * -EINVAL when the binary is not instrumented.
 */
int module_set_add_binary(struct module_set *set, const char *path, bool is_required,
			  struct error *error);
/* Adds what --object names: a binary as a required module, and anything else to `objects`. */
int module_set_add_object(struct module_set *set, const char *path, struct error *error);
struct report_module *module_set_find(const struct module_set *set, const uint8_t *id);

/* The first in the alphabet of the module's paths. For a module in no run, its binary's path. */
const char *report_module_path(const struct report_module *module);

/*
 * Sets module->loaded, from an output directory or else from the binary. Pass `for_labels` when
 * labels will be evaluated, which may need more than totals do. -ESTALE when the binary is needed
 * and is gone or has been rebuilt.
 */
int module_set_load(struct module_set *set, struct report_module *module, bool for_labels,
		    struct error *error);
/*
 * Like module_set_load(), but a lost binary may be only a warning: with --ignore-missing, or for a
 * program that its tools delete at once. The result is then 0, and module->loaded stays NULL.
 */
int module_set_load_or_skip(struct module_set *set, struct report_module *module, bool for_labels,
			    struct error *error);
/* Adds to `tally`, which is of the loaded module, what the runs counted. */
int report_module_load_counts(const struct report_module *module, struct tally *tally,
			      struct error *error);
void report_module_unload(struct report_module *module);

/* Warns when the binary has been rebuilt since it ran, because the sources may have changed too. */
void report_module_warn_if_rebuilt(const struct report_module *module);
