/* All the lines of one function's blocks, in every file, to look up by block or by line. */
#pragma once

#include "toolchain/gcov/mentions.h"

/* Start with a zeroed struct, which can then be reused. Do not move it once it has been read. */
struct gcov_line_table {
	struct gcov_mentions by_block; /* by block, and then by position */
	struct gcov_mentions by_line;  /* by line, source and block */

	struct coverage_sink sink; /* wants every file */
	struct gcov_sources sources;
};

/* A run of a table's mentions. */
struct gcov_mention_range {
	const struct gcov_mention *first, *end;
};

void gcov_line_table_deinit(struct gcov_line_table *table);
/* Returns 0, -ENOMEM, or -EBADMSG, which includes a block that is not below `block_count`. */
int gcov_line_table_read(struct gcov_line_table *table, const struct gcov_notes *notes,
			 const struct gcov_notes_function *function, size_t block_count);

struct gcov_mention_range gcov_line_table_block(const struct gcov_line_table *table,
						uint32_t block);
/* The mentions of a line number, in any file. */
struct gcov_mention_range gcov_line_table_line(const struct gcov_line_table *table, uint32_t line);
/* The block's first mention of the same line as `line`, or NULL. */
const struct gcov_mention *gcov_line_table_find(const struct gcov_line_table *table, uint32_t block,
						const struct gcov_mention *line);

#define GCOV_FOR_EACH_MENTION(mention, range)                                                      \
	for (const struct gcov_mention *(mention) = (range).first; (mention) != (range).end;       \
	     (mention)++)

static inline bool gcov_is_same_line(const struct gcov_mention *a, const struct gcov_mention *b)
{
	return a->source == b->source && a->line == b->line;
}
