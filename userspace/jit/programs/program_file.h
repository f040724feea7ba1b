/*
 * A real program or library that a recording names. Start here for this folder.
 *
 * perf reads such a file only when it makes a report, and by then the path may lead to another
 * build, whose symbols give wrong names that look right. This folder tells whether a file is the
 * one that was recorded, and copies it to where it is safe:
 *
 *   program_copy.h      to a recording's store, or to a pack
 *   build_id_cache.h    to perf's own cache
 *   recorded_kernel.h   the same for the kernel's symbols
 */
#pragma once

#include <sys/stat.h>

#include "jit/files/perf_data.h"

/* What a recording calls the library that the kernel maps into each process. */
#define VDSO_NAME "[vdso]"

/* Start it zeroed. */
struct program_file {
	bool is_open;
	int fd;
	struct stat status;
	struct perf_file_identity identity; /* all zeros if it has no build id */
	/* The name and the checksum of its separate debug file, from .gnu_debuglink; or NULL. */
	char *debug_name;
	uint32_t debug_checksum;
	uint64_t new_debug_name_offset; /* see program_copy_rename_debug() */
};

/* What a recording knows of a file. */
struct recorded_program {
	const char *path;
	struct perf_file_identity identity;
	uint64_t mapped_ns; /* it was first mapped no later than this, counted from 1970 */
};

/* These return false, and leave `program` closed, unless there is a regular ELF file. */
bool program_file_open(struct program_file *program, const char *path);
/* `fd` stays the caller's, and may have been opened with O_PATH. */
bool program_file_open_fd(struct program_file *program, int fd);
/* The vdso of the running kernel, for a 64-bit process. */
bool program_file_open_vdso(struct program_file *program);
void program_file_close(struct program_file *program);

/*
 * Whether this is the file that was recorded. Without a build id in the recording, it must be the
 * same inode, and unchanged since it was mapped.
 */
bool program_file_is_recorded(const struct program_file *program,
			      const struct recorded_program *recorded);
/* Opens the file at `path` only if it is the one that was recorded. */
bool program_file_open_recorded(struct program_file *program, const char *path,
				const struct recorded_program *recorded);

/* Opens the separate debug file of the program at `path`, from the places where perf looks. */
bool program_file_open_debug(struct program_file *debug, const struct program_file *program,
			     const char *path);

/*
 * Whether two files with one build id name their functions differently. GNU ld does not hash the
 * symbols' names, so without debug data a new name of the same length leaves the id as it was.
 */
bool program_file_is_renamed(const struct program_file *a, const struct program_file *b);

/* Whether the program has debug data, or a separate file of it, and so a build id for its names. */
bool program_file_has_debug_data(const struct program_file *program);

/* Whether only a package manager writes to this path. It never changes a file in place. */
bool program_path_is_installed(const char *path);
/* Whether it is a file of generated code, by profkeep or by `perf inject`. */
bool program_path_is_generated(const char *path);
