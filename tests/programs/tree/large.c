/* A program whose counters the test pads out to megabytes. */
#include <stdint.h>
#include <sys/stat.h>

#include "common.h"

/* The program's own counters lie within this many words of the section's ends. */
#define MARGIN 1024

extern uint64_t __start___llvm_prf_cnts[], __stop___llvm_prf_cnts[];

/* Adds 1, 2 or 3 to each counter of the padding. */
static void count_everywhere(void)
{
	size_t count = __stop___llvm_prf_cnts - __start___llvm_prf_cnts;

	for (size_t i = MARGIN; i < count - MARGIN; i++)
		__start___llvm_prf_cnts[i] += 1 + i % 3;
	hit();
}

/* The memory that the memfd behind the counters takes. Only root may look. */
static long region_kib(void)
{
	uintptr_t counters = (uintptr_t)__start___llvm_prf_cnts, start, end;
	FILE *maps = fopen("/proc/self/maps", "r");
	struct stat status;
	char path[64];

	CHECK(maps);
	do
		CHECK(fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2);
	while (counters >= end);
	fclose(maps);
	snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", start, end);
	CHECK(stat(path, &status) == 0);
	return status.st_blocks / 2;
}

/* Shows the memory of the parent's region, and of its child's. */
static void fork_idle_child(void)
{
	count_everywhere();
	dprintf(STDOUT_FILENO, "%ld\n", region_kib());
	if (fork() == 0) {
		hit();
		dprintf(STDOUT_FILENO, "%ld\n", region_kib());
		die();
	}
	wait_for_all();
}

/* around COMMAND: counts before the command and after it, and calls through a pointer. */
static void around(void)
{
	void (*volatile target)(void) = count_everywhere;

	target();
	CHECK(system(arguments[2]) == 0); /* NOLINT: the test's own command */
	target();
}

/* burst COUNT COMMAND: that many children count everywhere, and all die after the command. */
static void burst(void)
{
	int counted[2], released[2];

	CHECK(pipe(counted) == 0 && pipe(released) == 0);
	for (long i = 0; i < number_argument(2); i++) {
		pid_t child = fork();

		CHECK(child >= 0);
		if (child)
			continue;
		count_everywhere();
		close(counted[1]);
		close(released[1]);
		drain(released[0]);
		die();
	}
	close(counted[1]);
	drain(counted[0]);
	CHECK(system(arguments[3]) == 0); /* NOLINT: the test's own command */
	close(released[1]);
	wait_for_all();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(fork_idle_child), SCENARIO(around), SCENARIO(burst), {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
