/*
 * The profkeep command in the place of another tool.
 *
 * The folder of the hooks has links to the command under the names of the tools that lead to ctest,
 * and those come first on PATH. Called by such a name, the command adds ctest's hook (see ctest.h),
 * and then becomes the real tool. A shell script would not do, because a shell changes the
 * environment that it passes on.
 */
#pragma once

/* The names of those tools. Ends with NULL. */
extern const char *const shim_tools[];

/*
 * Acts as the shim that argv[0] names. Returns an exit status, unless the process has become the
 * real tool; or -1 at once, if argv[0] is not a shim's name.
 */
int shim_main(char **argv);
