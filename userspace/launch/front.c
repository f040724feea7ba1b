#include "launch/front.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/log.h"
#include "launch/child.h"
#include "launch/exit_status.h"

#define WITNESS_WAIT_MS 1000

struct front {
	int signal_fd;
	int collector_pid, collector_fd;
	int witness_pid, witness_fd;
	int command_pid; /* 0 until it is needed, which is when the collector has died */
};

void detach_input_and_output(void)
{
	_cleanup_close_ int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null > STDOUT_FILENO) {
		dup2(null, STDIN_FILENO);
		dup2(null, STDOUT_FILENO);
	}
}

/* Returns the pid as fork() does, and in each process its own end of a socket pair. */
static int fork_linked(int *fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;

	int pid = fork();

	if (pid < 0)
		pid = -errno;
	close(ends[pid != 0]);
	*fd = ends[pid == 0];
	return pid;
}

static int run_witness(int fd)
{
	struct timespec now = {0};
	sigset_t set;
	int number;

	close_range(0, fd - 1, 0);
	close_range(fd + 1, ~0U, 0);
	while (TEMP_FAILURE_RETRY(recv(fd, &number, sizeof(number), 0)) == sizeof(number)) {
		sigemptyset(&set);
		sigaddset(&set, number);

		bool has_it = sigtimedwait(&set, NULL, &now) == number;

		send(fd, &has_it, sizeof(has_it), MSG_NOSIGNAL);
	}
	return 0;
}

/* The kernel signals a group from its newest member back, so the witness has it before we do. */
static bool went_to_the_whole_job(const struct front *front, int number)
{
	struct pollfd answer = {front->witness_fd, POLLIN, 0};
	bool has_it = false;

	return front->witness_pid > 0 &&
	       send(front->witness_fd, &number, sizeof(number), MSG_NOSIGNAL) > 0 &&
	       poll(&answer, 1, WITNESS_WAIT_MS) > 0 &&
	       recv(front->witness_fd, &has_it, sizeof(has_it), 0) > 0 && has_it;
}

static void pass_on(const struct front *front, int number)
{
	/* Negative when the command has it: the collector may still stop waiting for the others. */
	int order = went_to_the_whole_job(front, number) ? -number : number;

	if (!front->command_pid)
		send(front->collector_fd, &order, sizeof(order), MSG_NOSIGNAL | MSG_DONTWAIT);
	else if (order > 0)
		kill(front->command_pid, number);
}

/* Returns a status as wait() has it, or -1 when `pid` is no child of ours. */
static int wait_for(const struct front *front, int pid)
{
	for (;;) {
		struct pollfd wake = {front->signal_fd, POLLIN, 0};
		int status, got = waitpid(pid, &status, WNOHANG);

		if (got > 0 || (got < 0 && errno == ECHILD))
			return got > 0 ? status : -1;
		poll(&wake, 1, got < 0 ? 1 : -1);
		for (int number; (number = signals_next(front->signal_fd));)
			if (number != SIGCHLD)
				pass_on(front, number);
	}
}

/* We are a subreaper too, so the command has become our child. */
static int outlive_collector(struct front *front, int collector_status, const char *directory)
{
	int status = -1;

	if (recv(front->collector_fd, &front->command_pid, sizeof(int), MSG_DONTWAIT) > 0)
		status = wait_for(front, front->command_pid);
	log_message("the collector died (%s); %s is incomplete, and has what it wrote last",
		    strsignal(WTERMSIG(collector_status)), directory);
	return status > 0 ? exit_status_from_wait(status) : EXIT_OWN_FAILURE;
}

/* Our own files must not take the place of a standard one that is closed, nor reach the command. */
static void reserve_standard_fds(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_close(&fd);
}

int front_run(const struct agent_options *options)
{
	struct signal_state signals;
	struct front front = {0};

	reserve_standard_fds();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	front.signal_fd = child_prepare_environment(&options->user) ?: signals_take(&signals);
	front.collector_pid =
		front.signal_fd < 0 ? front.signal_fd : fork_linked(&front.collector_fd);
	if (front.collector_pid < 0) {
		log_message("cannot start the collector: %s", strerror(-front.collector_pid));
		return EXIT_OWN_FAILURE;
	}
	if (front.collector_pid == 0)
		exit(supervisor_run(options, &signals, front.signal_fd, front.collector_fd));
	front.witness_pid = fork_linked(&front.witness_fd);
	if (front.witness_pid == 0)
		_exit(run_witness(front.witness_fd));
	detach_input_and_output();

	int status = wait_for(&front, front.collector_pid);

	status = WIFEXITED(status) ? WEXITSTATUS(status)
				   : outlive_collector(&front, status, options->directory);
	if (front.witness_pid > 0 && kill(front.witness_pid, SIGKILL) == 0)
		waitpid(front.witness_pid, NULL, 0);
	return status;
}
