/* What the test programs share. Each takes the name of a scenario as its first argument. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition,                 \
				strerror(errno));                                                  \
			_exit(99);                                                                 \
		}                                                                                  \
	} while (0)

struct scenario {
	const char *name;
	void (*run)(void);
};
/* clang-format off */
#define SCENARIO(name) {#name, name}
/* clang-format on */

static char **arguments;
static volatile int sink;

/* The leaf whose calls the tests count. */
static __attribute__((noinline)) void hit(void)
{
	sink = 1;
}

static inline void hits(long count)
{
	while (count--)
		hit();
}

static inline long number_argument(int index)
{
	return strtol(arguments[index], NULL, 10);
}

static inline void wait_for_all(void)
{
	while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
		;
}

static inline void say(const char *line)
{
	CHECK(dprintf(STDOUT_FILENO, "%s\n", line) > 0);
}

/* Returns at the end of the file, such as when the last writer of a pipe has died. */
static inline void drain(int fd)
{
	char byte;

	while (read(fd, &byte, 1) > 0)
		;
}

static inline void die(void)
{
	kill(getpid(), SIGKILL);
}

static inline int run_scenario(const struct scenario *scenarios, char **argv)
{
	arguments = argv;
	for (; argv[1] && scenarios->name; scenarios++) {
		if (!strcmp(scenarios->name, argv[1])) {
			scenarios->run();
			return 0;
		}
	}
	return 98;
}
