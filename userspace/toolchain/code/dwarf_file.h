/*
 * Opening an untrusted file's DWARF with libdw.
 *
 * libdw reads and inflates all debug sections at once, and ends the process when memory runs out.
 * It also opens the other files that DWARF names, in a way that waits for ever on a FIFO, and maps
 * them, which raises SIGBUS if they shrink. So sizes are checked first, and no other file is read.
 */
#pragma once

#include <elfutils/libdw.h>

#include "toolchain/elf_file.h"

/* How much memory the debug sections take once they are inflated. `elf` is the same file. */
uint64_t dwarf_file_bytes(const struct elf_file *file, Elf *elf);
/*
 * As dwarf_begin_elf(), but libdw will never follow .gnu_debugaltlink. It would still open a .dwo
 * file, so never ask for a skeleton unit's contents.
 */
Dwarf *dwarf_file_begin(const struct elf_file *file, Elf *elf);
