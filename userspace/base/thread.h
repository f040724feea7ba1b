/* Helper threads. They block signals, so that signals from outside go to the main thread. */
#pragma once

#include <pthread.h>

/* Starts a thread with a small stack. 0 or a negative errno. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/*
 * Calls `change` in each thread that thread_start() has started, and last in the calling thread.
 * This is for what the kernel keeps for each thread, such as capabilities. `change` runs in a
 * signal handler. Stops at its first negative result, and returns that; otherwise returns 0.
 */
int thread_change_all(int (*change)(const void *context), const void *context);
