/*
 * What is on disk after `cover`'s command: the project's sources, and its files of machine code.
 *
 * The build log says which source a file was built from, and names the files outside the project's
 * folder. But a build moves and deletes files, and some were built without the wrappers. So the
 * folders are searched too, and each file is read. Its symbols name its sources, though only by
 * their last component.
 */
#pragma once

#include "base/key_set.h"
#include "cover/build_tree.h"
#include "cover/built_file.h"
#include "cover/workplace.h"
#include "wrapper/build_log.h"

struct source {
	uint64_t modified_ns; /* 0 if it is gone */
	bool is_counted;      /* a file that counts was built from it */
	bool is_dropped;      /* only programs that are out of date have it */
	bool is_missed;	      /* see gaps.h */
	/* When the newest object or archive without counters that names it was written; or 0. */
	uint64_t plain_ns;
	/* The record of a build that left it without counters on purpose; or NULL. */
	const struct build_record *left_alone;
	/* The record of an object of it that is no longer where it was built; or NULL. */
	const struct build_record *moved;
	struct source *next_of_name;
	UT_hash_handle hh, by_name;
	char path[];
};

struct survey {
	const struct workplace *place;
	uint64_t start_ns; /* of the command, by build_log_now_ns() */
	struct build_log log;
	struct build_trees trees;
	struct source *sources, *sources_by_name;
	struct built_file *files;
	struct key_set searched; /* the folders that records' inputs led to */
	bool has_run_any, has_built_any;
};

/*
 * `programs` has the paths of the modules that ran, each with its NUL. 0 or a negative errno. Call
 * survey_deinit() after a failure too.
 */
int survey_init(struct survey *survey, const struct workplace *place, const char *state,
		uint64_t start_ns, const struct buffer *programs);
void survey_deinit(struct survey *survey);

/* These return NULL if there is none. */
struct source *survey_find_source(const struct survey *survey, const char *path);
/* The first of the sources with this last component; `next_of_name` leads to the others. */
struct source *survey_find_named(const struct survey *survey, const char *name);

/* Whether the command itself made this record. */
bool survey_is_new(const struct survey *survey, const struct build_record *record);

/* When the file was last written; 0 if there is no such file. */
uint64_t survey_modified_ns(const char *path);
