#include "base/thread.h"

#include <signal.h>

#define STACK_BYTES (256 << 10)

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);

	int r = pthread_attr_setstacksize(&attributes, STACK_BYTES)
			?: pthread_attr_setsigmask_np(&attributes, &all)
			?: pthread_create(thread, &attributes, run, context);

	pthread_attr_destroy(&attributes);
	return -r;
}
