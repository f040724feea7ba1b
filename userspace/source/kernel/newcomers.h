/* The agent's side of bpf/newcomers.h: processes that enter its cgroup from outside. */
#pragma once

#include "source/kernel/kernel.h"

void newcomers_handle(struct kernel *kernel, const struct newcomer_record *record);
/* Before a view: has BPF list the files of those that have come to no hook, or reports a loss. */
void newcomers_settle(struct kernel *kernel, struct findings *findings);
