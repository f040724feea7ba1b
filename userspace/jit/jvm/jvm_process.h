/* A running HotSpot JVM, seen from outside its namespaces. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/proc.h"
#include "base/process_view.h"

struct jvm_process {
	int pid;
	struct process_view view;
	int pidfd;
	int root_fd;
	int tmp_fd; /* its /tmp, which HotSpot uses whatever java.io.tmpdir says */
};

bool jvm_process_is_hotspot(const struct proc_maps *maps);

/* Call jvm_process_deinit() after a failure too. */
int jvm_process_init(struct jvm_process *jvm, int pid, struct error *error);
void jvm_process_deinit(struct jvm_process *jvm);

/*
 * Calls `act` with the JVM's user and group, in this thread only, and returns its result. A JVM
 * trusts only its own user, and root must not write where that user could not.
 */
int jvm_process_act_as_user(const struct jvm_process *jvm, int (*act)(void *context),
			    void *context);
