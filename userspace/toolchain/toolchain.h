/*
 * What the pipeline needs from a compiler's instrumentation.
 *
 * A toolchain turns an ELF file into a module, which says where the counters are; adds samples of
 * those counters to a tally; and writes a tally in the compiler's own format. It knows nothing of
 * BPF, sockets or processes. All that it reads comes from the programs under test.
 *
 * Three more tables hang off struct toolchain: reporting.h turns counters into lines,
 * stock_runtime.h describes the compiler's own profile writer, and delivery.h updates that writer's
 * files. No other folder knows a file format, so a new toolchain is one folder here and one line in
 * registry.c.
 *
 * Functions return 0 or a negative errno, with the cause in `error`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "base/mounts.h"
#include "toolchain/adjustments.h"
#include "toolchain/elf_file.h"
#include "toolchain/findings.h"
#include "toolchain/snapshot.h"
#include "toolchain/stock_facts.h"
#include "toolchain/stock_runtime.h"

#define MODULE_MAX_SECTIONS 8
#define MODULE_MAX_COUNTER_BYTES (1ULL << 30) /* over all of a module's sections */
#define MODULE_ID_BYTES 16
/* A shell pattern for any module's `name`, which ends in a dash and 12 digits of its id. */
#define MODULE_NAME_PATTERN "*-" HEX4_PATTERN HEX4_PATTERN HEX4_PATTERN
#define HEX4_PATTERN "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"

struct call_site; /* see code/call_site.h */

/* Writable addresses to snapshot. Both numbers are multiples of 8. */
struct section {
	uint64_t address;
	uint64_t size;
	uint8_t fill;	/* the initial value of every byte */
	bool has_links; /* its words point to others, so it cannot be sliced; see struct slicing */
};

/* The counters that the stock runtime writes to one file. */
struct part {
	const char *path; /* as compiled in; NULL when only the environment knows it */
	uint64_t address; /* a span that holds them all, and maybe more */
	uint64_t size;
	bool is_apart; /* the span holds no counter of another part, so all its words can pass */
};

/* One instrumented ELF file. A toolchain embeds this in a struct of its own. */
struct module {
	const struct toolchain *toolchain;
	/* A digest of the metadata: files with the same id have the same counters and sections. */
	uint8_t id[MODULE_ID_BYTES];
	struct section sections[MODULE_MAX_SECTIONS]; /* by rising address, disjoint */
	size_t section_count;
	/* An address among the counters. If the runtime shares them, its region covers this. */
	uint64_t home;
	/*
	 * A span in which every counter is a whole word that only grows, and all other words mean
	 * nothing. There, the sum of several processes' samples is a sample too. May be empty.
	 */
	struct section plain;
	struct part *parts;
	size_t part_count;
	uint64_t counter_count; /* the bound on `struct count`'s index */
	struct stock_facts stock;
	/* If its file has profkeep's runtime, that is one for some other instrumentation. */
	bool lacks_runtime;
	bool lacks_lines; /* its counters are only for PGO, so no open call matters */
	/* Set by the caller of module_create(), which owns them. */
	const char *path;
	const char *name; /* unique in a run and safe as a file name */
};

/* What one word of a snapshot is. */
struct word_role {
	int part;   /* -1 when it belongs to none */
	bool grows; /* only a reset makes it smaller */
};

enum sample_fate {
	SAMPLE_OURS,		/* the stock runtime will never write these counts */
	SAMPLE_STOCK_WRITES,	/* it has written all of `now` to its own file */
	SAMPLE_STOCK_MAY_WRITE, /* the process lives on, and its stock runtime is in charge */
};

/*
 * A large sample can be added in slices, so that no snapshot of the whole is ever in memory. Each
 * slice is a sample whose snapshots hold some range of addresses, and whose other fields are alike.
 * The ranges must not overlap, and may come in any order. All of a module's sections with
 * `has_links` must be in one slice.
 *
 * The source keeps this struct from the first slice to the last, and starts it zeroed.
 */
struct slicing {
	bool is_last; /* set by the source */
	/*
	 * What the toolchain remembers of the slices so far, including the one that it has added.
	 */
	bool has_counts;
	uint64_t highest_count;
};

/* What one process has counted in one module: `now` less `before`. */
struct sample {
	const struct snapshot *now;
	/* What was in memory already and is accounted for elsewhere; NULL for nothing. */
	const struct snapshot *before;
	/*
	 * What the parent had counted at the fork, when this is a forked child and that is known.
	 * The same pointer as `before` when the child's memory began with those counts.
	 */
	const struct snapshot *inherited;
	/* When not NULL, the snapshots hold only the words of this part. */
	const struct part *part;
	struct slicing *slicing; /* NULL when the snapshots hold the whole sample */
	enum sample_fate fate;
	int pid; /* in the agent's pid namespace; 0 when it is not known */
	/* The file that the stock runtime wrote, by the name that it opened; or NULL. */
	const char *stock_path;
	uint64_t stock_directory_inode;
	/* The process's working directory: "" when it is not known, NULL to go by the variables. */
	const char *directory;
	/* Its root and mounts as its program started; NULL when they were the agent's. */
	struct mounts *mounts;
	bool started_in_other_mounts; /* then NULL above means "not known" */
	bool has_changed_mounts;      /* it has changed its root or its mounts since */
	/* Another agent has this process too, and writes the files outside the output directory. */
	bool is_delivered_elsewhere;
	bool forked;	/* it began in the middle of its parent's functions */
	bool cut_short; /* it ended by a signal, or has not ended */
	uint64_t bias;	/* run-time address less ELF address */
	/* The process's values of the toolchain's `variables`, in their order; NULL when unset. */
	const char *const *variables;
	/* What the toolchain's runtime left in its region; empty for an unlinked module. */
	const void *note;
	size_t note_size;
};

