/*
 * The list of a process's code, which goes with each copy of a stack: the lines of /proc/self/maps
 * that are of executable mappings.
 *
 * The hub keeps the latest list. So a process can end without reading it again, and still has one
 * after it has lost /proc in a chroot.
 */
#pragma once

#include "counters/hub.h"

/*
 * Makes the first list from what the dynamic loader knows, which is much quicker than /proc; see
 * struct protocol_stack. Leaves it empty unless the caller is the main program, and every library
 * has a build id and an absolute path. Calls libc, so the hub must not be published yet.
 */
void profkeep_code_list_start(struct hub *hub);

/*
 * Reads the list anew, and keeps the old one if /proc cannot be opened. Returns the end of the
 * mapping that holds `address`, or 0. Needs the hub locked, outside a sandbox.
 */
uintptr_t profkeep_code_list_read(uintptr_t address);
