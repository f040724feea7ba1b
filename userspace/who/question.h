/* What `who` is asked: a function, or some lines of some sources. */
#pragma once

#include "diff/line_range.h"
#include "report/source_names.h"

#define SPOT_MAX_CHOICES 3

/* Lines of a source, which a label must have run to be named. */
struct spot {
	/* Only the first of these that has counted lines in a module is used there. */
	struct line_range choices[SPOT_MAX_CHOICES];
	size_t choice_count;
	/* The lines of the function around the spot; or else all those of the choices. */
	struct line_range scope;
	/* `scope` is a function. That is enough for a label whose lines are not sure. */
	bool is_in_function;
	/* The code has changed. If no choice has counted lines, all of `scope` is used. */
	bool is_needed;
	uint32_t changed_line; /* for messages */

	/* The results. */
	bool has_code;	     /* some module counts lines in `scope` */
	bool is_inlined;     /* GCC counts those lines in a caller, where it can fold them away */
	bool ran_unlabelled; /* under no label */
};

/* Start it zeroed. */
struct spots {
	struct spot *items;
	size_t count, capacity;
};

struct question_file {
	char *path;	   /* as a report names the source */
	char *tail;	   /* also any source whose path ends in these components; or NULL */
	const char *shown; /* borrowed; for messages */
	struct spots spots;
};

/* Start it zeroed. */
struct question {
	const char *function; /* borrowed; or NULL */
	struct question_file *files;
	size_t file_count, file_capacity;
	/* It is about a change, where a label too many is better than one too few. */
	bool is_cautious;
};

void question_deinit(struct question *question);

/* Reads FUNCTION, FILE, FILE:LINE or FILE:FIRST-LAST. `text` must outlive the question. */
int question_parse(struct question *question, const char *text, struct error *error);
/* Copies `path`. The result is valid until the next call; NULL when out of memory. */
struct question_file *question_add_file(struct question *question, const char *path);
/* The file that a source is, or NULL. May change the text of `display`. */
struct question_file *question_find_file(const struct question *question,
					 struct source_display *display);

/* 0 or -ENOMEM. */
int spots_add(struct spots *spots, struct spot spot);
