/* Opens the file behind a mapping that tree_events.h has reported. */
#pragma once

#include "collect/identity.h"
#include "source/process/tree_events.h"

/*
 * Opens the very inode that is mapped, which its path may no longer lead to. Returns a descriptor
 * for reading, or a negative errno.
 */
int event_file_open(const struct tree_event *event, struct identity *identity);
