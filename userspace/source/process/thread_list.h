/* The threads of one process that have not exited, oldest first. Start it zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct thread_list {
	int *ids;
	size_t count;
	size_t capacity;
};

void thread_list_deinit(struct thread_list *threads);

bool thread_list_has(const struct thread_list *threads, int tid);
/* Does nothing if the thread is there. 0 or -ENOMEM. */
int thread_list_add(struct thread_list *threads, int tid);
void thread_list_remove(struct thread_list *threads, int tid);
/* Adds the threads that /proc has for `pid`. 0 or a negative errno. */
int thread_list_read(struct thread_list *threads, int pid);
