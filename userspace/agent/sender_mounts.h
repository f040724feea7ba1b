/* Without BPF: the mounts that the sender of a region started with. */
#pragma once

#include "collect/tree.h"

/* `module_fd` is the file that the runtime has opened and sent along. */
void sender_mounts_learn(const struct tree *tree, struct process *sender, int module_fd,
			 uint64_t time_ns);
