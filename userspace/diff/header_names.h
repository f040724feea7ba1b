/* The names of files, as the headers of a unified diff write them. */
#pragma once

#include "diff/patch.h"

/* What the header lines of one file have said. The texts are parts of those lines, or NULL. */
struct header_names {
	const char *git_line;	   /* what follows "diff --git " */
	const char *marked[SIDES]; /* what follows "--- " and "+++ " */
	const char *moved[SIDES];  /* what follows "rename from " and "rename to ", or "copy" */
	bool is_absent[SIDES];	   /* by "new file mode" and "deleted file mode" */
};

/*
 * Sets the `paths` and `prefix_depth` of a file that has its lines. -EBADMSG when the header names
 * no file; or -ENOMEM.
 */
int header_names_apply(const struct header_names *names, struct patch_file *file);
