#include "agent/inner.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/cursor.h"
#include "source/process/unlinked.h"

/* This is more than a socket holds, and keeps a busy inner agent from starving the other work. */
#define MAX_PACKETS_PER_POLL 4096

static const struct cause not_forwarded = {
	.id = "inner-run",
	.is_loss = true,
	.fix = "let the inner profkeep run finish, and do not keep the outer one stopped",
};

static void report_undelivered(struct findings *findings)
{
	for (size_t i = 0; toolchains[i]; i++) {
		const struct toolchain_delivery *delivery = toolchains[i]->delivery;

		/* Toolchains that share their delivery are neighbours. */
		if (delivery && (!i || delivery != toolchains[i - 1]->delivery))
			findings_add(
				findings, delivery->inner_run_loss, NULL,
				"a profkeep run inside this one has not put all of its programs' "
				"counts into the %s in place",
				delivery->files_name);
	}
}

/* Records the loss that `news` stands for, and passes the news on to this agent's outer agent. */
static void report(struct inner_agents *agents, const struct process *process,
		   enum nesting_verb news)
{
	struct findings *findings = collection_blame(agents->regions->collection, process);

	if (news == NESTING_UNDELIVERED)
		report_undelivered(findings);
	else if (news != NESTING_UNLINKED)
		findings_add(findings, &not_forwarded, NULL,
			     "a profkeep run inside this one did not pass all its counters on");
	else if (!agents->regions->has_fallback)
		findings_add(findings, &cause_unlinked, NULL,
			     "an instrumented program did not use the runtime; what it wrote is "
			     "kept by the profkeep run inside this one");
	outer_tell(agents->outer, news);
}

void inner_agents_add(struct inner_agents *agents, int fd, struct process *process)
{
	struct inner_agent *inner = calloc(1, sizeof(*inner));
	struct epoll_event event = {.events = EPOLLIN};

	if (agents->epoll_fd < 0)
		agents->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (!inner || epoll_ctl(agents->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0) {
		report(agents, process, NESTING_LOST);
		free(inner);
		close(fd);
		return;
	}
	inner->fd = fd;
	inner->process = process;
	if (process)
		process->holds++;
	DL_APPEND(agents->list, inner);
}

static void remove_inner(struct inner_agents *agents, struct inner_agent *inner)
{
	DL_DELETE(agents->list, inner);
	if (inner->process)
		inner->process->holds--;
	close(inner->fd);
	free(inner);
}

void inner_agents_deinit(struct inner_agents *agents)
{
	while (agents->list)
		remove_inner(agents, agents->list);
	cleanup_close(&agents->epoll_fd);
}

/*
 * Ends the link to an inner agent. If that agent neither finished nor began to deliver, this agent
 * takes over the delivery of the regions that are still held.
 */
static void part_with(struct inner_agents *agents, struct inner_agent *inner, bool has_finished)
{
	if (!has_finished)
		report(agents, inner->process, NESTING_LOST);
	if (!has_finished && inner->has_regions_to_deliver)
		report(agents, inner->process, NESTING_UNDELIVERED);
	regions_forget_forwarder(agents->regions, inner,
				 !has_finished && !inner->has_begun_delivery);
	remove_inner(agents, inner);
}

/* Returns false when nothing more will come. */
static bool handle_packet(struct inner_agents *agents, struct inner_agent *inner,
			  struct envelope *envelope)
{
	struct cursor cursor = cursor_make("a packet", envelope->bytes, envelope->size);
	struct nesting_packet packet;

	if (!cursor_copy(&cursor, &packet, sizeof(packet)) || packet.verb == NESTING_FINISHED) {
		part_with(agents, inner, envelope->size >= sizeof(packet));
		return false;
	}
	switch (packet.verb) {
	case NESTING_MESSAGE:
		envelope->bytes = (const char *)envelope->bytes + sizeof(packet);
		envelope->size -= sizeof(packet);
		envelope->peer = (struct ucred){.pid = packet.pid, .uid = packet.uid};
		agents->handle(agents->context, inner, envelope);
		break;
	case NESTING_DELIVERING:
		inner->has_begun_delivery = true;
		break;
	case NESTING_UNDELIVERED:
	case NESTING_UNLINKED:
		report(agents, inner->process, packet.verb);
		break;
	default:
		report(agents, inner->process, NESTING_LOST);
	}
	return true;
}

static bool poll_one(struct inner_agents *agents, struct inner_agent *inner)
{
	bool is_open = true;
	int count = 0;

	for (; is_open && count < MAX_PACKETS_PER_POLL; count++) {
		struct envelope envelope;

		if (envelope_receive(&envelope, inner->fd) == -EAGAIN)
			break;
		envelope.connection = -1;
		is_open = handle_packet(agents, inner, &envelope);
		envelope_close_fds(&envelope);
	}
	return count;
}

bool inner_agents_poll(struct inner_agents *agents)
{
	struct inner_agent *inner, *next;
	bool any = false;

	DL_FOREACH_SAFE(agents->list, inner, next)
		any |= poll_one(agents, inner);
	return any;
}
