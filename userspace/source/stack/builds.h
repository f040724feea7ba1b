/*
 * Finding a file that a process has named by its path and its build id.
 *
 * Nearly every process names the same few libraries, and a build id stands for the content. So the
 * latest answers are kept, and giving one again takes no system call.
 */
#pragma once

#include "collect/catalog.h"

#define BUILDS_REMEMBERED 32

/* Start it zeroed. It owns nothing. */
struct builds {
	struct known_build {
		uint32_t digest; /* see protocol_digest() */
		uint32_t path_hash;
		struct binary *binary;
	} known[BUILDS_REMEMBERED];
	size_t added_count;
};

bool build_is_in_file(int fd, uint32_t digest);

/* NULL unless it has been added. */
struct binary *builds_find(const struct builds *builds, const char *path, uint32_t digest);
void builds_add(struct builds *builds, const char *path, uint32_t digest, struct binary *binary);
/* Opens the file, in our own mounts or else in those of the process. A descriptor, or -ENOENT. */
int builds_open(int pid, const char *path, uint32_t digest);
