#include "jit/jvm/jvm_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/socket.h"
#include "jit/jvm/jvm_state.h"

#define PROTOCOL_VERSION "1"
#define MAX_REPLY_BYTES 65536
#define POLL_MS 5
#define START_LIMIT_NS (10 * NS_PER_S)

/* A file in the JVM's /tmp. */
struct tmp_file {
	const struct jvm_process *jvm;
	char name[32];
};

static struct tmp_file name_file(const struct jvm_process *jvm, const char *prefix)
{
	struct tmp_file file = {.jvm = jvm};

	snprintf(file.name, sizeof(file.name), "%s%u", prefix, jvm->view.own_pid);
	return file;
}

static bool has_socket(const struct jvm_process *jvm)
{
	struct tmp_file file = name_file(jvm, ".java_pid");

	return faccessat(jvm->tmp_fd, file.name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Returns false once the JVM has ended, or the time is up. */
static bool pause_briefly(const struct jvm_process *jvm, uint64_t deadline_ns)
{
	return poll(&(struct pollfd){jvm->pidfd, POLLIN, 0}, 1, POLL_MS) <= 0 &&
	       clock_now_ns() < deadline_ns;
}

static bool wait_for_socket(const struct jvm_process *jvm, uint64_t deadline_ns)
{
	while (!has_socket(jvm))
		if (!pause_briefly(jvm, deadline_ns))
			return false;
	return true;
}

/* Returns 1 if the file was there already. The JVM ignores one that is another user's. */
static int create_trigger(void *context)
{
	const struct tmp_file *file = context;
	struct stat status;

	if (mknodat(file->jvm->tmp_fd, file->name, S_IFREG | 0600, 0) == 0)
		return 0;
	if (errno != EEXIST ||
	    fstatat(file->jvm->tmp_fd, file->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	return S_ISREG(status.st_mode) && status.st_uid == file->jvm->view.effective_uid ? 1
											 : -EEXIST;
}

static int remove_file(void *context)
{
	const struct tmp_file *file = context;

	return unlinkat(file->jvm->tmp_fd, file->name, 0) < 0 ? -errno : 0;
}

static int ask_for_socket(const struct jvm_process *jvm, uint64_t deadline_ns, struct error *error)
{
	struct tmp_file trigger = name_file(jvm, ".attach_pid");
	int r = jvm_process_act_as_user(jvm, create_trigger, &trigger);

	if (r < 0)
		return error_system(error, r, "cannot create its /tmp/%s", trigger.name);
	/* Another tool may be asking just now, and a second signal would print the threads. */
	if (r == 1 && wait_for_socket(jvm, clock_now_ns() + NS_PER_S))
		return 0;
	if (!has_socket(jvm) && pidfd_send_signal(jvm->pidfd, SIGQUIT, NULL, 0) < 0) {
		r = error_system(error, -errno, "cannot signal it");
	} else if (!wait_for_socket(jvm, deadline_ns)) {
		r = error_set(error, -ETIMEDOUT, "it did not open its attach socket");
		/* The file stays for a JVM that takes the signal later. */
		if (clock_now_ns() >= deadline_ns)
			return r;
	}
	jvm_process_act_as_user(jvm, remove_file, &trigger);
	return MIN(r, 0);
}

int jvm_socket_prepare(const struct jvm_process *jvm, uint64_t deadline_ns, struct error *error)
{
	uint64_t patience_ns = MIN(deadline_ns, clock_now_ns() + START_LIMIT_NS);

	if (jvm_state_is_stopped(jvm->pid))
		return error_set(error, -EBUSY, "it is stopped; let it continue first");
	while (!jvm_state_has_started(jvm->pid)) {
		if (pause_briefly(jvm, patience_ns))
			continue;
		if (clock_now_ns() < patience_ns)
			return error_set(error, -ESRCH, "it has ended");
		return error_set(error, -ETIMEDOUT,
				 "it has not finished starting; try again later");
	}
	if (has_socket(jvm))
		return 0;

	int r = jvm_state_check_signal(jvm->pid, error);

	return r < 0 ? r : ask_for_socket(jvm, deadline_ns, error);
}

/* Returns the descriptor. The socket is reached through a descriptor, so no link is followed. */
static int connect_to_file(void *context)
{
	const struct tmp_file *file = context;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	_cleanup_close_ int path_fd =
		openat(file->jvm->tmp_fd, file->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	struct ucred peer;

	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return -errno;
	if (!S_ISSOCK(status.st_mode))
		return -ENOTSOCK;

	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	/* JVMs in two pid namespaces can have one pid and one /tmp. */
	if (socket_peer(fd, &peer) < 0 || peer.pid != file->jvm->pid)
		return -EADDRINUSE;
	return TAKE_FD(fd);
}

static int send_request(int fd, const char *const words[4])
{
	_cleanup_(buffer_deinit) struct buffer request = {0};

	buffer_string(&request, PROTOCOL_VERSION);
	for (size_t i = 0; i < 4; i++)
		buffer_string(&request, words[i]);
	if (request.failed)
		return -ENOMEM;
	return send(fd, request.data, request.size, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Reads to the end of the connection, or until `text` is full. */
static int read_reply(int fd, uint64_t deadline_ns, char *text, size_t room)
{
	size_t size = 0;

	for (ssize_t got = -1; got != 0 && size < room - 1;) {
		uint64_t now_ns = clock_now_ns();

		if (now_ns >= deadline_ns)
			return -ETIMEDOUT;
		poll(&(struct pollfd){fd, POLLIN, 0}, 1, (deadline_ns - now_ns) / NS_PER_MS + 1);
		got = read(fd, text + size, room - 1 - size);
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		size += MAX(got, 0);
	}
	text[size] = '\0';
	return 0;
}

int jvm_socket_ask(const struct jvm_process *jvm, const char *const words[4], uint64_t deadline_ns,
		   char **reply, struct error *error)
{
	struct tmp_file file = name_file(jvm, ".java_pid");
	_cleanup_free_ char *text = malloc(MAX_REPLY_BYTES);

	if (!text)
		return error_no_memory(error);
	/* A frozen JVM would act on the request later, when the file that it names is gone. */
	if (clock_now_ns() >= deadline_ns)
		return error_system(error, -ETIMEDOUT, "it does not answer");

	_cleanup_close_ int fd = jvm_process_act_as_user(jvm, connect_to_file, &file);

	if (fd < 0)
		return error_system(error, fd, "cannot connect to its /tmp/%s", file.name);

	int r = send_request(fd, words);

	if (r == 0)
		r = read_reply(fd, deadline_ns, text, MAX_REPLY_BYTES);
	if (r < 0)
		return error_system(error, r, "it does not answer");

	char *body = strchr(text, '\n');

	if (!body)
		return error_set(error, -EPROTO, "it does not answer");
	body++;
	if (strncmp(text, "0\n", 2) != 0)
		return error_set(error, -EREMOTEIO, "it says \"%.*s\"", (int)strcspn(body, "\n"),
				 body);
	memmove(text, body, strlen(body) + 1);
	*reply = TAKE_PTR(text);
	return 0;
}
