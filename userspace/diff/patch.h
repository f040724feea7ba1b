/*
 * A change to a tree of files, whether it came from git or from a unified diff.
 *
 * Each file has two sides: the old one, before the change, and the new one. A file appears once,
 * however many commits touched it. A line whose ending alone changed is not a changed line.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum patch_side {
	SIDE_OLD,
	SIDE_NEW,
	SIDES
};

enum patch_line_kind {
	PATCH_CONTEXT,
	PATCH_REMOVED,
	PATCH_ADDED
};

struct patch_line {
	/* Without the line's ending. It is in the diff's encoding, so it need not be UTF-8. */
	const char *text;
	/* From 1. On a side that lacks this line, the number of that side's next line. */
	uint32_t numbers[SIDES];
	enum patch_line_kind kind;
	bool had_return; /* the line ended in CR LF */
};

/* Changed lines with up to three lines around them, as a diff is shown. */
struct patch_hunk {
	const struct patch_line *lines; /* a part of the file's `lines` */
	size_t count;
};

struct patch_file {
	/*
	 * NULL on a side where the file does not exist. They differ for a rename or a copy. Once
	 * the change has been matched with a run, both are relative to the root of the project.
	 */
	char *paths[SIDES];
	/* The lines that are known, in order. Removed lines come before those that replace them. */
	struct patch_line *lines;
	size_t line_count, line_capacity;
	struct patch_hunk *hunks;
	size_t hunk_count, hunk_capacity;
	bool is_whole;	   /* `lines` has every line of both sides */
	bool is_copy;	   /* the old path is that of another file, which stays */
	bool is_opaque;	   /* its content changed, but the diff does not say how: a binary file */
	bool is_submodule; /* its lines name commits */
	bool is_untracked; /* git does not know of it yet */
	/* How many leading components of the paths are surely no part of the project, as "b/". */
	unsigned prefix_depth;
	/* The `path` of the report's file for this one, or NULL when no module has it. */
	char *source;
};

/* Start it zeroed. */
struct patch {
	struct patch_file *files;
	size_t file_count, file_capacity;
	/* The blocks that the lines' texts lie in. */
	void **texts;
	size_t text_count, text_capacity;
};

/* The path to show: the new one, or the old one of a deleted file. */
static inline const char *patch_file_path(const struct patch_file *file)
{
	return file->paths[SIDE_NEW] ? file->paths[SIDE_NEW] : file->paths[SIDE_OLD];
}

static inline bool patch_line_is_on(const struct patch_line *line, enum patch_side side)
{
	return line->kind != (side == SIDE_OLD ? PATCH_ADDED : PATCH_REMOVED);
}
