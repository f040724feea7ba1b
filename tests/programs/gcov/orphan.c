/*
 * A library, to be preloaded and not instrumented. Its fork handler runs before the runtime's, and
 * holds each child back until its parent has gone. So the agent never learns who the parent was.
 */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static pid_t parent;

static void note_parent(void)
{
	parent = getpid();
}

static void end_parent(void)
{
	_exit(0);
}

static void outlive_parent(void)
{
	while (getppid() == parent)
		sched_yield();
}

__attribute__((constructor)) static void start(void)
{
	pthread_atfork(note_parent, end_parent, outlive_parent);
}
