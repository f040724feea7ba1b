/* A file of machine code in the project, and the sources that it names. */
#pragma once

#include "base/cleanup.h"
#include "cover/build_tree.h"
#include "wrapper/build_log.h"

enum built_shape {
	SHAPE_OBJECT,
	SHAPE_ARCHIVE,
	SHAPE_LINKED,
	SHAPES,
};

struct built_file {
	uint64_t modified_ns;
	enum built_shape shape;
	struct build_tree *tree;	   /* or NULL */
	const struct build_record *record; /* or NULL */
	bool is_instrumented;		   /* in any of its parts */
	unsigned counters;		   /* the `counter_kinds` of all its parts */
	bool has_run;
	bool is_of_build_script; /* of a Cargo package that the wrappers built */
	bool is_counted;	 /* the result of selection.h */
	/* The last components of its sources, each with its NUL: those with counters, and the rest.
	 */
	struct buffer names, plain_names;
	UT_hash_handle hh;
	char path[];
};

/*
 * Reads what the file itself tells; survey.h fills in the rest. Leaves *out alone if the file is
 * not machine code. 0 or -ENOMEM.
 */
int built_file_create(const char *path, struct built_file **out);
void built_file_destroy(struct built_file *file);

DEFINE_CLEANUP(struct built_file *, built_file_destroy)
