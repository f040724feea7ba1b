/* Loads the probe on gdb's hook, and attaches it to one process at a time. */
#pragma once

#include <bpf/libbpf.h>
#include <sys/types.h>

#include "jit.skel.h"
#include "jit/probe/hook_file.h"

struct uprobe {
	struct jit_bpf *bpf;
	bool has_multi_links;
};

/* One attachment. */
struct uprobe_link;

/* 0 or a negative errno. */
int uprobe_init(struct uprobe *uprobe);
void uprobe_deinit(struct uprobe *uprobe);

/*
 * Probes all the threads of process `pid`, for as long as its thread `tid` lives: the kernel knows
 * the process by that thread's address space. -ESRCH if the thread has ended.
 */
int uprobe_attach(const struct uprobe *uprobe, pid_t pid, pid_t tid, const struct hook_file *file,
		  struct uprobe_link **link);
/*
 * Detaching takes the kernel about 100 ms, so this leaves the work to a thread and returns at once.
 * Accepts NULL.
 */
void uprobe_detach(struct uprobe_link *link);
