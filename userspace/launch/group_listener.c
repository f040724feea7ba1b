#include "launch/group_listener.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/streams.h"

#define ANSWER_WAIT_MS 1000

/* The listener's signals stay blocked. For each number that it is sent, it takes a pending one. */
static int answer_questions(int fd)
{
	const struct timespec no_wait = {0};
	sigset_t set;
	int number;

	close_range(0, fd - 1, 0);
	close_range(fd + 1, ~0U, 0);
	while (TEMP_FAILURE_RETRY(recv(fd, &number, sizeof(number), 0)) == sizeof(number)) {
		sigemptyset(&set);
		sigaddset(&set, number);

		bool was_pending = sigtimedwait(&set, NULL, &no_wait) == number;

		send(fd, &was_pending, sizeof(was_pending), MSG_NOSIGNAL);
	}
	return 0;
}

void group_listener_start(struct group_listener *listener)
{
	listener->pid = streams_fork_with_socket(&listener->fd);
	if (listener->pid == 0)
		_exit(answer_questions(listener->fd));
}

void group_listener_stop(struct group_listener *listener)
{
	if (listener->pid < 0)
		return;
	if (kill(listener->pid, SIGKILL) == 0)
		waitpid(listener->pid, NULL, 0);
	close(listener->fd);
}

/*
 * The question cannot come too early. The kernel signals a group from its newest member back, so
 * the listener has the signal before its parent does.
 */
bool group_listener_got(const struct group_listener *listener, int number)
{
	struct pollfd answer = {listener->fd, POLLIN, 0};
	bool was_pending = false;

	if (listener->pid < 0 || send(listener->fd, &number, sizeof(number), MSG_NOSIGNAL) <= 0)
		return false;
	if (poll(&answer, 1, ANSWER_WAIT_MS) <= 0)
		return false;
	return recv(listener->fd, &was_pending, sizeof(was_pending), 0) > 0 && was_pending;
}
