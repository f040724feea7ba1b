/*
 * The list of what the wrappers have built: one file in the user's state folder, for all projects.
 *
 * A wrapper appends a record before it execs the compiler, so a record says only that a file was
 * meant to be built. Readers check the file. A record is a series of fields, each a letter, a value
 * and a NUL; an empty field ends it. It is appended by one write(), so parallel jobs do not mix.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/hash.h"

enum build_kind {
	BUILD_OBJECT = 'o',  /* from C or C++ */
	BUILD_PROGRAM = 'p', /* or shared library; it has sources if it was compiled in one step */
	BUILD_RUST_PROGRAM = 'r',
	BUILD_RUST_TEST = 't',
	BUILD_RUST_LIBRARY = 'l',
	/* The rest were built without counters, on purpose. */
	BUILD_FOREIGN = 'F',	  /* for another machine */
	BUILD_FREESTANDING = 'S', /* without the C library, which the counters need */
	BUILD_OWN_PROFILE = 'P',  /* with profile flags that exclude ours */
	BUILD_UNKNOWN = 'U',	  /* by a compiler that did not say that it is gcc or clang */
	BUILD_TEXT = 'T',	  /* with -S, or to other output that is not an object */
	BUILD_OTHER = 'O',	  /* from standard input, or as a configure script's trial */
};

static inline bool build_kind_is_rust(enum build_kind kind)
{
	return kind == BUILD_RUST_PROGRAM || kind == BUILD_RUST_TEST || kind == BUILD_RUST_LIBRARY;
}

static inline bool build_kind_has_counters(enum build_kind kind)
{
	return kind == BUILD_OBJECT || kind == BUILD_PROGRAM || build_kind_is_rust(kind);
}

/* Appends the real path of `name`, whose last component need not exist, with its NUL. */
void paths_add_real(struct buffer *paths, const char *name);

/* The clock of the records. It is the one that stamps files. */
uint64_t build_log_now_ns(void);

struct build_record {
	enum build_kind kind;
	uint64_t time_ns;
	const char *place;     /* PLACE_VARIABLE, or "" */
	const char *directory; /* where the compiler ran */
	const char *file;
	/* Under Cargo, the package's name, a space, and its features; otherwise NULL. */
	const char *variant;
	struct buffer sources, inputs; /* real paths; the inputs are what it is linked with */
	UT_hash_handle hh;	       /* by `file` */
};

/*
 * Records that a file is about to be built. This fills in the time, the place and the directory,
 * and takes the file from the working directory. A failure is ignored: `cover` also searches the
 * tree.
 */
void build_log_append(const char *state, struct build_record record);

struct build_log {
	struct buffer text;
	struct build_record *records; /* the latest for each file, oldest first */
};

/*
 * Reads the log, which may be missing. If it has grown large, this also rids it of records that no
 * longer matter. 0 or a negative errno.
 */
int build_log_init(struct build_log *log, const char *state);
void build_log_deinit(struct build_log *log);

/* NULL if there is none. */
struct build_record *build_log_find(const struct build_log *log, const char *file);
