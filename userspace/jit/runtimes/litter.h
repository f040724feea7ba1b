/*
 * Removes the files that runtimes wrote only because of our settings: perf maps, V8's logs, .NET's
 * lists of images, and the folders of LLVM's jitdumps. The store has moved the jitdumps themselves,
 * and has copies of the maps.
 *
 * A file is removed only if it was created during the recording, and its process has ended. No link
 * is followed, since the agent may be root and the folders another user's.
 */
#pragma once

#include <time.h>

#include "base/key_set.h"
#include "jit/naming/tally.h"
#include "jit/runtimes/settings.h"

struct litter {
	const struct runtime_settings *settings;
	struct timespec start;
	/* Where V8's logs may be, each path with its NUL; and whose logs may go. */
	struct buffer folders;
	struct key_set folder_keys;
	struct key_set ended_pids;
};

/* Call this before the command starts. */
void litter_init(struct litter *litter, const struct runtime_settings *settings);
void litter_deinit(struct litter *litter);

/* For each process, after store_gather(); and then once for what is left. Failures are ignored. */
void litter_remove_for(struct litter *litter, const struct process_tally *process);
void litter_remove_rest(struct litter *litter);
