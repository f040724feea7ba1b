/* The variables of the environment from which the agent takes a process's label. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "counters/protocol.h"

/* Points a piece at each one's "NAME=value". Returns how many, at most PROTOCOL_MAX_VARIABLES. */
size_t profkeep_label_list(struct iovec *pieces);

/* A hash of the label that a message would carry now, to tell later whether the label changed. */
uint64_t profkeep_label_digest(void);

/* In a test program of Cargo's, fills in PROTOCOL_CARGO_VARIABLE if the run has left it empty. */
void profkeep_label_pass_down(void);
