/*
 * The second half of a toolchain: from counters to source code.
 *
 * During a run, a toolchain stores each module's line tables in the output directory. A report
 * loads the module back from there, adds up its counters in a tally, and asks the toolchain to
 * evaluate them. The result comes as a stream of items, which mean the same for every toolchain.
 * No step needs the binary, the compiler or one of its tools.
 *
 * Functions return 0 or a negative errno, with the cause in `error`.
 */
#pragma once

#include "toolchain/function_set.h"
#include "toolchain/toolchain.h"

enum coverage_kind {
	COVERAGE_LINE,
	COVERAGE_FUNCTION,
	COVERAGE_BRANCH,    /* one outcome of a condition */
	COVERAGE_REGION,    /* a stretch of code, from one column to another */
	COVERAGE_CONDITION, /* for MC/DC: one operand of a decision such as `a && b` */
	COVERAGE_KINDS
};

#define COVERAGE_BIT(kind) (1U << (kind))
#define COVERAGE_ALL_BITS (COVERAGE_BIT(COVERAGE_KINDS) - 1)

/*
 * Something in a source file that can be run, and how often it was.
 *
 * Items that differ only in `count` and `reached` are the same item, and a report adds them up. So
 * a template's instances, and the copies of a header's function, give equal items.
 */
struct coverage_item {
	uint32_t line;
	/* Columns count bytes from 1, and the last is exclusive. Each of the three is 0 if unknown.
	 */
	uint32_t column;
	uint32_t end_line;
	uint32_t end_column;
	/* Tells apart the branches or conditions at one place, as those inside one macro. */
	uint32_t ordinal;
	/* Of a branch: which way it went. 0 is "true" where the toolchain knows columns. */
	uint32_t outcome : 30;
	bool is_exceptional : 1; /* of a branch: it only tells whether a call threw an exception */
	bool reached : 1;	 /* of a branch: its condition was evaluated */
	/* Of a branch: the first and the last line of the code that it leads to; 0 if unknown. */
	uint32_t target_line, target_end_line;
	const char *name; /* of a function: the linker's name, without any file before it */
	/* Never negative. For a condition, 1 if it was shown to decide the result by itself. */
	uint64_t count;
};

/* A source file, exactly as the compiler recorded it. */
struct source_name {
	const char *directory; /* where the compiler ran; NULL when unknown */
	const char *path;      /* absolute, or from `directory` */
	const char *beside;    /* a file that the compiler put beside the object file, or NULL */
};

/* Takes the result of an evaluation. Its functions return 0 or -ENOMEM, and copy what they keep. */
struct coverage_sink {
	unsigned kinds; /* the COVERAGE_BIT of each kind that is wanted */
	/* Sets *file to a handle for add_item(), or to NULL when the file is not wanted. */
	int (*open_file)(struct coverage_sink *sink, const struct source_name *name, void **file);
	int (*add_item)(struct coverage_sink *sink, void *file, enum coverage_kind kind,
			const struct coverage_item *item);
	/* Takes a sentence for the user about code that had to be left out. */
	void (*warn)(struct coverage_sink *sink, const char *text);
	bool omits_exception_branches;
	/* The code of all else that the sink is given, or NULL; see objects.h. */
	const struct key_set *known;
	/*
	 * What the modules so far have shown of MC/DC, under keys of their toolchain's choice; or
	 * NULL. A condition takes two results to cover, and each may come from another program.
	 */
	struct key_set *mcdc_results;
};

/* Lines on which a function has code. */
struct stretch {
	void *file;	 /* the sink's handle */
	size_t function; /* for a function_set */
	uint32_t first_line, last_line;
};

struct stretch_visitor {
	int (*visit)(struct stretch_visitor *visitor,
		     const struct stretch *stretch); /* 0 or -ENOMEM */
};

/* One label's counts of a module. */
struct label_counts {
	/* As tally_add() gave them, and adjustments; in any order, with repeats. */
	const struct counts *counts;
	/*
	 * Evaluate only these, or all for NULL. The time taken must then follow the size of these
	 * functions and not of the module, because `who` asks once for each label.
	 */
	const struct function_set *functions;
};

