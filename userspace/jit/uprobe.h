/* Loads the probe on gdb's hook, and attaches it to one process at a time. */
#pragma once

#include <bpf/libbpf.h>
#include <sys/types.h>

#include "jit.skel.h"
#include "jit/hook_file.h"

struct uprobe {
	struct jit_bpf *bpf;
	bool has_own_links;
};

/* One of the two, as `has_own_links` says. */
struct uprobe_link {
	int fd;
	struct bpf_link *perf_link;
};

int uprobe_init(struct uprobe *uprobe);
void uprobe_deinit(struct uprobe *uprobe);

/* -ESRCH if the process has ended. */
int uprobe_attach(const struct uprobe *uprobe, pid_t pid, const struct hook_file *file,
		  struct uprobe_link **link);
/* Returns at once; the kernel takes about 100 ms over it, in the background. Accepts NULL. */
void uprobe_detach(struct uprobe_link *link);
