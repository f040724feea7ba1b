/* Finding the file that BPF saw, in a process that may be in another namespace, or gone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/records.h"

/*
 * Returns an O_PATH descriptor of that very file, unchanged; or -ENOENT. It looks through the
 * agent's own mounts, and those of the processes in `relatives`.
 */
int locate_file(const struct file_record *record, const int *relatives, size_t relative_count);

/* Turns the names in a record, which run from the file upwards, into a path. Free the result. */
char *locate_path(const char *names, size_t size);
/* The path that the record's file has, or had, among the agent's mounts if it can. Free it. */
char *locate_full_path(const struct file_record *record);
/* Converts a record's device from the kernel's encoding to that of makedev(). */
uint64_t locate_device(uint32_t device);
