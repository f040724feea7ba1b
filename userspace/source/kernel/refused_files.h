/*
 * The files with a module that profkeep has refused, and whose stock runtime's profiles may be
 * salvaged (see salvage.h). They supply the bytes that BPF could not read in a process.
 */
#pragma once

#include "collect/catalog.h"

/* So many of the latest files stay open, since a suite may delete each once it has run. */
#define REFUSED_FILES_MAX_OPEN 128

struct refused_files {
	struct refused_file *files;
	struct refused_file *open[REFUSED_FILES_MAX_OPEN]; /* a ring */
	size_t open_count;				   /* how many have ever entered the ring */
};

void refused_files_deinit(struct refused_files *refused);

/* Whether the binary has such a module. `binary` may be NULL. */
bool refused_files_wants(const struct binary *binary);
/* Remembers the file, if it has such a module. `path_fd` is an O_PATH descriptor of it. */
void refused_files_add(struct refused_files *refused, const struct file_key *key,
		       const struct binary *binary, int path_fd);
bool refused_files_has(const struct refused_files *refused, const struct file_key *key);

/*
 * Reads what the loader has put at a run-time address, if that lies in `mapping`. False if it does
 * not, or if the file is no longer what the process ran.
 */
bool refused_files_read(struct refused_files *refused, const struct mapping *mapping,
			uint64_t address, void *out, size_t size);
