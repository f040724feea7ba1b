/*
 * Holding more open files than the limit on descriptors allows.
 *
 * The agent holds a file for each region that is alive, and a large tree has more regions than
 * RLIMIT_NOFILE. But that limit applies to one table of descriptors, and a thread can have a table
 * of its own. So when the main table has its share of files, they all move to the table of a new
 * thread. The agent then reopens such a file through /proc whenever it needs to read it.
 */
#pragma once

#include <stddef.h>

struct held_files {
	size_t capacity; /* when the main table has this many files, they move */
	size_t count;	 /* how many files the main table has now */
	struct held_file *in_main_table;
};

/* Embed this in the file's owner, and do not move it while the file is held. */
struct held_file {
	int fd;
	struct side_table *table; /* the table that `fd` is in; NULL for the main table */
	struct held_file *prev, *next;
};

/* Takes over `fd`. */
void held_files_add(struct held_files *files, struct held_file *file, int fd);
/* Closes the file. */
void held_files_remove(struct held_files *files, struct held_file *file);

/*
 * Returns a descriptor for reading the file, or a negative errno. Pass the result to
 * held_file_return() before the next held_files_add().
 */
int held_file_borrow(const struct held_file *file);
void held_file_return(const struct held_file *file, int fd);
