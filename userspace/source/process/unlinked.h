/*
 * Programs that are not linked with the runtime, and what their stock runtime does: it is all there
 * is in a run where BPF does not copy counters, and a sandbox can kill a program for it in any run.
 */
#pragma once

#include "collect/collection.h"

extern const struct cause cause_unlinked;

/*
 * Moves what the stock runtime wrote into the directory itself, and appends the names to `files`.
 * Returns whether any stock runtime had started.
 */
bool unlinked_gather(struct collection *collection, int dir_fd, unsigned run, json_object *files);

/* Adds a note if this process, which has ended, ran an unlinked module and died of SIGSYS. */
void unlinked_explain_death(struct collection *collection, struct process *process);
