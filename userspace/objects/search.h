/* The files that may hold code, among some paths and in the folders that those name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct found_file {
	char *path;    /* real and absolute */
	bool is_named; /* it was given by itself, and not only found in a folder */
};

/* Start it zeroed. */
struct found_files {
	struct found_file *items;
	size_t count;
	size_t capacity;
};

void found_files_deinit(struct found_files *files);

/*
 * Adds the file at `path`. For a folder, adds the objects, archives, notes, programs and libraries
 * at any depth in it, but for a build system's checks. Links in a folder are not followed.
 */
int found_files_add(struct found_files *files, const char *path, struct error *error);
/* Sorts the files by path, and drops repeats. */
void found_files_sort(struct found_files *files);
