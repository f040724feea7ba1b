/*
 * A large section that the agent keeps in a file of the output directory, and not in memory.
 *
 * A module's coverage mappings are about three times the size of its counters. A run needs them
 * all in NAME.lines, but looks at only a few. The binary cannot serve for that, since it may be
 * overwritten. So the section is first only hashed. Then a thread copies it into the file, while
 * the agent goes on, and checks it against the hash. If the file cannot be written, the thread
 * reads the section into memory after all.
 */
#pragma once

#include <sys/uio.h>
#include <xxhash.h>

#include "base/cursor.h"
#include "toolchain/elf_file.h"

struct llvm_spill;

/* Hashes the section. */
int llvm_spill_create(const struct elf_file *file, const struct elf_section *section,
		      struct llvm_spill **out, struct error *error);
void llvm_spill_destroy(struct llvm_spill *spill);

/* Of the section, padded with zeros to a multiple of 8 bytes. All that follows sees it so. */
XXH128_hash_t llvm_spill_hash(const struct llvm_spill *spill);

/*
 * Starts to copy the section from `file`, into a file that begins with the pieces of `front`. That
 * has a temporary name until llvm_spill_store(). 0 or a negative errno.
 */
int llvm_spill_start(struct llvm_spill *spill, const struct elf_file *file, int dir_fd,
		     const char *name, const struct iovec *front, size_t front_count);

/*
 * These two wait for the copy. The cursor is at `offset`, has at least `size` bytes unless the
 * section ends first, and lasts until the next call. It has failed if the section was lost.
 */
struct cursor llvm_spill_read(struct llvm_spill *spill, uint64_t offset, size_t size);
/*
 * Gives the file its name, or writes it again if it has been removed. 0, -ESTALE if the binary was
 * overwritten before the section had been copied, or another negative errno.
 */
int llvm_spill_store(struct llvm_spill *spill, int dir_fd, const char *name,
		     const struct iovec *front, size_t front_count);
