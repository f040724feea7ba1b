/* The variables through which `cover`, the wrappers and the build tools talk to each other. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

/* Set by `env`: the folder in which it ran, which later commands take for the project's. */
#define PROJECT_VARIABLE "PROFKEEP_PROJECT"
/* Set by `cover`: the folder in which its command works. Each record of the build log has it. */
#define PLACE_VARIABLE "PROFKEEP_PLACE"
/* Set by `cover`: the absolute path of its output directory. See base/kept.h. */
#define OUTPUT_VARIABLE "PROFKEEP_OUTPUT"
/* Set by `cover`, to another value each time. See rustc.c, on procedural macros. */
#define RUN_VARIABLE "PROFKEEP_RUN"

/*
 * A ccache that runs before a wrapper does not see the flags that the wrapper adds. It would store
 * an object without its notes, under the key of a plain compile. So the set-up disables ccache with
 * this value, and a wrapper enables it again for a ccache that runs after.
 */
#define CCACHE_DISABLE_VARIABLE "CCACHE_DISABLE"
#define CCACHE_DISABLE_VALUE "profkeep"

/* Where LLVM's runtime writes when no agent runs. `env` has it write nothing. */
#define PROFILE_VARIABLE "LLVM_PROFILE_FILE"
#define PROFILE_NOWHERE "/dev/null"

/* Cargo puts this program before rustc for the members of its workspace, and for nothing else. */
#define CARGO_WRAPPER_VARIABLE "RUSTC_WORKSPACE_WRAPPER"

static inline bool is_in_cargo_build_script(void)
{
	return getenv("CARGO_CFG_TARGET_ARCH");
}

/* Cargo hides its wrapper from the build script of a package that is not a member. */
static inline bool is_in_cargo_dependency(void)
{
	return is_in_cargo_build_script() && !getenv(CARGO_WRAPPER_VARIABLE);
}
