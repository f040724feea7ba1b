/* Putting together the mount table that BPF sends before an exec record. */
#pragma once

#include "bpf/records.h"
#include "collect/tree.h"

/* Adds one mount to the table that is being gathered for the process's next exec record. */
void mount_records_add(struct tree *tree, const struct mount_record *record);
/* Gives the process the mounts that the record says its program has. */
void mount_records_finish(struct process *process, const struct exec_record *record);
