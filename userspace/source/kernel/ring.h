/*
 * Reading the BPF ring. BPF cannot wait, and the agent can be busy for a long time with one large
 * file. So when the ring starts to fill, helper threads move the records to a queue in memory.
 *
 * The queue is short, since what does not fit there can wait in the backlog (see backlog.h). But
 * BPF gets memory for the backlog only while some is free. When little is, the queue grows instead,
 * because the agent's own allocations make the kernel reclaim memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "source/kernel/backlog.h"

struct ring;

int ring_create(int map_fd, const struct backlog *backlog, struct ring **out, struct error *error);
void ring_destroy(struct ring *ring);

/* Becomes readable when there are records that should not wait for the next ring_drain(). */
int ring_alarm_fd(const struct ring *ring);
/* Whether a drain has ever had to leave records behind, for lack of memory. */
bool ring_has_stalled(const struct ring *ring);
/* Hands over every record so far, in order, and returns 0 if there were none. */
size_t ring_drain(struct ring *ring, record_handler *handler, void *context);
