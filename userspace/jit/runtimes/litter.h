/*
 * Removes the files that runtimes wrote only because of our settings: perf maps, V8's logs, .NET's
 * lists of images, and the folders of LLVM's jitdumps. The store moves the jitdumps themselves, and
 * has copies of the maps.
 *
 * Node's files are in its working directory, where `npm pack` or `git status` would see them. So
 * they go as soon as its jitdump appears, and node goes on writing through its descriptors. The
 * rest goes at the end, if its process has ended.
 *
 * Only what was created during the recording is removed. No link is followed, since the agent may
 * be root and the folders another user's.
 */
#pragma once

#include <time.h>

#include "base/key_set.h"
#include "jit/naming/tally.h"
#include "jit/runtimes/settings.h"
#include "jit/store/store.h"

struct litter {
	const struct runtime_settings *settings;
	struct store *store;
	struct timespec start;
	struct key_set runtimes; /* a key for each pair of a pid and its runtime */
	struct key_set requests; /* likewise, where the process itself asks for the perf map */
};

/* Call this before the command starts. It sets the store's `handle_source`. */
void litter_init(struct litter *litter, const struct runtime_settings *settings,
		 struct store *store);
void litter_deinit(struct litter *litter);

/* Call the first for each process, and then the second, after store_gather(). Neither can fail. */
void litter_note_process(struct litter *litter, const struct process_tally *process);
void litter_remove(const struct litter *litter);
