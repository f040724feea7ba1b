/*
 * Reads unified diffs: those of git, `git format-patch`, GNU diff, Mercurial and Subversion.
 *
 * The header of a hunk says how many lines it has, so a line of content is never taken for a
 * header. Text between files, such as a commit's message, is skipped.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "diff/patch.h"

/*
 * Adds the diff's files to `patch`, and takes over the content of `text`, which has a NUL after its
 * last byte. `name` is for messages. -EBADMSG for text that is not a whole unified diff; an empty
 * text is a diff of nothing.
 */
int unified_parse(struct patch *patch, struct buffer *text, const char *name, struct error *error);
