#include "launch/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/macros.h"

int signals_take(struct signal_state *saved)
{
	static const int taken[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				    SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD};
	/* Children of a process that ignores SIGCHLD leave no status. */
	struct sigaction plain = {.sa_handler = SIG_DFL};
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaddset(&set, taken[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaddset(&set, number);
	if (sigprocmask(SIG_BLOCK, &set, &saved->mask) < 0 ||
	    sigaction(SIGCHLD, &plain, &saved->on_child) < 0)
		return -errno;

	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

void signals_restore(const struct signal_state *saved)
{
	sigaction(SIGCHLD, &saved->on_child, NULL);
	sigprocmask(SIG_SETMASK, &saved->mask, NULL);
}

bool signals_is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int signals_next(int signal_fd)
{
	struct signalfd_siginfo info;

	return read(signal_fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}
