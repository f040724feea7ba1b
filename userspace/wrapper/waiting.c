#include "wrapper/waiting.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void end_like(int wait_status)
{
	if (WIFEXITED(wait_status))
		exit(WEXITSTATUS(wait_status));
	/* The compiler's core file is the one that matters. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	signal(WTERMSIG(wait_status), SIG_DFL);
	raise(WTERMSIG(wait_status));
	exit(128 + WTERMSIG(wait_status));
}

bool waiting_for_tool(void)
{
	/* A process that ignores this signal cannot wait. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t child = fork();
	int status;

	if (child <= 0) {
		signal(SIGCHLD, on_child);
		/* A build that stops the wrapper means to stop the compiler. */
		if (child == 0)
			prctl(PR_SET_PDEATHSIG, SIGTERM);
		return false;
	}
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		exit(EXIT_FAILURE);
	if (status != 0)
		end_like(status);
	return true;
}
