/*
 * Telling the first released runtime of a seccomp filter, and hearing of one from it.
 *
 * That runtime has no hub. Each of its modules has a flag, and an ELF note of type 1 that holds the
 * distance from the note to the flag. A module uses the main program's flag if the program has such
 * a note, and its own otherwise. patchelf moves notes, so a distance is checked before it is used.
 */
#pragma once

/* The main program's flag, or NULL. Calls libc. */
const int *profkeep_released_flag_of_program(void);
/* Sets the flag of each module that has that runtime. Calls libc. */
void profkeep_released_set_flags(void);
