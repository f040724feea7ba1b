/*
 * The ELF files that the process tree has run, and the modules in them.
 *
 * A binary is one file with one content. A tracked module holds the counts of one module id, so
 * copies of a program are several binaries that add to one tracked module. A binary is either
 * collected, which tracks its modules and reports its problems, or only inspected.
 */
#pragma once

#include "base/hash.h"
#include "bpf/records.h"
#include "collect/code_cache.h"
#include "collect/identity.h"
#include "toolchain/delivery.h"
#include "toolchain/registry.h"

#define CATALOG_MAX_MODULES 16384

/* The ways in which a module's counters can reach the agent; see docs/architecture.md. */
enum route {
	ROUTE_REGION = 1,
	ROUTE_KERNEL = 2,
};

/* A module, and all that the run has counted in it. */
struct tracked_module {
	struct module *module;
	struct tally *tally;
	struct tally *view;    /* the tally and the live processes, while output is being written */
	struct ledger *ledger; /* NULL unless the toolchain has a delivery */
	json_object *description; /* what run.json says of the file */
	json_object *entry;	  /* the description and more, as last written; or NULL */
	/* Bits of `enum route`: the routes by which the module has come. */
	unsigned routes;
	bool has_runtime; /* its file is linked with the runtime */
	bool is_stale;	  /* the output directory lacks some of the tally, or holds an old view */
	char id[2 * MODULE_ID_BYTES + 1];
	UT_hash_handle hh;
};

/*
 * What can differ between two files that have the same module, as when one instrumented archive is
 * linked into two programs that are not instrumented.
 */
struct placement {
	struct stock_facts stock;
	struct section sections[MODULE_MAX_SECTIONS]; /* with the words that `stock` names */
	size_t section_count;
};

/* One file, with one content. A binary lives as long as the catalog, unless it is forgotten. */
struct binary {
	struct protocol_file file;
	struct identity_key key;
	char *path; /* for people; where it was first seen */
	/* Indexed like `toolchains`. An item is NULL where no such module is tracked. */
	struct tracked_module *tracked[MAX_MODULES_PER_FILE];
	struct placement *placements[MAX_MODULES_PER_FILE]; /* indexed as `tracked` is */
	bool has_module[MAX_MODULES_PER_FILE];		    /* even one that is not supported */
	uint64_t homes[MAX_MODULES_PER_FILE];		    /* each module's `home` */
	/* The addresses by which BPF places the file in memory; see `enum anchor_kind`. */
	uint64_t anchors[ANCHOR_KINDS];
	uint64_t first_address; /* of its first page */
	Elf64_Phdr *segments;	/* only of a file that has a module */
	size_t segment_count;
	bool has_runtime; /* for all of its modules */
	bool is_unusable; /* wholly or partly; reported if `is_collected` */
	bool is_doomed;	  /* see catalog_forget_doomed() */

	/* The remaining fields are private to catalog.c. */
	bool is_collected;	/* and not just inspected */
	bool is_lasting;	/* a caller may keep it for good */
	bool is_copy;		/* so its descriptor does not lead to `path` */
	bool hides_overwriting; /* the caller will report that */
	bool is_overwritten;
	bool is_fresh;				      /* see `struct identity` */
	struct module *modules[MAX_MODULES_PER_FILE]; /* inspected, and not tracked yet */
	struct binary *next;
	UT_hash_handle hh;
};

struct catalog {
	struct binary *binaries; /* by key */
	struct binary *retired;	 /* a list of files whose key cannot be trusted */
	struct tracked_module *tracked;
	/* A file that is not instrumented, and yet can reset the modules around it; or NULL. */
	const struct binary *resetter;
	struct findings *findings;
	struct code_cache code;
	/* Whether tallies mend their counts (see docs/llvm.md). False with --raw. */
	bool mend;
	/*
	 * For --append: the output directory, and its modules' entries in run.json, by id. An entry
	 * leaves `earlier` when its module is tracked and its earlier counts are loaded.
	 */
	int dir_fd;
	json_object *earlier;
};

extern const struct cause cause_binary_gone;
extern const struct cause cause_unreadable_module;

void catalog_deinit(struct catalog *catalog);

/*
 * Reads the file, unless it was collected before, and starts to track each of its modules. If a
 * module is unusable, the reason goes into the findings. Returns NULL only when `fd` is not a
 * regular file, or memory ran out.
 */
struct binary *catalog_read(struct catalog *catalog, int fd);
/* Like catalog_read(), for an O_PATH descriptor. Opens the file with the user's rights. */
struct binary *catalog_read_path(struct catalog *catalog, int path_fd);
/*
 * Like catalog_read_path(), for a file that must have the size and the time of modification in
 * `key`. If it has not, or changes meanwhile, this reports nothing and returns -ESTALE.
 */
int catalog_read_version(struct catalog *catalog, int path_fd, const struct file_key *key,
			 struct binary **out);
/* Like catalog_read(), for a copy of the file that was at `path`. */
struct binary *catalog_read_copy(struct catalog *catalog, int fd, const char *path);
/*
 * Finds out what a file is, without collecting it. This is for a file that was seen running, but
 * whose counters may never arrive. It reports nothing and tracks no module, since a tracked module
 * would get a profile of zeros.
 */
const struct binary *catalog_inspect(struct catalog *catalog, int fd);

/*
 * Call this before the `stock` of a placement decides a count, as when a linked module did not
 * share its counters. If the file is gone, the facts go on assuming the worst.
 */
void catalog_read_deferred_facts(struct catalog *catalog, const struct binary *binary);

/*
 * Whether the binary has nothing to collect, and was only ever given out by catalog_read_version()
 * and catalog_read_copy(). Their caller may then set its `is_doomed`.
 */
bool catalog_may_forget(const struct catalog *catalog, const struct binary *binary);
/* Frees each binary that has `is_doomed`. */
void catalog_forget_doomed(struct catalog *catalog);

bool binary_is_instrumented(const struct binary *binary);
/* Whether a call that is open in this file can make a count wrong; see toolchain/adjustments.h. */
bool binary_needs_stacks(const struct binary *binary);
/*
 * The executable segment that holds the page at `offset` in an instrumented file, or NULL. If that
 * page is mapped at `address`, then *bias is what the loader has added to the file's addresses.
 */
const Elf64_Phdr *binary_find_code(const struct binary *binary, uint64_t offset, uint64_t address,
				   uint64_t *bias);

/* The path of an open file, for messages. The caller frees it. NULL when out of memory. */
char *catalog_path_of(int fd);
