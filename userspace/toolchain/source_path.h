/*
 * The one rule, for every toolchain, that leads from the name that a compiler recorded to a file.
 *
 * Joining the compiler's directory and the path as text is not enough. A header that is reached
 * through a symbolic link would have two names, and ".." after a link leads somewhere else than the
 * text suggests. A prefix map (-ffile-prefix-map=ROOT=.) makes a path relative to a folder that is
 * not recorded. And the build directory may since have moved. So the rule asks the file system, and
 * takes the first of these that is a file:
 *
 * 1. the recorded name;
 * 2. for a name that a prefix map has made relative, that name from a folder above the build;
 * 3. the same place relative to the object file or the binary, in case the build has moved.
 */
#pragma once

#include "toolchain/reporting.h"

struct source_location {
	char *path; /* absolute, with no symbolic link in it; NULL when no file was found */
	/* It was found by step 3, which can meet another file of the same name. */
	bool is_guess;
};

/* `binary` is the path of the module that names the source. 0 or -ENOMEM. */
int source_path_locate(const struct source_name *name, const char *binary,
		       struct source_location *out);

/* The functions below return a string to free(), or NULL when out of memory. */

/* The directory and the path, joined as they are. */
char *source_path_recorded(const struct source_name *name);
/*
 * An absolute name for `path`, which is taken from the working directory if it is relative.
 * Symbolic links are followed as far as the folders exist, and the rest is worked out as text.
 */
char *source_path_canonical(const char *path);

/* Whether a recorded name means the same to every process: it is absolute, and not in /proc. */
bool source_path_is_fixed(const char *recorded);
/* Whether a path is that of a system header, Rust's standard library or a downloaded crate. */
bool source_path_is_foreign(const char *path);
