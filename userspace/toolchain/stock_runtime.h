/*
 * How a toolchain's stock runtime behaves. That is the compiler's own profile writer, such as
 * libgcov, which stays in charge of a program that is not linked with profkeep's runtime.
 *
 * A stock runtime adds its earlier file into the counters before it writes, and the kernel route
 * must see that happen. It recognises two ways, by the system calls that they make:
 *
 *   a dump    opens, reads, rewrites and closes one file for each part of a module
 *   a merge   maps one file for the whole module, unmaps it, and writes it anew
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "toolchain/findings.h"

#define STOCK_MAX_VERSIONS 8

struct stock_dump {
	const char *suffix; /* of each file's name; at most 7 bytes */
	uint32_t magic;	    /* a file's first word */
	char pattern_mark; /* a compiled-in name that has this character is completed at run time */
	/*
	 * Without this, the runtime opens its file with O_CREAT, reads it and writes it. It keeps
	 * the flags that stock_facts.h describes, and never dumps twice without a reset.
	 *
	 * With this, it rewrites an existing file in place, through a shared mapping, and writes
	 * only a new file. It calls getpid() in between opening and either of those. It keeps no
	 * flags.
	 */
	bool is_in_place;
	/* The losses that a dump can end in. */
	const struct cause *killed_while_writing;
	const struct cause *write_failed;
	const struct cause *unclear_part; /* nothing shows which part a file was opened for */
};

struct stock_merge {
	const char *suffix;	 /* of the names of its files */
	uint64_t magic;		 /* a file's first word */
	uint64_t variable_bits;	 /* of `magic`, which can have either value */
	uint32_t least_bytes;	 /* the size of the shortest header */
	uint32_t version_offset; /* of a word in the header, whose low half is the version */
	uint64_t foreign_bits;	 /* of that word: they mark modes that profkeep refuses */
	/*
	 * The header holds a run-time address inside the module that wrote it. These are its
	 * offsets in `oldest_version` and in each version after that, or 0 for an unknown version.
	 */
	uint32_t oldest_version;
	uint8_t address_offsets[STOCK_MAX_VERSIONS];
	/* The loss when the runtime maps the file writable, and counts there. */
	const struct cause *counts_in_file;
};

struct stock_runtime {
	const char *name; /* for messages */
	/* At most one of these two is set. */
	const struct stock_dump *dump;
	const struct stock_merge *merge;

	/*
	 * Appends the NUL-terminated "NAME=value" strings that make the runtime write below the
	 * output `directory`, or nowhere when that is NULL. A choice of the user's stays, but one
	 * that an outer profkeep run has made may be replaced. NULL when it cannot be redirected.
	 */
	void (*redirect)(const char *directory, bool has_outer_run, struct buffer *environment);
	/*
	 * Gives the redirected files their final names in the output directory. Calls `found` for
	 * each module whose runtime had started, with its file's name, or with NULL if it wrote
	 * nothing. `run` counts from 1, and rises with each --append. NULL when `redirect` is.
	 */
	void (*gather)(int dir_fd, unsigned run, void (*found)(void *context, const char *name),
		       void *context);
};
