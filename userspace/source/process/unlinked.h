/*
 * Noticing instrumented programs that are not linked with the runtime, in a run where BPF does not
 * copy their counters. Their stock runtime is then all there is.
 */
#pragma once

#include "collect/collection.h"

/* Where LLVM's runtime is sent to write, in the output directory. */
#define UNLINKED_DIRECTORY "stock"
#define UNLINKED_FILE "kept.profraw"
/* It makes the directory as it starts, so even one that is killed leaves a trace. */
#define UNLINKED_PATTERN UNLINKED_DIRECTORY "/%m/" UNLINKED_FILE

/* Looks at one program, or at what the agent's descendants are running now. */
void unlinked_check_program(struct collection *collection, const char *path);
void unlinked_check_running(struct collection *collection);

/* Moves what the stock runtime wrote into the directory itself, and appends the names to `files`.
 */
void unlinked_gather(struct collection *collection, int dir_fd, unsigned run, json_object *files);
