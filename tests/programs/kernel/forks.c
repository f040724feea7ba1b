/* Forks whose children the counters alone cannot tell apart. The first argument picks one. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNCOUNTED __attribute__((no_profile_instrument_function))

void hit(void)
{
}

static int hit_and_fork(void)
{
	hit();
	return fork();
}

/* 2 calls. After its reset, the child counts exactly what its parent had. */
static UNCOUNTED void repeat(void)
{
	if (!hit_and_fork())
		hit_and_fork();
}

static UNCOUNTED int clone_over_old_frames(void)
{
	volatile char untouched[256];

	(void)untouched;
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

/* 2 calls. The wrapper's return address is still on the stack when the raw clone comes. */
static UNCOUNTED void wrap_then_clone(void)
{
	if (!hit_and_fork())
		_exit(0);
	if (!clone_over_old_frames())
		hit();
}

/* 1 call, and 200 children that die before, in or after their reset. */
static void kill_at_once(void)
{
	hit();
	for (int i = 0; i < 200; i++) {
		int child = fork();

		if (!child)
			for (;;)
				pause();
		for (volatile int wait = 0; wait < i * 200;)
			wait = wait + 1;
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
}

/* 2 calls in the plugin, which the program's wrapper resets only if it is on the same list. */
static void fork_with_plugin(void)
{
	void (*plugin)(void) = (void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin");

	plugin();
	if (!fork())
		plugin();
}

UNCOUNTED int main(int argc, char **argv)
{
#ifdef HANDLER
	pthread_atfork(NULL, NULL, hit);
#endif
	if (!strcmp(argv[1], "repeat"))
		repeat();
	else if (!strcmp(argv[1], "wrap_then_clone"))
		wrap_then_clone();
	else if (!strcmp(argv[1], "kill_at_once"))
		kill_at_once();
	else
		fork_with_plugin();
	while (wait(NULL) > 0)
		;
	return argc > 2 ? raise(SIGKILL) : 0;
}
