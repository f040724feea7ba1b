/*
 * never-run.json and the files that it lists. An entry is one object that has code which never ran,
 * or one file that could not be read. docs/output.md has the formats.
 */
#pragma once

#include "objects/built_object.h"

#define OBJECT_INDEX_FORMAT 1

/* Start it zeroed. */
struct object_index {
	json_object *entries; /* an array; NULL while there are none */
};

void object_index_deinit(struct object_index *index);
size_t object_index_count(const struct object_index *index);
json_object *object_index_entry(const struct object_index *index, size_t at);

/* Appends the entries of a directory, if it has any. `dir_name` is for messages. */
int object_index_load(struct object_index *index, int dir_fd, const char *dir_name,
		      struct error *error);
/* Writes the entries in a fixed order, each once, and removes the files that none of them names. */
int object_index_write(struct object_index *index, int dir_fd, struct error *error);

/* Appends another reference to an entry. 0 or -ENOMEM. */
int object_index_append(struct object_index *index, json_object *entry);
/* Writes the object's tables into the directory, unless they are there, and appends its entry. */
int object_index_add(struct object_index *index, int dir_fd, const struct built_object *object,
		     struct error *error);
/* Appends an entry that says why the file at `path` could not be read. 0 or -ENOMEM. */
int object_index_add_fault(struct object_index *index, const char *path, const char *cause);

/* The path of an entry's object, to free(); NULL when out of memory. */
char *object_entry_path(json_object *entry);
/* Why an entry's file could not be read; NULL if it could. */
const char *object_entry_fault(json_object *entry);
/* Reads an entry that has no fault. Call built_object_deinit() after a failure too. */
int object_entry_read(json_object *entry, int dir_fd, const char *dir_name,
		      struct built_object *out, struct error *error);
