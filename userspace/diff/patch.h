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

#include "diff/digests.h"

/* What each line of a submodule starts with. */
#define SUBMODULE_LINE "Subproject commit "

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
	/* The diff ended early, and its last lines were taken for blank ones. */
	bool is_cut_short;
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

static inline enum patch_side patch_other_side(enum patch_side side)
{
	return side == SIDE_OLD ? SIDE_NEW : SIDE_OLD;
}

/* Gives `line` the numbers in `next`, and advances those of the sides that it is on. */
static inline void patch_line_number(struct patch_line *line, uint32_t next[SIDES])
{
	for (int side = 0; side < SIDES; side++) {
		line->numbers[side] = next[side];
		next[side] += patch_line_is_on(line, side);
	}
}

/* Whether no unknown lines lie between two lines. */
static inline bool patch_line_follows(const struct patch_line *before,
				      const struct patch_line *line)
{
	return before->numbers[SIDE_OLD] + patch_line_is_on(before, SIDE_OLD) ==
	       line->numbers[SIDE_OLD];
}

void patch_deinit(struct patch *patch);
void patch_file_deinit(struct patch_file *file);
/* Leaves the hunks of both stale, until patch_file_finish(). */
void patch_file_swap_lines(struct patch_file *a, struct patch_file *b);

/* The functions below that return an int give -ENOMEM when out of memory, and otherwise 0. */

/* Takes over what `file` owns and zeroes it, unless it fails. */
int patch_add_file(struct patch *patch, struct patch_file *file);
void patch_remove_file(struct patch *patch, size_t index);
/* Takes over a block from malloc(), on failure too. */
int patch_keep_text(struct patch *patch, void *text);
int patch_file_add_line(struct patch_file *file, struct patch_line line);
/*
 * Call this when the lines are all there, or have changed. It turns lines that were removed and
 * added again with another ending into context, and finds the hunks. With `rematch` it looks for
 * equal lines even where nothing suggests that there are any.
 */
int patch_file_finish(struct patch_file *file, bool rematch);

/* How well a version of the file agrees with what the change shows of one side. */
struct patch_fit {
	size_t equal_lines;
	uint32_t first_difference; /* a line of that side, or 0 if they agree */
};

/* Compares the lines of the hunks, or with `wholly` all that are known. */
struct patch_fit patch_file_fit(const struct patch_file *file, enum patch_side side,
				const struct digests *version, bool wholly);
/* The sides that `version` is of, as bits 1 << side. Both if nothing tells them apart. */
unsigned patch_file_sides(const struct patch_file *file, const struct digests *version,
			  bool wholly);
/* The digests of one side of a file that is whole. */
int patch_file_digest(const struct patch_file *file, enum patch_side side, struct digests *out);

/*
 * Makes a file whole from the one at `path`, if that can be read and is of either side. A file with
 * no old side and no lines gets every line as added.
 */
int patch_fill(struct patch *patch, struct patch_file *file, const char *path);
