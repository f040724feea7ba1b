/*
 * Calls hit() 100 times, resets its counters, calls hit() once more, and prints how often the
 * runtime moved to a new region. The argument says what a second thread does meanwhile:
 *
 * - "sleeps": nothing;
 * - "wakes": it is asleep before and after the reset, but runs in the middle of it;
 * - "chroot": it runs all the time, and /proc cannot be seen.
 *
 * Link with --wrap=profkeep_content_sequel, which the runtime calls in the middle of a move.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define UNCOUNTED __attribute__((no_profile_instrument_function))

void __llvm_profile_reset_counters(void);
int __real_profkeep_content_sequel(const void *region);

static const char *mode;
static sem_t alarm_bell;
static _Atomic int thread_id, rounds;
static int moves;

void hit(void)
{
}

static UNCOUNTED bool is_mode(const char *name)
{
	return !strcmp(mode, name);
}

static UNCOUNTED void *run(void *unused)
{
	for (thread_id = gettid();;) {
		rounds++;
		if (!is_mode("chroot"))
			sem_wait(&alarm_bell);
	}
	return unused;
}

/* The kernel names a thread's system call only once the thread has left its CPU. */
static UNCOUNTED void wait_until_asleep(int round)
{
	char path[64], state[16] = "running";

	while (rounds < round)
		;
	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread_id);
	while (!strncmp(state, "running", 7)) {
		FILE *file = fopen(path, "r");

		if (!file || !fgets(state, sizeof(state), file))
			_exit(2);
		fclose(file);
	}
}

UNCOUNTED int __wrap_profkeep_content_sequel(const void *region)
{
	moves++;
	if (is_mode("wakes")) {
		sem_post(&alarm_bell);
		wait_until_asleep(2);
	}
	return __real_profkeep_content_sequel(region);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	mode = argv[argc - 1];
	for (int i = 0; i < 100; i++)
		hit();
	if (sem_init(&alarm_bell, 0, 0) || pthread_create(&thread, NULL, run, NULL))
		return 2;
	if (!is_mode("chroot"))
		wait_until_asleep(1);
	else if (chroot("."))
		return 2;
	__llvm_profile_reset_counters();
	hit();
	printf("%d", moves);
	return 0;
}
