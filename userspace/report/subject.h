/* The modules that a report is about, each once however many runs have it, and their binaries. */
#pragma once

#include "base/hash.h"
#include "report/run_dir.h"
#include "report/sources.h"
#include "report/tools.h"
#include "toolchain/toolchain.h"

/* A module's entry in one run.json. */
struct appearance {
	const struct run_dir *dir;
	json_object *entry;
};

struct subject {
	uint8_t id[MODULE_ID_BYTES];
	const struct toolchain *toolchain;
	struct compiler compiler;
	bool has_coverage; /* and not only counters for PGO */
	bool is_ir;
	bool is_required;		/* reported even with no counts */
	struct appearance *appearances; /* none for a binary that never ran */
	size_t appearance_count;
	size_t appearance_capacity;
	char *path;	       /* of a binary with this id, once one has been found */
	struct module *module; /* while it is loaded */
	struct counts counts;  /* of the chosen labels, in no order */
	void *context;	       /* the caller's */
	UT_hash_handle hh;
};

/* Where else to look for binaries, and what to do without them. */
struct binary_rules {
	const struct source_rules *sources; /* for its maps of paths */
	struct word_list folders;
	bool ignore_missing;
};

struct subjects {
	const struct binary_rules *rules;
	struct subject *all;
};

int subjects_add_runs(struct subjects *subjects, const struct run_dirs *dirs, struct error *error);
/* Adds the modules of a binary that may not have run. */
int subjects_add_binary(struct subjects *subjects, const char *path, bool is_required,
			struct error *error);
void subjects_deinit(struct subjects *subjects);
struct subject *subjects_find(const struct subjects *subjects, const uint8_t *id);

/* For messages. */
const char *subject_name(const struct subject *subject);
/* Sets `module` and `path`. -ESTALE when the binary has gone or has been rebuilt. */
int subject_load(const struct subjects *subjects, struct subject *subject, struct error *error);
/* The same, but under `ignore_missing` that case is a warning, and leaves `module` NULL. */
int subject_require(const struct subjects *subjects, struct subject *subject, struct error *error);
void subject_unload(struct subject *subject);
