/*
 * Keeps a machine's hooks busy from outside the tree: it forks, maps memory, makes system calls and
 * takes signals, in bursts. Each time it wakes, it preempts whatever was running.
 *
 * With a number as its argument, it instead prints what a few of those cost, in nanoseconds.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "../tree/common.h"

static void ignore(int number)
{
	(void)number;
}

static void call(void)
{
	getppid();
}

static void map_memory(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	*(volatile char *)page = 1;
	CHECK(munmap(page, 4096) == 0);
}

static void fork_child(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	CHECK(child > 0 && waitpid(child, NULL, 0) == child);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* The best of several tries. */
static void show_cost(const char *name, void (*step)(void), long times)
{
	double best = 0;

	for (int try = 0; try < 7; try++) {
		double start = now_ns();

		for (long i = 0; i < times; i++)
			step();

		double each = (now_ns() - start) / (double)times;

		if (!best || each < best)
			best = each;
	}
	printf("%s %.0f\n", name, best);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		long times = strtol(argv[1], NULL, 10);

		show_cost("getppid", call, 200 * times);
		show_cost("mmap+touch+munmap", map_memory, 10 * times);
		show_cost("fork+exit+wait", fork_child, times);
		return 0;
	}
	signal(SIGUSR1, ignore);
	for (;;) {
		fork_child();
		for (int i = 0; i < 10; i++) {
			map_memory();
			call();
			raise(SIGUSR1);
			usleep(10000);
		}
	}
}
