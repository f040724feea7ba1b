/* Newcomers: processes that enter the agent's cgroup from outside. See bpf/newcomers.h. */
#pragma once

#include "source/kernel/kernel.h"

void newcomers_handle(struct kernel *kernel, const struct newcomer_record *record);
/* Call before a view. Has BPF list the files of idle newcomers, or else reports a loss. */
void newcomers_settle(struct kernel *kernel, struct findings *findings);
