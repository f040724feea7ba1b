/*
 * What the gcov runtime leaves in its region's note, for the agent's gcov toolchain.
 *
 * After the header comes the environment: "NAME=value" strings, each ending in NUL, for the
 * settings that decide where the .gcda files go. "PWD" is the true working directory, and a
 * variable that a path refers to is listed under that reference, "%q{NAME}".
 *
 * Then come the value-profile sites that were reached. Each site is a run of 64-bit words: its
 * run-time address, its total, the length of its list, and the pairs of a value and its count.
 * Nothing is aligned.
 */
#pragma once

#include <stdint.h>

#define GCOV_NOTE_VERSION 1

enum gcov_note_flags {
	/* the process's run was already counted with an earlier region */
	GCOV_NOTE_RUN_COUNTED = 1,
	GCOV_NOTE_HAS_VALUES = 2, /* all sites are here, as they were at a dump or at the exit */
};

struct gcov_note_header {
	uint32_t version;
	uint32_t flags;
	uint32_t pid; /* as the process knows itself */
	uint32_t environment_bytes;
};
_Static_assert(sizeof(struct gcov_note_header) == 16, "shared with the agent");