/* A module's entry in one run.json, and the output directory that has its files. */
struct stored_module {
	int dir_fd;
	const char *dir_path; /* absolute */
	json_object *entry;
};

/* Looks for a file that has moved since the compiler made it. */
struct file_finder {
	/* Calls `try` with each place where it may be now, and returns the first result but 0. */
	int (*find)(struct file_finder *finder, const char *recorded_path,
		    int (*try)(void *context, const char *path), void *context);
};

/* A file that the stock runtime wrote, or that tally_write() did. */
struct profile_file {
	const char *path;
	json_object *entry; /* of its module, which says what compiled it; NULL when unknown */
};

struct toolchain_reporting {
	/* How to compile so that a module has line tables: "-Cinstrument-coverage". */
	const char *coverage_flags;
	const struct toolchain_objects *objects; /* see objects.h */

	/*
	 * Writes what module_load() needs beyond the files of tally_write(), which has just been
	 * called with the same destination. A file that an earlier call wrote is only listed.
	 */
	int (*module_store)(struct module *module, const struct destination *destination,
			    struct error *error);
	/*
	 * Makes a module from an output directory alone. It serves every function here, as well as
	 * function_of(), function_name(), tally_create(), tally_load() and tally_write(). The
	 * caller sets its `toolchain`, `id`, `path` and `name`. -ENODATA when the directory is from
	 * a release that did not store enough; the caller then needs the binary. Labels may need
	 * more than totals do.
	 */
	int (*module_load)(const struct stored_module *stored, bool for_labels, struct module **out,
			   struct error *error);
	/*
	 * Completes a module, loaded or read from a binary, whose line tables are in files of their
	 * own. It tries the output directories first, and then `finder`. May be NULL.
	 */
	int (*module_find_tables)(struct module *module, const struct stored_module *stored,
				  size_t stored_count, struct file_finder *finder,
				  struct error *error);
	/*
	 * Twins are modules with different ids that are builds of the same code, so that the
	 * counts, adjustments and labels of one fit the other. Writes MODULE_ID_BYTES that are
	 * equal only for twins, and returns 1. Returns 0 for a module that can have no twin, or
	 * that is damaged; or -ENOMEM. May be NULL.
	 */
	int (*twin_digest)(const struct stored_module *stored, uint8_t *digest);
	/* Whether the module has line tables, and not only counters for PGO. */
	bool (*has_lines)(struct module *module);
	/* Calls `visit` with each source file that evaluation can name. Repeats are allowed. */
	int (*list_sources)(struct module *module,
			    int (*visit)(void *context, const struct source_name *name),
			    void *context, struct error *error);

	/* Adds counts that tally_add() gave, in any order. Negative ones undo mending. */
	int (*tally_add_counts)(struct tally *tally, const struct counts *counts,
				struct error *error);
	/*
	 * Adds a file that the stock runtime wrote. Returns 1 if it did, and 0 if the file is of
	 * another module. NULL for a toolchain whose stock runtime never writes to the directory.
	 */
	int (*tally_add_stock_file)(struct tally *tally, int fd, const char *path,
				    struct error *error);

	/* Gives `sink` every item of the module, run or not, with the tally's adjustments. */
	int (*evaluate_tally)(const struct tally *tally, struct coverage_sink *sink,
			      struct error *error);
	/* The same for a label. */
	int (*evaluate_label)(struct module *module, const struct label_counts *label,
			      struct coverage_sink *sink, struct error *error);
	/*
	 * Tells `visitor` which functions decide the counts of which lines, in the files that
	 * `sink` opens. Stretches can repeat and overlap.
	 */
	int (*list_stretches)(struct module *module, struct coverage_sink *sink,
			      struct stretch_visitor *visitor, struct error *error);

	/*
	 * Merges profiles into the one file that the compiler reads for PGO, with the compiler's
	 * own tool, which may use `temp_path` for its work. NULL when there is no such file.
	 */
	int (*merge_profiles)(const struct profile_file *files, size_t count, const char *temp_path,
			      struct buffer *out, struct error *error);
};
