/*
 * Sharing the news of a seccomp filter with modules that were linked with the first released
 * runtime, since such modules can be in the same process.
 *
 * That runtime has no hub. Each of its modules has a flag that says that a filter was installed,
 * and an ELF note of type 1 that holds the distance from the note to the flag. A module uses the
 * main program's flag if the program has such a note, and its own flag otherwise. patchelf moves
 * notes, so a distance is checked before it is used.
 */
#pragma once

/* The main program's flag, or NULL. Calls libc. */
const int *profkeep_released_flag_of_program(void);
/* Sets the flag of each module that has that runtime. Calls libc. */
void profkeep_released_set_flags(void);
