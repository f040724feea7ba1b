/*
 * The main program of the many-functions workload; harness.py generates the functions.
 *
 *   INDEX        call 400 functions, spread evenly over the program; which ones depends on INDEX
 *   fork COUNT   the same, then fork that many children, one by one, that call one function each;
 *                prints the seconds that the forks took
 *   hot COUNT    call one function that many times; prints the seconds that the calls took
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CALLED 400

typedef int function(int);
extern function *const functions[];
extern const int function_count;

static volatile int sink;

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void fork_one(int index)
{
	if (fork() == 0) {
		sink = functions[index % function_count](index);
		exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	int number = strtol(argv[argc - 1], NULL, 10), stride = function_count / CALLED;

	for (int i = number % stride; i < function_count; i += stride)
		sink = functions[i](i);
	if (argc < 3)
		return 0;

	double start = seconds();

	if (!strcmp(argv[1], "fork"))
		for (int i = 0; i < number; i++)
			fork_one(i);
	else
		for (int i = 0; i < number; i++)
			sink = functions[0](i);
	printf("%f\n", seconds() - start);
	return 0;
}
