/* Starting a background thread. */
#pragma once

#include <pthread.h>

/* It has a small stack, and takes no signals. 0 or a negative errno. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
