/*
 * Programs that are not linked with the runtime. Where BPF does not copy counters, the files that
 * their stock runtimes write are all that the run has of them. In any run, a sandbox can kill such
 * a program for writing its file.
 */
#pragma once

#include "collect/collection.h"

extern const struct cause cause_unlinked;

/*
 * Gives the files that the stock runtimes wrote their final names in the output directory, and
 * appends the names to `files`. Returns whether any stock runtime had started.
 */
bool unlinked_gather(struct collection *collection, int dir_fd, unsigned run, json_object *files);

/* Adds a note if this process, which has ended, ran an unlinked module and died of SIGSYS. */
void unlinked_explain_death(struct collection *collection, struct process *process);
