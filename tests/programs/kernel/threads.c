/*
 * Counts 100 and exits with a second thread alive. That thread counts without end ("counting"),
 * runs without counting ("busy"), or sleeps ("idle"). With "exec" it counts while an exec fails.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define UNCOUNTED __attribute__((no_profile_instrument_function))

static _Atomic int thread_id;

void hit(void)
{
}

static void other(void)
{
}

static UNCOUNTED void *run(void *mode)
{
	int is_idle = !strcmp(mode, "idle"), counts = !is_idle && strcmp(mode, "busy") != 0;

	for (thread_id = gettid();;) {
		if (is_idle)
			pause();
		if (counts)
			other();
	}
}

/* The kernel names a thread's system call only once the thread has left its CPU. */
static UNCOUNTED void wait_until_asleep(void)
{
	char path[64], state[16] = "running";

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread_id);
	while (!strncmp(state, "running", 7)) {
		FILE *file = fopen(path, "r");

		if (!file || !fgets(state, sizeof(state), file))
			_exit(2);
		fclose(file);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	(void)argc;
	for (int i = 0; i < 100; i++)
		hit();
	pthread_create(&thread, NULL, run, argv[1]);
	while (!thread_id)
		;
	if (!strcmp(argv[1], "idle"))
		wait_until_asleep();
	if (argv[2])
		execv("/no/such/file", argv);
	return 0;
}
