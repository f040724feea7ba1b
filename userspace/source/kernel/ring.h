/*
 * Reading the BPF ring. BPF cannot wait, and the agent can be busy for a long time with one large
 * file. So when the ring starts to fill, helper threads move the records to a queue in memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct ring;
typedef void ring_handler(void *context, const void *record, size_t size);

/* Once `max_queued_bytes` wait in memory, the ring is left to fill, and BPF drops records. */
int ring_create(int map_fd, size_t max_queued_bytes, struct ring **out, struct error *error);
void ring_destroy(struct ring *ring);

/* Becomes readable when there are records that should not wait for the next ring_drain(). */
int ring_alarm_fd(const struct ring *ring);
/* Whether a drain has ever had to leave records behind, for lack of memory. */
bool ring_has_stalled(const struct ring *ring);
/* Hands over every record so far, in order, and returns how many. */
size_t ring_drain(struct ring *ring, ring_handler *handler, void *context);
