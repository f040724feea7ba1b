/* How much memory this process can have, on this machine and in its cgroup. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct memory {
	uint64_t total_bytes;
	uint64_t free_bytes; /* what can be had without reclaiming any, such as the page cache */
	uint64_t available_bytes; /* that, and the page cache that is easy to reclaim */
	bool has_cgroup_limit;
};

/* A cgroup whose files cannot be read counts as having no limit. */
struct memory memory_measure(void);
