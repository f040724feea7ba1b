/*
 * Processes that leave calls open. Each argument runs one case, in functions of its own.
 *
 * A comment "NAME: N" says that the line runs N times in the case NAME.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int is_running = 1;
static volatile int sink;

/* The signal is pending, and so kills the server in its first wait. */
static void serve(void)
{
	sigset_t none, termination;

	sigemptyset(&none); /* server: 1 */
	sigemptyset(&termination);
	sigaddset(&termination, SIGTERM);
	sigprocmask(SIG_BLOCK, &termination, NULL);
	kill(getpid(), SIGTERM);
	while (is_running)
		sigsuspend(&none); /* server: 1 */
	puts("saving state");	   /* server: 0 */
}

static void spawn(void)
{
	sink++;		  /* spawn: 10 */
	if (fork() == 0)  /* spawn: 10 */
		_exit(0); /* spawn: 10 */
	wait(NULL);	  /* spawn: 10 */
}

static void start(int is_quiet)
{
	if (!is_quiet)
		sink = 1; /* start: 10 */
	else
		sink = 2; /* start: 0 */
	if (!fork())
		exit(0); /* start: 10 */
	wait(NULL);	 /* start: 10 */
}

static void fail(int status)
{
	_exit(status); /* launch: 0 */
}

static int launch(char **words)
{
	int pid = (getuid(), fork()); /* launch: 10 */

	if (!pid) {
		if (chdir("/"))					/* launch: 10 */
			fail(1);				/* launch: 0 */
		execve(words[0], words, words + 1);		/* launch: 10 */
		if (errno == ENOEXEC)				/* launch: 0 */
			execve("/bin/false", words, words + 1); /* launch: 0 */
		if (errno == ENOTDIR) {
			if (words[1])
				fail(2); /* launch: 0 */
			fail(3);	 /* launch: 0 */
		} else {
			fail(4); /* launch: 0 */
		}
	}
	return waitpid(pid, NULL, 0); /* launch: 10 */
}

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
static void borrow(void)
{
	sink++; /* borrow: 10 */
	if (vfork() == 0) {
		sink++; /* borrow: 10 */
		execl("/bin/true", "true", NULL);
		_exit(1); /* borrow: 0 */
	}
	wait(NULL); /* borrow: 10 */
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)

static void step(void)
{
	// clang-format off
	for (int i = 0;
	     i < 2;
	     i += raise(SIGKILL)) /* step: 1 */
		sink++; /* step: 1 */
	// clang-format on
	sink = 3; /* step: 0 */
}

/* Dies under more stack than profkeep copies. */
static void descend(int depth)
{
	volatile char room[4096];

	room[0] = 0; /* descend: 1001 */
	if (depth)
		descend(depth - 1); /* descend: 1000 */
	else
		kill(getpid(), SIGKILL); /* descend: 1 */
	sink += room[0];
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	if (!strcmp(name, "server"))
		serve();
	if (!strcmp(name, "step"))
		step();
	if (!strcmp(name, "descend"))
		descend(1000);
	for (int round = 0; round < 10; round++) {
		if (!strcmp(name, "spawn"))
			spawn();
		if (!strcmp(name, "start"))
			start(0);
		if (!strcmp(name, "launch"))
			launch((char *[]){"/bin/true", NULL});
		if (!strcmp(name, "borrow"))
			borrow();
	}
	return 0;
}
