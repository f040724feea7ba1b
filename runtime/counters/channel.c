#include "counters/channel.h"

#include <poll.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "counters/sandbox.h"
#include "counters/status.h"
#include "counters/sys.h"

#define BUSY_WAIT_MS 500
#define VERDICT_WAIT_MS 1000
#define LOAN_WAIT_MS 2
#define MAX_ANCESTORS 256

static struct {
	bool searched;
	bool found;
	int pid; /* 0 when not known */
	uint32_t flags;
	uint64_t token; /* 0 until the agent has accepted this process */
	/* A new network namespace hides the first, and a new root the second. */
	struct sockaddr_un abstract, path;
} agent;

static int connect_to(const struct sockaddr_un *address)
{
	size_t length = text_length(address->sun_path + 1);

	if (!length)
		return -ENOENT;

	int fd = sys(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int r = fd < 0 ? fd
		       : sys_retry(connect, fd, address,
				   offsetof(struct sockaddr_un, sun_path) + 1 + length);

	if (r < 0)
		sys_close(&fd);
	return r < 0 ? r : fd;
}

static int connect_to_agent(void)
{
	int fd = connect_to(&agent.abstract);

	return fd >= 0 || fd == -EAGAIN ? fd : connect_to(&agent.path);
}

static void set_abstract_name(uint64_t number, unsigned base, int digits)
{
	text_put_number(text_put(agent.abstract.sun_path + 1, PROTOCOL_SOCKET_PREFIX), number, base,
			digits);
}

/* An agent that is too old can at least tell the user so. */
static void announce_version(void)
{
	struct protocol_head head = {PROTOCOL_MAGIC, PROTOCOL_VERSION, PROTOCOL_REFUSAL};
	_cleanup_close_ int fd = connect_to_agent();

	if (fd >= 0)
		sys(sendto, fd, &head, sizeof(head), MSG_NOSIGNAL);
}

static bool find_by_variable(const char *text, unsigned filters)
{
	enum {
		VERSION,
		TOKEN,
		NAME,
		PID,
		FILTERS,
		FLAGS,
		FIELD_COUNT
	};
	uint64_t fields[FIELD_COUNT] = {[VERSION] = PROTOCOL_VERSION, [FILTERS] = filters};

	if (*text != '/') {
		for (int i = 0; i < FIELD_COUNT; i++) {
			fields[i] = text_take_number(&text, 16);
			if (*text++ != ':')
				return false;
		}
		set_abstract_name(fields[NAME], 16, 16);
	}
	if (text_length(text) < sizeof(agent.path.sun_path))
		text_put(agent.path.sun_path, text);
	agent.token = fields[TOKEN];
	agent.pid = fields[PID];
	agent.flags = fields[FLAGS];
	if (fields[FILTERS] != filters)
		return false;
	if (fields[VERSION] < PROTOCOL_VERSION)
		announce_version();
	return fields[VERSION] >= PROTOCOL_VERSION;
}

/* Anyone can bind an abstract name. */
static bool peer_is(int fd, int pid)
{
	struct ucred peer = {0};
	socklen_t size = sizeof(peer);

	return fd >= 0 && sys(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.pid == pid;
}

static bool is_agent(int pid)
{
	set_abstract_name(pid, 10, 1);

	_cleanup_close_ int fd = connect_to(&agent.abstract);

	return peer_is(fd, pid);
}

/* For a cleared environment. The agent is the tree's subreaper, so it is always an ancestor. */
static bool find_among_ancestors(unsigned filters)
{
	struct process_status status;
	int r = profkeep_status_read(0, &status);

	for (int i = 0; r == 0 && status.parent_pid > 0 && i < MAX_ANCESTORS; i++) {
		int pid = status.parent_pid;

		r = profkeep_status_read(pid, &status);
		if (r == 0 && status.seccomp_filters == filters && is_agent(pid)) {
			agent.pid = pid;
			agent.flags = AGENT_WANTS_COMMAND;
			return true;
		}
		/* An ancestor has just ended, and its children have a new parent. */
		if (r == -ENOENT || r == -ESRCH)
			r = profkeep_status_read(0, &status);
	}
	return false;
}

bool profkeep_channel_find(void)
{
	if (agent.searched)
		return agent.found && !profkeep_sandbox_is_new();
	agent.searched = true;
	agent.abstract.sun_family = agent.path.sun_family = AF_UNIX;

	/* A set-user-ID program must not hand its memory to whoever started it. */
	int saved_errno = errno;
	unsigned filters = getauxval(AT_SECURE) ? -1U : profkeep_sandbox_start();
	const char *variable = environment_value(PROTOCOL_AGENT_VARIABLE);

	errno = saved_errno;
	if (filters != -1U)
		agent.found = variable ? find_by_variable(variable, filters)
				       : find_among_ancestors(filters);
	return agent.found;
}

static uint64_t now_ns(void)
{
	struct timespec now = {0};

	sys(clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void await_answer(int fd, long milliseconds)
{
	struct pollfd wait = {.fd = fd, .events = POLLIN};
	struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};

	sys_retry(ppoll, &wait, 1, &left, NULL, 0);
}

int profkeep_channel_borrow(const struct protocol_message *message)
{
	const uint64_t fields[] = {message->kind, message->file.device, message->file.inode,
				   message->file.modified_ns};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char *end = text_put(address.sun_path + 1, agent.abstract.sun_path + 1), byte;

	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
		end = text_put_number(text_put(end, i ? "-" : "/"), fields[i], 16, 1);

	_cleanup_close_ int fd = agent.pid ? connect_to(&address) : -ENOENT;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = {.header.cmsg_len = 0};
	struct iovec piece = {&byte, 1};
	struct msghdr packet = {.msg_iov = &piece,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = sizeof(control)};

	if (!peer_is(fd, agent.pid))
		return -ENOENT;
	await_answer(fd, LOAN_WAIT_MS);
	if (sys_retry(recvmsg, fd, &packet, MSG_CMSG_CLOEXEC) != 1 ||
	    control.header.cmsg_len != CMSG_LEN(sizeof(int)))
		return -ENOENT;
	return *(int *)CMSG_DATA(&control.header);
}

static int await_verdict(int fd)
{
	struct protocol_verdict verdict = {0};

	await_answer(fd, VERDICT_WAIT_MS);
	if (sys_retry(recvfrom, fd, &verdict, sizeof(verdict), 0) != sizeof(verdict) ||
	    verdict.head.magic != PROTOCOL_MAGIC || verdict.head.version < PROTOCOL_VERSION ||
	    !verdict.token)
		return -ECONNREFUSED;
	agent.token = verdict.token;
	agent.flags = verdict.flags;
	return 0;
}

/* Returns true after a pause, while a busy agent is worth waiting for. */
static bool wait_for_room(long result, uint64_t since_ns)
{
	struct timespec pause = {.tv_nsec = 1000000};
	struct process_status status;

	if ((result != -EAGAIN && result != -ETOOMANYREFS) ||
	    now_ns() - since_ns > BUSY_WAIT_MS * 1000000ULL ||
	    (agent.pid && profkeep_status_read(agent.pid, &status) == 0 && status.stopped))
		return false;
	sys(nanosleep, &pause, NULL);
	return true;
}

static int transmit(const struct msghdr *packet, uint64_t since_ns)
{
	_cleanup_close_ int fd = -1;
	long r;

	do
		fd = connect_to_agent();
	while (wait_for_room(fd, since_ns));
	if (fd < 0)
		return fd;
	do
		r = sys_retry(sendmsg, fd, packet, MSG_NOSIGNAL);
	while (wait_for_room(r, since_ns));
	if (r < 0)
		return r;
	return agent.token ? 0 : await_verdict(fd);
}

static size_t read_command(char *command)
{
	_cleanup_close_ int fd = sys_open("/proc/self/cmdline");
	long size = fd < 0 ? fd : sys_read_at(fd, command, PROTOCOL_MAX_COMMAND_BYTES, 0);

	if (size <= 0)
		return 0;
	command[size - 1] = '\0';
	return size;
}

/* Returns how many pieces it added: 0 or 1. */
static size_t add_variable(struct iovec *piece, const char *name)
{
	const char *entry = name ? environment_entry(name) : NULL;
	size_t size = entry ? text_length(entry) + 1 : 0;

	*piece = (struct iovec){(void *)entry, size};
	return size && size <= PROTOCOL_MAX_VARIABLE_BYTES;
}

int profkeep_channel_send(struct protocol_message *message, const char *const *variables,
			  const int *fds, int fd_count)
{
	char command[PROTOCOL_MAX_COMMAND_BYTES];
	struct iovec pieces[2 + PROTOCOL_MAX_VARIABLES] = {{message, sizeof(*message)},
							   {command, 0}};
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} control = {.header = {.cmsg_len = CMSG_LEN(fd_count * sizeof(int)),
				.cmsg_level = SOL_SOCKET,
				.cmsg_type = SCM_RIGHTS}};
	size_t count = 2;

	message->head.magic = PROTOCOL_MAGIC;
	message->head.version = PROTOCOL_VERSION;
	message->token = agent.token;
	message->time_ns = now_ns();
	if (agent.flags & AGENT_WANTS_COMMAND) {
		message->parent_pid = sys(getppid);
		pieces[1].iov_len = message->command_bytes = read_command(command);
	}
	count += add_variable(&pieces[count], PROTOCOL_LABEL_VARIABLE);
	count += add_variable(&pieces[count], environment_value(PROTOCOL_LABEL_SOURCE_VARIABLE));
	for (; variables && *variables && count < 2 + PROTOCOL_MAX_VARIABLES; variables++)
		count += add_variable(&pieces[count], *variables);
	for (int i = 0; i < fd_count; i++)
		((int *)CMSG_DATA(&control.header))[i] = fds[i];

	struct msghdr packet = {
		.msg_iov = pieces,
		.msg_iovlen = count,
		.msg_control = &control,
		.msg_controllen = fd_count ? CMSG_SPACE(fd_count * sizeof(int)) : 0,
	};

	return transmit(&packet, message->time_ns);
}
