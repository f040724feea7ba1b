#include "counters/channel.h"

#include <poll.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "counters/code_list.h"
#include "counters/hub.h"
#include "counters/label.h"
#include "counters/sandbox.h"
#include "counters/status.h"
#include "counters/sys.h"

#define NS_PER_MS 1000000ULL

/* How long the agent may take over one message before it counts as stuck. */
#define BUSY_WAIT_NS (500 * NS_PER_MS)
/* How often a process that waits to be accepted checks whether the agent is stopped. */
#define VERDICT_WAIT_NS (1000 * NS_PER_MS)
/* A loan is worth more waiting when it saves more page faults: about a third of their time. */
#define LOAN_WAIT_NS (2 * NS_PER_MS)
#define LOAN_BYTES_PER_NS 2
/*
 * How long a process waits in all, for an agent that is slow but not stuck. Once this time is used
 * up, or the agent is stuck, the process does not wait again until PATIENCE_NS has passed.
 */
#define PATIENCE_NS (10000 * NS_PER_MS)

#define MAX_ANCESTORS 256

static int connect_to(const struct sockaddr_un *address)
{
	size_t length = text_length(address->sun_path + 1);

	if (!length)
		return -ENOENT;

	int fd = sys_retry(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return fd;

	int r = sys_retry(connect, fd, address,
			  offsetof(struct sockaddr_un, sun_path) + 1 + length);

	if (r < 0)
		sys_close(&fd);
	return r < 0 ? r : fd;
}

/* A path too long for an address is opened, and then named by its descriptor. */
static int connect_to_path(const char *path)
{
	struct sockaddr_un address;
	_cleanup_close_ int file = -1;

	if (!*path)
		return -ENOENT;
	address.sun_family = AF_UNIX;
	if (text_length(path) < sizeof(address.sun_path)) {
		text_put(address.sun_path, path);
		return connect_to(&address);
	}
	file = sys_retry(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
	if (file < 0)
		return file;
	text_put_number(text_put(address.sun_path, "/proc/thread-self/fd/"), file, 10, 1);
	return connect_to(&address);
}

static int connect_to_agent(const struct channel *agent)
{
	int fd = connect_to(&agent->abstract);

	/* After a temporary failure, using the other socket would put messages out of order. */
	if (fd >= 0 || fd == -EAGAIN || fd == -EMFILE || fd == -ENOMEM || fd == -ENOBUFS)
		return fd;
	return connect_to_path(agent->path);
}

static void set_abstract_name(struct sockaddr_un *address, uint64_t number, unsigned base,
			      int digits)
{
	address->sun_family = AF_UNIX;
	address->sun_path[0] = '\0';
	text_put_number(text_put(address->sun_path + 1, PROTOCOL_SOCKET_PREFIX), number, base,
			digits);
}

/* Sends just the protocol version, so that an agent that is too old can tell the user why. */
static void announce_version(const struct channel *agent)
{
	struct protocol_head head = {PROTOCOL_MAGIC, PROTOCOL_VERSION, PROTOCOL_REFUSAL};
	_cleanup_close_ int fd = connect_to_agent(agent);

	if (fd >= 0)
		sys(sendto, fd, &head, sizeof(head), MSG_NOSIGNAL);
}

/*
 * Parses the value of PROTOCOL_AGENT_VARIABLE into `agent`. `filters` is this process's number of
 * seccomp filters. Returns false if the value is damaged, the agent has another number of filters,
 * or the agent is older than this runtime.
 */
static bool find_by_variable(struct channel *agent, const char *text, unsigned filters)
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
		set_abstract_name(&agent->abstract, fields[NAME], 16, 16);
	}
	if (text_length(text) < sizeof(agent->path))
		text_put(agent->path, text);
	agent->token = fields[TOKEN];
	agent->pid = fields[PID];
	agent->flags = fields[FLAGS];
	if (fields[FILTERS] != filters)
		return false;
	if (fields[VERSION] < PROTOCOL_VERSION)
		announce_version(agent);
	return fields[VERSION] >= PROTOCOL_VERSION;
}