/* A module's running total. A toolchain embeds this in a struct of its own. */
struct tally {
	struct module *module;
	/* The toolchain only reads these; tally_files.h copies, stores and frees them. */
	struct counts adjustments;
};

/* Where a tally goes. */
struct destination {
	int dir_fd; /* the output directory */
	/* The module's entry in run.json. Append the names written to its array "files". */
	json_object *entry;
	struct findings *findings;
	/*
	 * Append to this what mending has added to each counter in the files, in any order. Whoever
	 * loads the files takes that away again. May be NULL.
	 */
	struct counts *mending;
};

struct toolchain {
	const char *name;
	uint32_t region_kind; /* how its runtime marks a region; see runtime/counters/protocol.h */
	const struct toolchain_reporting *reporting;
	const struct toolchain_delivery *delivery; /* NULL if it writes only the output directory */
	const struct stock_runtime *stock_runtime;
	/*
	 * The note for when its runtime had no room for a profiled value; NULL if it never says so.
	 */
	const struct cause *out_of_value_nodes;
	/* For advice: each of its compilers with the flags for coverage. Ends with NULL. */
	const char *const *compile_commands;
	/*
	 * Shell patterns for its files and folders at the top of the output directory, which the
	 * next run removes. `results` stay with --append, and `leftovers` never do. Each list ends
	 * with NULL.
	 */
	const char *const *results;
	const char *const *leftovers;
	/* Environment variables that decide where the stock runtime writes. Ends with NULL. */
	const char *const *variables;

	/*
	 * Sets *out to NULL, quickly, when the file has none of this instrumentation. -ENOTSUP for
	 * a version or mode that is not supported. The module keeps no reference to `file`.
	 */
	int (*module_create)(const struct elf_file *file, struct module **out, struct error *error);
	void (*module_destroy)(struct module *module);
	/*
	 * If the file `allows_deferring`, module_create() may leave two things for later. A module
	 * that is to be used must then get module_keep(), with the same file, once it has a name.
	 * That moves large line tables to the output directory, rather than into memory. And
	 * read_deferred_facts() replaces facts that are `is_deferred`. Both may be NULL.
	 */
	int (*module_keep)(struct module *module, const struct elf_file *file, int dir_fd,
			   struct error *error);
	void (*read_deferred_facts)(struct module *module, const struct elf_file *file,
				    struct stock_facts *facts);
	/* Whether a file without a module can reset other files' modules. May be NULL. */
	bool (*resets_others)(const struct elf_file *file);
	struct word_role (*word_role)(const struct module *module, uint64_t address);
	/*
	 * Whether a file that begins with these bytes is the stock runtime's file of this part.
	 * NULL for a runtime that writes the whole module to one file.
	 */
	bool (*wrote_part)(const struct module *module, size_t part, const uint32_t header[4]);
	/* Whether all of that file holds just the counts that the part has in a snapshot. */
	bool (*wrote_counts)(const struct module *module, size_t part, const struct buffer *file,
			     const struct snapshot *snapshot);
	/* The function that owns a counter: an index that is the same for all its counters. */
	size_t (*function_of)(const struct module *module, uint64_t counter);
	/* The function's name, which lives as long as the module; or NULL. */
	const char *(*function_name)(struct module *module, size_t function);
	/*
	 * Appends, in any order, the adjustments for one call that is open here as its process
	 * ends. Returns an `enum call_verdict`, or -ENOMEM. Code that is not the module's needs no
	 * adjustment, and is CALL_EXACT. May be NULL.
	 */
	int (*explain_call)(struct module *module, const struct call_site *site,
			    struct counts *out);

	/* With `mend` false, the counters are written exactly as they were counted. */
	int (*tally_create)(struct module *module, bool mend, struct tally **out,
			    struct error *error);
	/* Live processes are added to a clone, which is written and then destroyed. */
	int (*tally_clone)(const struct tally *tally, struct tally **out, struct error *error);
	void (*tally_destroy)(struct tally *tally);
	/*
	 * Sets `added` to the counters that rose. It does no I/O, and the time taken follows the
	 * size of the sample, not that of the module.
	 */
	int (*tally_add)(struct tally *tally, const struct sample *sample, struct counts *added,
			 struct findings *findings, struct error *error);
	/* Adds what an earlier tally_write() of this module left in the directory, for --append. */
	int (*tally_load)(struct tally *tally, int dir_fd, json_object *entry, struct error *error);
	/* Replaces each file by rename. Later samples can still be added, and written again. */
	int (*tally_write)(struct tally *tally, const struct destination *destination,
			   struct error *error);
};
