/*
 * Deciding who sent a message and whether to accept it, and passing the message to its source.
 *
 * Anyone can connect to the agent. The token alone does not prove that a sender is a member of the
 * tree, since the environment can be passed to outsiders. So the agent looks the sender up in the
 * tree, and relies on the token alone only when its record of the tree is known to have gaps.
 */
#include <errno.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "base/cursor.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

static const struct cause outsider = {
	.id = "outsider",
	.is_loss = false,
	.fix = "keep PROFKEEP_AGENT from processes that the command does not start itself",
};
static const struct cause newer_runtime = {
	.id = "newer-runtime",
	.is_loss = true,
	.fix = "upgrade the profkeep command",
};
static const struct cause bad_message = {
	.id = "bad-message",
	.is_loss = true,
	.fix = "check that the program does not overwrite its memory",
};

static int check_request(const struct agent *agent, const struct envelope *envelope,
			 const struct control_request *request, struct error *error)
{
	if (envelope->peer.uid != 0 && envelope->peer.uid != agent->options->user.uid)
		return error_set(error, -EPERM, "only root and user %u can control this agent",
				 agent->options->user.uid);
	if (envelope->size != sizeof(*request) || request->verb < CONTROL_SNAPSHOT ||
	    request->verb > CONTROL_MARK)
		return error_set(error, -ENOTSUP,
				 "the agent is profkeep " PROFKEEP_VERSION
				 ", which does not know this request");
	if (agent->request_count == AGENT_MAX_REQUESTS)
		return error_set(error, -EAGAIN, "the agent has too many requests; try again");
	return 0;
}

/* Queues a control request, which is served once the sources have been drained. */
static void queue_request(struct agent *agent, struct envelope *envelope)
{
	const struct control_request *request = envelope->bytes;
	struct error error;
	int r = check_request(agent, envelope, request, &error);
	char *name = NULL;

	if (r == 0) {
		name = strndup(request->name, LABEL_MAX_BYTES);
		if (!name)
			r = error_no_memory(&error);
	}
	if (r < 0) {
		control_answer(TAKE_FD(envelope->connection), r, &error);
		return;
	}
	agent->requests[agent->request_count++] =
		(struct queued_request){TAKE_FD(envelope->connection), request->verb, name};
}

static int peer_pidfd(int connection)
{
	socklen_t size = sizeof(int);
	int pidfd;

	return getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) == 0 ? pidfd : -1;
}

/* A message that could not be parsed has no time of its own. */
static uint64_t time_of(const struct message *message)
{
	return message->fields.time_ns ? message->fields.time_ns : clock_now_ns();
}

/* The sending process, or NULL if it is not in the tree. Takes over `pidfd`, which may be -1. */
static struct process *find_sender(struct agent *agent, int pid, int pidfd,
				   const struct message *message, bool has_token)
{
	const struct protocol_message *fields = &message->fields;
	uint64_t time_ns = time_of(message);

	if (agent->kernel.ring) {
		/* BPF told of the sender's fork before it could send anything. */
		kernel_drain(&agent->kernel);

		struct process *process = tree_find_pid(&agent->collection.tree, pid, time_ns);

		/*
		 * A newcomer entered the cgroup from outside. BPF copies the modules that it had
		 * loaded by then, so the regions that it sent earlier are refused.
		 */
		if (process && process->is_newcomer && time_ns < process->start_ns)
			return NULL;
		return process;
	}
	return watch_identify(&agent->watch, &(struct sender){
						     .pid = pid,
						     .pidfd = pidfd,
						     .parent_pid = fields->parent_pid,
						     .has_token = has_token,
						     .is_forked = fields->flags & REGION_FORKED,
						     .time_ns = time_ns,
						     .command = message->command,
						     .variables = message->variables,
					     });
}

/*
 * Whether the sender is in the tree. Sets *process to the sender, or to NULL when only the token
 * shows membership. `message` is all zeros when it could not be parsed.
 */
static bool is_member(struct agent *agent, const struct envelope *envelope,
		      const struct message *message, struct process **process)
{
	bool has_token = message->fields.token == agent->token;
	int pidfd = agent->kernel.ring ? -1 : peer_pidfd(envelope->connection);

	*process = find_sender(agent, envelope->peer.pid, pidfd, message, has_token);
	if (*process || !has_token)
		return *process;
	/* The tree has members that the agent does not know of, so the token has to do. */
	return agent->collection.tree.failed ||
	       (agent->kernel.ring && kernel_has_dropped(&agent->kernel));
}

uint32_t agent_flags(const struct agent *agent)
{
	/* Messages are passed on to an outer agent, which may have no BPF. */
	if (!agent->kernel.ring || agent->outer.fd >= 0)
		return AGENT_WANTS_COMMAND | AGENT_WANTS_STACKS;
	return agent->kernel.tracer.copies_counters ? 0 : AGENT_WANTS_STACKS;
}

