/* Who sent a message, and whether they may. */
#include <errno.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "base/cursor.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

static const struct cause outsider = {
	"outsider", false,
	"keep PROFKEEP_AGENT from processes that the command does not start itself"};
static const struct cause newer_runtime = {"newer-runtime", true, "upgrade the profkeep command"};
static const struct cause bad_message = {"bad-message", true,
					 "check that the program does not overwrite its memory"};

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

/* It is served once the sources have been drained. */
static void queue_request(struct agent *agent, struct envelope *envelope)
{
	const struct control_request *request = envelope->bytes;
	struct error error;
	int r = check_request(agent, envelope, request, &error);
	char *name = r == 0 ? strndup(request->name, LABEL_MAX_BYTES) : NULL;

	if (name)
		agent->requests[agent->request_count++] =
			(struct request){TAKE_FD(envelope->connection), request->verb, name};
	else
		control_answer(TAKE_FD(envelope->connection), r ?: error_no_memory(&error), &error);
}

static int peer_pidfd(int connection)
{
	socklen_t size = sizeof(int);
	int pidfd;

	return getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) == 0 ? pidfd : -1;
}

/* Sets *process where it can. `message` is all zeros when it could not be parsed. */
static bool is_member(struct agent *agent, const struct envelope *envelope,
		      const struct message *message, struct process **process)
{
	const struct protocol_message *fields = &message->fields;
	struct tree *tree = &agent->collection.tree;
	uint64_t time_ns = fields->time_ns ?: clock_now_ns();
	bool has_token = fields->token == agent->token;

	if (agent->kernel.ring) {
		/* BPF told of the sender's fork before it could send anything. */
		kernel_drain(&agent->kernel);
		*process = tree_find_pid(tree, envelope->peer.pid, time_ns);
		return *process ||
		       (has_token && (tree->failed || kernel_has_dropped(&agent->kernel)));
	}
	*process = watch_identify(&agent->watch, &(struct sender){
							 .pid = envelope->peer.pid,
							 .pidfd = peer_pidfd(envelope->connection),
							 .parent_pid = fields->parent_pid,
							 .has_token = has_token,
							 .is_forked = fields->flags & REGION_FORKED,
							 .time_ns = time_ns,
							 .command = message->command,
							 .variables = message->variables,
						 });
	return *process || (has_token && tree->failed);
}

static void send_verdict(const struct agent *agent, int connection, bool is_accepted)
{
	struct protocol_verdict verdict = {
		.head = {PROTOCOL_MAGIC, PROTOCOL_VERSION, PROTOCOL_REGION},
		.token = is_accepted ? agent->token : 0,
		.flags = agent->kernel.ring ? 0 : AGENT_WANTS_COMMAND,
	};

	send(connection, &verdict, sizeof(verdict), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void agent_dispatch(void *context, struct envelope *envelope)
{
	struct cursor cursor = cursor_make("a message", envelope->bytes, envelope->size);
	struct agent *agent = context;
	struct process *process = NULL;
	struct protocol_head head;
	struct message message;
	struct error error;

	if (cursor_copy(&cursor, &head, sizeof(head)) && head.type == PROTOCOL_CONTROL)
		return queue_request(agent, envelope);

	int r = message_parse(envelope->bytes, envelope->size, &message, &error);

	if (r < 0)
		message = (struct message){0};

	bool is_accepted = is_member(agent, envelope, &message, &process);
	struct findings *findings = collection_blame(&agent->collection, process);

	if (r == 0 && !message.fields.token)
		send_verdict(agent, envelope->connection, is_accepted);
	if (!is_accepted && message.fields.token == agent->token) {
		findings_blame(findings, envelope->peer.pid, "?");
		findings_add(
			findings, &outsider, NULL,
			"a process outside the tree offered its counters, which were not read");
	} else if (is_accepted && r < 0) {
		findings_add(findings, r == -EPROTONOSUPPORT ? &newer_runtime : &bad_message, NULL,
			     "%s", error.text);
	} else if (is_accepted) {
		regions_receive(&agent->regions, &message, envelope->fds, envelope->fd_count,
				process, envelope->peer.uid);
	}
}
