/*
 * Takes the steps in its arguments, in order:
 *
 *   NUMBER        call hit() so often
 *   NAME=VALUE    set a variable
 *   cd DIR, chroot DIR, library PATH
 *   dump, reset   call libgcov; the second only when built with -DRESETS
 *   kill, spin    die by SIGKILL, or in a loop
 *   wait          write a line, and read one
 *   fork          the child goes on up to "join", and then the parent goes on from there
 *   exec          go on in a new image
 *   no-exec       fail to exec
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void __gcov_dump(void);
void __gcov_reset(void);

static volatile long sink;

__attribute__((noinline)) void hit(void)
{
	sink++;
}

static void (*volatile indirect)(void) = hit;

/* Dies between two calls, where GCC expects nothing to end. */
static void spin(void)
{
	static char byte, *volatile places[] = {&byte, &byte, &byte, NULL};

	sink = 0;
	for (int i = 0; i < 3; i++) {
		*places[sink++] = 1; /* in the loop */
		if (sink % 2) {
			if (sink % 2)
				*places[sink++] = 2; /* NOLINT: this is the crash */
			else
				*places[sink++] = 3;
		}
	}
}

static char **after_fork(char **step)
{
	if (fork() == 0)
		return step;
	wait(NULL);
	while (step[1] && strcmp(*step, "join") != 0)
		step++;
	return step;
}

static void call_library(const char *path)
{
	void (*function)(void) = (void (*)(void))dlsym(dlopen(path, RTLD_NOW), "hit");

	function();
}

int main(int argc, char **argv)
{
	char byte;

	for (char **step = argv + 1; step < argv + argc && *step; step++) {
		for (long calls = atol(*step); calls > 0; calls--)
			indirect();
		if (strchr(*step, '='))
			putenv(*step);
		else if (!strcmp(*step, "cd") && chdir(*++step) < 0)
			return 1;
		else if (!strcmp(*step, "chroot") && chroot(*++step) < 0)
			return 2;
		else if (!strcmp(*step, "wait") && (write(1, "\n", 1) < 0 || read(0, &byte, 1) < 0))
			return 3;
		else if (!strcmp(*step, "dump"))
			__gcov_dump();
#ifdef RESETS
		else if (!strcmp(*step, "reset"))
			__gcov_reset();
#endif
		else if (!strcmp(*step, "kill"))
			raise(SIGKILL);
		else if (!strcmp(*step, "spin"))
			spin();
		else if (!strcmp(*step, "fork"))
			step = after_fork(step);
		else if (!strcmp(*step, "join"))
			break;
		else if (!strcmp(*step, "exec"))
			execv("/proc/self/exe", step);
		else if (!strcmp(*step, "no-exec"))
			execv("/no/such/file", step);
		else if (!strcmp(*step, "library"))
			call_library(*++step);
	}
	return 0;
}