static void send_answer(const struct agent *agent, int connection, bool is_accepted)
{
	struct protocol_verdict verdict = {
		.head = {PROTOCOL_MAGIC, PROTOCOL_VERSION, PROTOCOL_REGION},
		.token = is_accepted ? agent->token : 0,
		.flags = agent_flags(agent),
	};

	send(connection, &verdict, sizeof(verdict), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* `message` is all zeros after a failure. */
static int parse(const struct envelope *envelope, struct message *message, struct error *error)
{
	int r = message_parse(envelope->bytes, envelope->size, message, error);

	if (r < 0)
		*message = (struct message){0};
	return r;
}

static struct arrival arrival_of(const struct envelope *envelope, const struct message *message)
{
	return (struct arrival){.message = message,
				.fds = envelope->fds,
				.fd_count = envelope->fd_count,
				.pid = envelope->peer.pid,
				.uid = envelope->peer.uid};
}

/* Whether the counts of this kind of region also go to files outside the output directory. */
static bool needs_delivery(uint32_t region_kind)
{
	int index = toolchain_index_of_region(region_kind);

	return index >= 0 && toolchains[index]->delivery;
}

/*
 * Receives a region whose counts also go to files outside the output directory. Where those files
 * belong depends on the mounts that the sender had at the time.
 */
static bool receive_region_to_deliver(struct agent *agent, const struct arrival *arrival)
{
	const struct protocol_file *file = &arrival->message->fields.file;
	bool must_learn = !agent->kernel.ring && arrival->process;
	uint64_t time_ns = time_of(arrival->message);

	if (must_learn && arrival->fd_count > 1)
		sender_mounts_learn(&agent->sender_mounts, &agent->collection.tree,
				    arrival->process, file, arrival->fds[1], time_ns);
	else if (must_learn && arrival->message->fields.flags & REGION_SEQUEL)
		sender_mounts_recall(&agent->sender_mounts, arrival->process, file, time_ns);
	return regions_receive(&agent->regions, arrival);
}

/* Acts on a message from a member of the tree. `parsed` and `error` are what parse() gave. */
static void take_message(struct agent *agent, const struct envelope *envelope,
			 const struct arrival *arrival, int parsed, const struct error *error)
{
	const struct protocol_message *fields = &arrival->message->fields;

	outer_forward(&agent->outer, envelope, arrival);
	if (parsed < 0) {
		findings_add(collection_blame(&agent->collection, arrival->process),
			     parsed == -EPROTONOSUPPORT ? &newer_runtime : &bad_message, NULL, "%s",
			     error->text);
		return;
	}
	census_receive(&agent->census, arrival->pid, fields, arrival->fds, arrival->fd_count);
	if (!needs_delivery(fields->kind))
		regions_receive(&agent->regions, arrival);
	else if (!receive_region_to_deliver(agent, arrival) && !arrival->forwarder)
		outer_tell(&agent->outer, NESTING_UNDELIVERED);
}

static void note_outsider(struct agent *agent, int pid)
{
	findings_blame(&agent->collection.findings, pid, "?");
	findings_add(&agent->collection.findings, &outsider, NULL,
		     "a process outside the tree offered its counters, which were not read");
}

static void greet_inner_agent(struct agent *agent, struct envelope *envelope,
			      const struct nesting_packet *packet)
{
	struct message message = {.fields.token = packet->token};
	struct process *process;

	if (is_member(agent, envelope, &message, &process))
		inner_agents_add(&agent->inner_agents, TAKE_FD(envelope->connection), process);
	else if (packet->token == agent->token)
		note_outsider(agent, envelope->peer.pid);
}

void agent_dispatch(void *context, struct envelope *envelope)
{
	struct cursor cursor = cursor_make("a message", envelope->bytes, envelope->size);
	const struct nesting_packet *packet = envelope->bytes;
	struct agent *agent = context;
	struct protocol_head head;
	struct message message;
	struct error error;

	if (cursor_copy(&cursor, &head, sizeof(head)) && head.type == PROTOCOL_CONTROL)
		return queue_request(agent, envelope);
	if (envelope->size >= sizeof(*packet) && head.type == PROTOCOL_NESTED &&
	    packet->verb == NESTING_HELLO)
		return greet_inner_agent(agent, envelope, packet);

	int r = parse(envelope, &message, &error);
	struct arrival arrival = arrival_of(envelope, &message);
	bool is_accepted = is_member(agent, envelope, &message, &arrival.process);

	if (r == 0 && !message.fields.token)
		send_answer(agent, envelope->connection, is_accepted);
	if (is_accepted)
		take_message(agent, envelope, &arrival, r, &error);
	else if (message.fields.token == agent->token)
		note_outsider(agent, envelope->peer.pid);
}

/* Makes no check of membership: the inner agent is in the tree, and has checked the sender. */
void agent_dispatch_forwarded(void *context, struct inner_agent *inner, struct envelope *envelope)
{
	struct agent *agent = context;
	struct message message;
	struct error error;
	int r = parse(envelope, &message, &error);
	struct arrival arrival = arrival_of(envelope, &message);

	arrival.forwarder = inner;
	if (arrival.pid > 0)
		arrival.process = find_sender(agent, arrival.pid, -1, &message, true);
	inner->has_regions_to_deliver |= needs_delivery(message.fields.kind);
	take_message(agent, envelope, &arrival, r, &error);
}
