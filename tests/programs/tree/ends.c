/*
 * Ends and forks at which the runtime can take the stack. The first argument names one. A line that
 * ends in "ran N" runs N times when each of RUNTIME_WAYS in test_stacks.py has run once.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static volatile int steps;
static const char *library_path;

/* Through pointers, so that the compiler does not know that these never return. */
static void (*volatile end_by_exit)(int) = exit;
static void (*volatile end_at_once)(int) = _exit;

static void exits(void)
{
	end_by_exit(0); /* ran 1 */
	steps++;	/* ran 0 */
}

static void execs(void)
{
	execl("/nowhere", "nothing", NULL); /* ran 1 */
	execl("/bin/true", "true", NULL);   /* ran 1 */
	steps++;			    /* ran 0 */
}

static void *fork_and_end(UNUSED void *argument)
{
	int pid = fork(); /* ran 2 */

	if (!pid)		/* ran 4 */
		end_at_once(0); /* ran 2 */
	waitpid(pid, NULL, 0);	/* ran 2 */
	return NULL;
}

static void forks(void)
{
	pthread_t thread;

	fork_and_end(NULL);
	pthread_create(&thread, NULL, fork_and_end, NULL); /* ran 1 */
	pthread_join(thread, NULL);
}

static void forks_in_library(void)
{
	int (*library_fork)(void) = dlsym(dlopen(library_path, RTLD_NOW), "library_fork");
	int pid = library_fork(); /* ran 1 */

	waitpid(pid, NULL, 0); /* ran 2 */
}

void __llvm_profile_reset_counters(void) __attribute__((weak));

static void resets(void)
{
	if (__llvm_profile_reset_counters)
		__llvm_profile_reset_counters();
	end_at_once(0); /* ran 1 */
	steps++;	/* ran 0 */
}

/* The filter allows only exit_group(), and is installed where the runtime cannot see it. */
static void ends_in_sandbox(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	int (*unwrapped)(int, ...) = dlsym(RTLD_NEXT, "prctl");

	if (unwrapped(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
	    unwrapped(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
		abort();
	end_at_once(0); /* ran 1 */
	steps++;	/* ran 0 */
}

/* The runtime cannot take the stacks of the remaining ways. */

static void kill_child(void)
{
	if (!fork()) {
		raise(SIGKILL);
		_exit(1);
	}
	wait(NULL);
}

static void loses_child(void)
{
	kill_child();
	steps++;
}

static void vforks(void)
{
	if (!vfork()) /* NOLINT */
		_exit(0);
}

static void *sleep_for_ever(UNUSED void *argument)
{
	for (;;)
		pause();
}

static void leaves_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, sleep_for_ever, NULL);
}

#define WAY(function) .name = #function, .run = (function)

int main(UNUSED int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{WAY(exits)},	    {WAY(execs)},	    {WAY(forks)},
		{WAY(resets)},	    {WAY(ends_in_sandbox)}, {WAY(forks_in_library)},
		{WAY(loses_child)}, {WAY(vforks)},	    {WAY(leaves_thread)},
	};
	size_t i = 0;

	library_path = argv[2];
	while (strcmp(ways[i].name, argv[1]) != 0)
		i++;
	ways[i].run(); /* ran 6 */
	return 0;      /* ran 3 */
}
