/* Has one module's toolchain evaluate counts, and keeps which lines of a question's file ran. */
#pragma once

#include "who/question.h"

/* Start it with `module`, `names` and `question` set, which must outlive it. */
struct line_reader {
	struct module *module;
	struct source_names *names;
	const struct question *question;

	/* What the last reading found, in no order. It has only the question's files. */
	struct read_line {
		const struct question_file *file;
		uint32_t line;
		uint64_t count;
	} * lines;
	size_t line_count, line_capacity;

	/* The functions of that reading; only for a cautious question. */
	struct read_function {
		const struct question_file *file; /* NULL for a file that is not the question's */
		struct line_range lines;
	} * functions;
	size_t function_count, function_capacity;
	size_t started_functions; /* how many were called */

	struct coverage_sink sink;
	struct known_source *sources;
	struct buffer key;
};

void line_reader_deinit(struct line_reader *reader);

/* The `file` of each stretch is a `struct question_file`. */
int line_reader_list_stretches(struct line_reader *reader, struct stretch_visitor *visitor,
			       struct error *error);
int line_reader_read_label(struct line_reader *reader, const struct label_counts *label,
			   struct error *error);
int line_reader_read_tally(struct line_reader *reader, const struct tally *tally,
			   struct error *error);
