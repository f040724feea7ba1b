/*
 * An object's notes: the .gcno file that the compiler writes beside it. For each function the notes
 * have the name, the flow graph, and the source lines of each block of that graph.
 *
 * A library's objects are in many programs, and their notes are ten times the size of their
 * counters. So all who read the same bytes get the same notes, and must not change them.
 */
#pragma once

#include "base/cleanup.h"
#include "base/hash.h"
#include "toolchain/gcov/gcda.h"

#define GCOV_NOTES_MAX_BYTES (1U << 30)

struct gcov_notes_function {
	struct gcda_identity identity;
	const char *name;
	const char *source; /* the file that defines it */
	uint32_t first_line, last_line;
	bool is_artificial; /* made up by the compiler, as an implicit constructor is */
	bool is_in_group;   /* another function starts on its line, as a template's instances do */
	size_t begin, end;  /* the offsets in `bytes` of the records after its first */
};

struct gcov_notes {
	struct buffer bytes;
	uint32_t crc; /* of the bytes */
	struct gcov_format format;
	uint32_t stamp;
	const char *directory; /* where the compiler ran; "" for clang, which does not say */
	struct gcov_notes_function *functions; /* sorted by identity */
	size_t function_count, function_capacity;

	/* For sharing. */
	uint64_t key; /* from the stamp and the size */
	size_t users;
	UT_hash_handle hh;
};

/* Takes over `bytes`, on failure too. 0, -EBADMSG or -ENOMEM. For the main thread only. */
int gcov_notes_create(struct buffer *bytes, struct gcov_notes **out);
/* Frees the notes once their last user has called this. */
void gcov_notes_destroy(struct gcov_notes *notes);
DEFINE_CLEANUP(struct gcov_notes *, gcov_notes_destroy)

/* Reads the file at `path`. -ESTALE when the file is not of the compilation with this stamp. */
int gcov_notes_read(int dir_fd, const char *path, uint32_t stamp, struct gcov_notes **out);
/* Reads the notes from where the compiler put them, given the path of the .gcda as compiled in. */
int gcov_notes_find(const char *data_path, uint32_t stamp, struct gcov_notes **out);
/*
 * Calls `try` with each path at which the compiler can have put the notes, given the path of the
 * .gcda as compiled in. Returns the first result that is not 0.
 */
int gcov_notes_try_paths(const char *data_path, int (*try)(void *context, const char *path),
			 void *context);

/* The function with this identity, or NULL. */
const struct gcov_notes_function *gcov_notes_function(const struct gcov_notes *notes,
						      const struct gcda_identity *identity);

/* The records that follow a function's first, and what each holds. */
enum gcov_notes_tag {
	GCOV_TAG_BLOCKS = 0x01410000,	  /* the number of blocks; in 408*, a word for each */
	GCOV_TAG_ARCS = 0x01430000,	  /* a block; then a block and flags for each arc from it */
	GCOV_TAG_LINES = 0x01450000,	  /* a block; then lines, or 0 and the name of their file */
	GCOV_TAG_CONDITIONS = 0x01470000, /* for each decision, a block and a number of operands */
};

/* A cursor over a function's records, for gcov_notes_record(). */
struct cursor gcov_notes_records(const struct gcov_notes *notes,
				 const struct gcov_notes_function *function);
/* Steps over a record. Returns its tag, with its content in `body`; or 0 at the end. */
uint32_t gcov_notes_record(const struct gcov_notes *notes, struct cursor *records,
			   struct cursor *body);
/* A string in a record; "" for the null string. A string without an end fails the cursor. */
const char *gcov_notes_string(const struct gcov_notes *notes, struct cursor *body);
