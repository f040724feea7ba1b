/*
 * Runs the command in its first argument from a forked child that has sleeping threads. A line that
 * ends in "ran N" has run N times by then. With a second argument, one more thread keeps running.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static sem_t arrived;

static void *sleep_for_ever(UNUSED void *argument)
{
	for (sem_post(&arrived);;)
		pause();
}

static void *(*volatile sleeper)(void *) = sleep_for_ever;

static void *run_sleeper(UNUSED void *argument)
{
	sleeper(NULL); /* ran 20 */
	return NULL;   /* ran 0 */
}

static void *spin(UNUSED void *argument)
{
	for (sem_post(&arrived);;)
		continue;
}

static void *(*volatile spinner)(void *) = spin;

static void *run_spinner(UNUSED void *argument)
{
	spinner(NULL);
	return NULL;
}

static void start_thread(void *(*function)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, function, NULL);
	sem_wait(&arrived);
}

int main(int argc, char **argv)
{
	int status = 0;

	sem_init(&arrived, 0, 0); /* ran 1 */
	if (fork() == 0) {
		for (int i = 0; i < 20; i++)
			start_thread(run_sleeper);
		if (argc > 2)
			start_thread(run_spinner);
		status = system(argv[1]); /* ran 1 */
		_exit(status != 0);	  /* ran 0 */
	}
	wait(&status);	    /* ran 1 */
	return status != 0; /* ran 0 */
}