/* Anyone can bind an abstract name, so the peer's pid must be checked. */
static bool peer_is(int fd, int pid)
{
	struct ucred peer = {0};
	socklen_t size = sizeof(peer);

	return fd >= 0 && sys(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.pid == pid;
}

static bool is_agent(int pid)
{
	struct sockaddr_un address;

	set_abstract_name(&address, pid, 10, 1);

	_cleanup_close_ int fd = connect_to(&address);

	return peer_is(fd, pid);
}

/*
 * Finds the agent when the environment was cleared. The agent is the tree's subreaper, which adopts
 * orphans, so it is always an ancestor. Returns the agent's pid, or 0.
 */
static int find_among_ancestors(unsigned filters)
{
	struct process_status status;
	int r = profkeep_status_read(0, &status);

	for (int i = 0; r == 0 && status.parent_pid > 0 && i < MAX_ANCESTORS; i++) {
		int pid = status.parent_pid;

		r = profkeep_status_read(pid, &status);
		if (r == 0 && status.seccomp_filters == filters && is_agent(pid))
			return pid;
		/* An ancestor has just ended, and its children have a new parent. */
		if (r == -ENOENT || r == -ESRCH)
			r = profkeep_status_read(0, &status);
	}
	return 0;
}

/* Looks for an agent. If there is an agent, makes the hub and returns true. */
static bool search(unsigned filters)
{
	const char *variable = environment_value(PROTOCOL_AGENT_VARIABLE);
	int ancestor = variable ? 0 : find_among_ancestors(filters);

	if (!variable && !ancestor)
		return false;

	struct hub *hub = profkeep_hub_create();

	if (!hub)
		return false;
	if (ancestor) {
		set_abstract_name(&hub->channel.abstract, ancestor, 10, 1);
		hub->channel.pid = ancestor;
		hub->channel.flags = AGENT_WANTS_COMMAND;
	} else if (!find_by_variable(&hub->channel, variable, filters)) {
		profkeep_hub_destroy(hub);
		return false;
	}
	hub->seccomp_filters = filters;
	profkeep_label_pass_down();
	if (hub->channel.flags & AGENT_WANTS_STACKS)
		profkeep_code_list_start(hub);
	profkeep_hub_publish(hub);
	return true;
}

bool profkeep_channel_find(void)
{
	static bool searched, found;

	if (searched)
		return found && !profkeep_sandbox_is_new();

	/* A set-user-ID program must not hand its memory to whoever started it. */
	int saved_errno = errno;
	unsigned filters = getauxval(AT_SECURE) ? SANDBOX_ENTERED : profkeep_sandbox_start();
	const struct hub *hub = profkeep_hub();

	errno = saved_errno;
	if (filters != SANDBOX_ENTERED)
		found = hub ? hub->seccomp_filters == filters : search(filters);
	searched = true;
	return found;
}

static uint64_t now_ns(void)
{
	struct timespec now = {0};

	sys(clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void profkeep_channel_renew_patience(void)
{
	profkeep_hub()->channel.waited_ns = 0;
}

/*
 * Waits up to `limit_ns` for `fd` to be readable, or just sleeps if `fd` is -1. Returns false,
 * without waiting, when PATIENCE_NS is used up.
 */
static bool wait_for(struct channel *agent, int fd, uint64_t limit_ns)
{
	uint64_t start_ns = now_ns();

	if (start_ns - agent->last_wait_ns > PATIENCE_NS)
		agent->waited_ns = 0;
	if (agent->waited_ns >= PATIENCE_NS)
		return false;
	limit_ns = smaller(limit_ns, PATIENCE_NS - agent->waited_ns);

	struct pollfd wait = {.fd = fd, .events = POLLIN};
	struct timespec left = {limit_ns / 1000000000, limit_ns % 1000000000};

	sys_retry(ppoll, &wait, 1, &left, NULL, 0);
	agent->last_wait_ns = now_ns();
	agent->waited_ns += agent->last_wait_ns - start_ns;
	return true;
}

int profkeep_channel_borrow(const struct protocol_message *message, size_t bytes)
{
	const uint64_t fields[] = {message->kind, message->file.device, message->file.inode,
				   message->file.modified_ns};
	struct channel *agent = &profkeep_hub()->channel;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char *end = text_put(address.sun_path + 1, agent->abstract.sun_path + 1), byte;

	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
		end = text_put_number(text_put(end, i ? "-" : "/"), fields[i], 16, 1);

	_cleanup_close_ int fd = agent->pid ? connect_to(&address) : -ENOENT;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = {.header.cmsg_len = 0};
	struct iovec piece = {&byte, 1};
	struct msghdr packet = {.msg_iov = &piece,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = sizeof(control)};

	if (!peer_is(fd, agent->pid))
		return -ENOENT;
	wait_for(agent, fd, LOAN_WAIT_NS + bytes / LOAN_BYTES_PER_NS);
	if (sys_retry(recvmsg, fd, &packet, MSG_CMSG_CLOEXEC) != 1 ||
	    control.header.cmsg_len != CMSG_LEN(sizeof(int)))
		return -ENOENT;
	return *(int *)CMSG_DATA(&control.header);
}

static bool is_stopped(const struct channel *agent)
{
	struct process_status status;

	return agent->pid && profkeep_status_read(agent->pid, &status) == 0 && status.stopped;
}

/*
 * A process without a token waits for the agent to say whether it belongs to the run. The agent
 * answers in turn, and may have seconds of large programs to read first.
 */
static int await_verdict(struct channel *agent, int fd)
{
	struct protocol_verdict verdict = {0};
	bool has_waited;
	long got;

	do {
		has_waited = wait_for(agent, fd, VERDICT_WAIT_NS);
		got = sys_retry(recvfrom, fd, &verdict, sizeof(verdict), 0);
	} while (got == -EAGAIN && has_waited && !is_stopped(agent));
	if (got == -EAGAIN)
		agent->waited_ns = PATIENCE_NS;
	if (got != sizeof(verdict) || verdict.head.magic != PROTOCOL_MAGIC ||
	    verdict.head.version < PROTOCOL_VERSION || !verdict.token)
		return -ECONNREFUSED;
	agent->token = verdict.token;
	agent->flags = verdict.flags;
	return 0;
}

/*
 * Decides whether to retry a call that returned `result`, for a message begun at `since_ns`. If the
 * agent is only busy and is still worth waiting for, pauses and returns true.
 */
static bool wait_for_room(struct channel *agent, long result, uint64_t since_ns)
{
	if (result != -EAGAIN && result != -ETOOMANYREFS)
		return false;
	if (now_ns() - since_ns > BUSY_WAIT_NS) {
		agent->waited_ns = PATIENCE_NS;
		return false;
	}
	if (is_stopped(agent))
		return false;
	return wait_for(agent, -1, NS_PER_MS);
}

static int transmit(struct channel *agent, const struct msghdr *packet, uint64_t since_ns)
{
	_cleanup_close_ int fd = -1;
	long r;

	do
		fd = connect_to_agent(agent);
	while (wait_for_room(agent, fd, since_ns));
	if (fd < 0)
		return fd;
	do
		r = sys_retry(sendmsg, fd, packet, MSG_NOSIGNAL);
	while (wait_for_room(agent, r, since_ns));
	if (r < 0)
		return r;
	return agent->token ? 0 : await_verdict(agent, fd);
}

/* Reads the process's arguments, cut to the protocol's limit. Returns their size, or 0. */
static size_t read_command(char *command)
{
	_cleanup_close_ int fd = sys_open("/proc/self/cmdline");
	long size = fd < 0 ? fd : sys_read_at(fd, command, PROTOCOL_MAX_COMMAND_BYTES, 0);

	if (size <= 0)
		return 0;
	command[size - 1] = '\0';
	return size;
}

_Static_assert(PROTOCOL_MAX_COMMAND_BYTES <= HUB_SCRATCH_BYTES, "the command is read there");

int profkeep_channel_send(struct protocol_message *message, const int *fds, int fd_count)
{
	struct hub *hub = profkeep_hub();
	struct channel *agent = &hub->channel;
	char *command = (char *)hub->scratch;
	struct iovec pieces[2 + PROTOCOL_MAX_VARIABLES] = {{message, sizeof(*message)},
							   {command, 0}};
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} control = {.header = {.cmsg_len = CMSG_LEN(fd_count * sizeof(int)),
				.cmsg_level = SOL_SOCKET,
				.cmsg_type = SCM_RIGHTS}};

	message->head.magic = PROTOCOL_MAGIC;
	message->head.version = PROTOCOL_VERSION;
	message->token = agent->token;
	message->time_ns = now_ns();
	/* A sequel reuses its region's message, and the agent's flags may have changed since. */
	message->parent_pid = message->command_bytes = 0;
	if (agent->flags & AGENT_WANTS_COMMAND) {
		message->parent_pid = sys(getppid);
		pieces[1].iov_len = message->command_bytes = read_command(command);
	}
	for (int i = 0; i < fd_count; i++)
		((int *)CMSG_DATA(&control.header))[i] = fds[i];

	struct msghdr packet = {
		.msg_iov = pieces,
		.msg_iovlen = 2 + profkeep_label_list(&pieces[2]),
		.msg_control = &control,
		.msg_controllen = fd_count ? CMSG_SPACE(fd_count * sizeof(int)) : 0,
	};

	return transmit(agent, &packet, message->time_ns);
}
