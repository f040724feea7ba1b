/* The standard streams of profkeep's own processes, and the sockets between those processes. */
#pragma once

/*
 * Opens /dev/null in the place of each standard stream that is closed, so that no file of
 * profkeep's gets that number. The command still finds the stream closed.
 */
void streams_reserve(void);
/* Points standard input and output at /dev/null, so that only the command holds them open. */
void streams_detach(void);

/*
 * Forks, and gives each process its own end of a socket pair in `fd`. Returns the pid as fork()
 * does, or a negative errno.
 */
int streams_fork_with_socket(int *fd);
