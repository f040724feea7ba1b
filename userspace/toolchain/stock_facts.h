/*
 * What a module's file says about its stock runtime: the compiler's own profile writer, such as
 * libgcov. In an unlinked program that code can zero the counters without any system call, so the
 * kernel route needs these facts to know what a later copy of the counters still includes.
 *
 * Addresses are the ELF file's own. `run_once_counter`, `dump_flags` and `list_slot` lie in the
 * module's `sections`, so that every whole snapshot has them. Zero stands for "there is none".
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The bits of the byte at `dump_flags`. */
enum stock_dump_flags {
	STOCK_IS_DUMPED = 1,  /* a dump has finished, and no reset has followed it */
	STOCK_HAS_DUMPED = 2, /* some dump has finished */
};

struct stock_facts {
	/*
	 * The module is linked, so these facts are hardly ever needed, and have not been read yet.
	 * Until they are, they assume the worst. See catalog_read_deferred_facts().
	 */
	bool is_deferred;
	/*
	 * The program's own code refers to a reset function, or the file does not show that it does
	 * not. The stock runtime's own fork and exec wrappers do not count.
	 */
	bool can_reset;
	/*
	 * A counter that is raised once, before the program can first call a reset function, and
	 * never again. As long as it is not zero, there has been no reset.
	 */
	uint64_t run_once_counter;
	/*
	 * Where that may turn out to be, if the facts were deferred. It stays when they are read.
	 */
	uint64_t run_once_candidate;

	/* It may dump before it ends. Only for a runtime without `dump_flags`. */
	bool can_dump;

	/* The rest is for a runtime that resets by itself, after a fork or a failed exec. */

	/* The file may have such wrappers, but does not show where. No address below is set. */
	bool hides_wrappers;
	/* The fork wrapper's code from its call of fork() on: the return address, and its end. */
	uint64_t fork_return;
	uint64_t fork_end;
	/*
	 * For a runtime without `dump_flags`: the function that dumps the module before an exec. A
	 * dump with this function on the stack is followed by an exec, and by a reset if that
	 * fails.
	 */
	uint64_t exec_dump_start;
	uint64_t exec_dump_end;
	/*
	 * For a runtime with `dump_flags`: the function that dumps this module alone, as it ends.
	 */
	uint64_t exit_dump_start;
	uint64_t exit_dump_end;
	/* The module registers code that can count in a child before the wrapper has reset it. */
	bool has_fork_handlers;
	/* It replaces malloc() or the like with code that counts, which a dump then calls. */
	bool has_own_allocator;
	/*
	 * The byte that holds `enum stock_dump_flags`. In a 32-bit file it need not begin a word.
	 */
	uint64_t dump_flags;
	/*
	 * One reset covers all the modules on one list. `list_head` is this module's own copy of
	 * the list's head. Where the dynamic linker may give it another module's, `list_slot` is
	 * the pointer that holds the result. With neither, the module has a list to itself.
	 */
	uint64_t list_head;
	uint64_t list_slot;
	uint8_t pointer_size;
	/* A module joins only a list whose head belongs to a runtime of the same release. */
	uint32_t release;
};
