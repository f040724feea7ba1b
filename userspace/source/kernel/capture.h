/* One snapshot from BPF, put back together: the modules' counters, and the circumstances. */
#pragma once

#include "collect/collection.h"
#include "source/kernel/packed.h"
#include "source/kernel/part_index.h"
#include "source/stack/thread_stack.h"

/*
 * One module in one snapshot.
 *
 * A large module's capture is packed: the chunks of its bulk, which is nearly all of its counters,
 * are in `bulk` and not in `words`. Only births, ends and views are handled in that form. Before
 * anything else looks at a capture, it is unpacked.
 */
struct capture {
	const struct binary *binary;
	struct tracked_module *tracked;
	const struct placement *placement; /* of the module in this very file */
	uint64_t bias; /* its run-time addresses less its addresses in the file */
	const struct file_key *file;
	enum anchor_kind anchor_kind;
	struct snapshot words;
	struct packed bulk; /* at run-time addresses */
	bool is_packed;
	bool has_sums; /* some of its chunks are in a sum, and that has not been accounted for */
	struct extent copied;	  /* run-time addresses; nothing outside them was looked at */
	struct part_index *parts; /* NULL when the names of its files are not known beforehand */
	/* libgcov's state, when it was read apart from the words; else 0 and -1. */
	uint64_t list;
	int dump_flags;
	bool is_on_stack;      /* in a series, whose sets have no stack; see dump_match.h */
	bool is_shared;	       /* it counts in a region, so `words` mean nothing */
	bool is_inherited;     /* from the parent, at a fork */
	bool has_raced_parent; /* it wrote to a region that it had inherited */
	bool has_holes;	       /* some words are missing, which has been reported */
	bool lacks_baseline;   /* so nothing of it was committed; spaces.c sets this */
};

/* One snapshot: a capture for each module, and the circumstances. */
struct capture_set {
	/* The record without its text. For a live process, it is made from `struct space`. */
	struct snapshot_record record;
	struct process *process; /* may be NULL; valid only while the set is being applied */
	struct stack *stack;	 /* at a fork, a dump, or a death within a fork; else NULL */
	char *path;		 /* the path that a dump opens; else NULL */
	char *directory;	 /* the working directory; NULL when it is not known */
	/* The bytes that a dump wrote. Kept only when several modules may have written them. */
	struct buffer written;
	struct capture *captures;
	size_t count;
	size_t capacity;
};

extern const struct cause cause_not_copied;
extern const struct cause cause_ring_full;

/*
 * The bulk of a module: the whole chunks of its `plain` span, at the file's addresses, short of
 * any that holds a word of the stock runtime. Zeros for a module that is too small to pack.
 */
struct extent module_bulk(const struct module *module, const struct placement *placement);

/* Returns a new, empty capture of the file's module at `index`; or NULL. */
struct capture *capture_set_add(struct capture_set *set, const struct binary *binary, size_t index,
				uint64_t bias);
void capture_set_deinit(struct capture_set *set);
/* The capture of the same module at the same address as `other`; or NULL. */
const struct capture *capture_set_find(const struct capture_set *set, const struct capture *other);

/* Moves the bulk into `words`. Summed chunks are left out. 0 or -ENOMEM. */
int capture_unpack(struct capture *capture);

/* Whether a run-time address lies in the module's code or constants, which precede its counters. */
bool capture_has_address(const struct capture *capture, uint64_t address);
/* Whether BPF looked at all of these addresses of the file. */
bool capture_covers(const struct capture *capture, uint64_t address, uint64_t size);
/* Whether BPF looked at all of the module's counters. */
bool capture_is_whole(const struct capture *capture);

/*
 * A checksum of one part's counters. Adding two sets of counters adds their checksums, and the
 * address at which the part is linked makes no difference.
 */
uint64_t capture_sum_part(const struct capture *capture, int part);
/* The module's `enum stock_dump_flags`, or -1 when the capture does not show them. */
int capture_dump_flags(const struct capture *capture);
/* The pointer that lies `depth` bytes into the stack, in the width of this module; or 0. */
uint64_t capture_stack_word(const struct capture *capture, const struct stack *stack, size_t depth);

static inline const struct stock_runtime *module_stock_runtime(const struct module *module)
{
	return module->toolchain->stock_runtime;
}

/* Whether the module's stock runtime writes a file for each part, as libgcov does. */
static inline bool module_dumps_parts(const struct module *module)
{
	return module_stock_runtime(module)->dump;
}

/* Whether it also does so in place, and keeps no flags; see struct stock_dump. */
static inline bool module_dumps_in_place(const struct module *module)
{
	return module_dumps_parts(module) && module_stock_runtime(module)->dump->is_in_place;
}

/* Whether the dump's `header` holds the first bytes that were put into its file. */
static inline bool dump_has_header(const struct dump *dump)
{
	return dump->flags & (DUMP_WRITTEN | DUMP_UNMAPPED);
}
