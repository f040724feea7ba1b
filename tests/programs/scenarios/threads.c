/* The steps that start threads. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "interpreter.h"

struct helper {
	struct step step;
	pthread_t starter;
	sem_t has_counted;
	bool must_stop;
};

static void *run_block(void *argument)
{
	struct helper *helper = argument;

	run_steps(helper->step.block);
	return NULL;
}

static void *count_and_park(void *argument)
{
	struct helper *helper = argument;

	module_count(helper->step.operands[0], helper->step.operands[1],
		     strtol(helper->step.operands[2], NULL, 10));
	sem_post(&helper->has_counted);
	for (;;)
		pause();
	return NULL;
}

static void *spin(void *argument)
{
	struct helper *helper = argument;

	module_count(helper->step.operands[0], "spin", 1);
	sem_post(&helper->has_counted);
	while (!__atomic_load_n(&helper->must_stop, __ATOMIC_RELAXED))
		module_count(helper->step.operands[0], "spin", 1);
	return NULL;
}

static void *succeed_leader(void *argument)
{
	struct helper *helper = argument;

	require(pthread_join(helper->starter, NULL) == 0, "pthread_join");
	return run_block(helper);
}

static pthread_t start(void *(*function)(void *), struct helper *helper)
{
	pthread_t thread;

	sem_init(&helper->has_counted, 0, 0);
	require(pthread_create(&thread, NULL, function, helper) == 0, "pthread_create");
	return thread;
}

bool thread_step(const struct step *step)
{
	struct helper helper = {.step = *step, .starter = pthread_self()};

	if (is(step->name, "thread")) {
		pthread_join(start(run_block, &helper), NULL);
	} else if (is(step->name, "park")) {
		start(count_and_park, &helper);
		sem_wait(&helper.has_counted);
	} else if (is(step->name, "spin")) {
		pthread_t thread = start(spin, &helper);

		sem_wait(&helper.has_counted);
		run_steps(step->block);
		__atomic_store_n(&helper.must_stop, true, __ATOMIC_RELAXED);
		pthread_join(thread, NULL);
	} else if (is(step->name, "leader-exits")) {
		/* The system call leaves this stack as it is, and `helper` with it. */
		start(succeed_leader, &helper);
		syscall(SYS_exit, 0);
	} else {
		return false;
	}
	return true;
}
