/* The source lines that the notes (the .gcno file) give for each block of a function. */
#pragma once

#include "base/hash.h"
#include "toolchain/gcov/notes.h"
#include "toolchain/reporting.h"

/* A source file that one object's notes name. */
struct gcov_source {
	const char *name;
	void *file;	/* the sink's handle; NULL when the sink does not want the file */
	uint32_t index; /* among the object's sources */
	UT_hash_handle hh;
};

/* The sources of one object. Each is opened in the sink when it is first met. */
struct gcov_sources {
	struct coverage_sink *sink;
	const struct gcov_notes *notes;
	const char *data_path; /* the object's .gcda, as compiled in */
	struct gcov_source *by_name;
	struct gcov_source *last_used;
};

void gcov_sources_deinit(struct gcov_sources *sources);
/* `name` must lie in the notes. Returns 0, -ENOMEM, or the sink's error. */
int gcov_sources_get(struct gcov_sources *sources, const char *name,
		     const struct gcov_source **out);

/* A mention: the notes say that this block has code on this line. */
struct gcov_mention {
	const struct gcov_source *source;
	uint32_t line;
	uint32_t block;
	uint32_t position; /* how many lines the notes list before it for this block */
	/*
	 * How often gcov attaches the block to this line. An attached block takes part in the
	 * line's count (see line_graph.h). The notes list a block's lines
	 * in runs, one for each change of file, and gcov attaches the block to the highest line of
	 * each run. llvm-cov attaches a block to every line, each time that the line is listed.
	 */
	uint32_t attachments;
	/* How often the line gets the block's branches. llvm-cov gives them to the last line. */
	uint32_t branch_sets;
};

struct gcov_mentions {
	struct gcov_mention *items;
	size_t count, capacity;
};

/*
 * Replaces the content of `mentions` with a function's mentions of wanted files, in the order of
 * the notes. Returns 0, -EBADMSG, or the error of gcov_sources_get().
 */
int gcov_mentions_read(struct gcov_mentions *mentions, struct gcov_sources *sources,
		       const struct gcov_notes_function *function);
/* Sorts by source, line and block. */
void gcov_mentions_sort(struct gcov_mentions *mentions);
