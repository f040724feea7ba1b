/* The agent's rounds: drain the sources, retire what has ended, and write now and then. */
#include <errno.h>
#include <poll.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "output/summary.h"
#include "source/kernel/live.h"
#include "source/kernel/newcomers.h"
#include "source/process/unlinked.h"
#include "source/region/live_regions.h"

/*
 * While processes come and go, the agent sleeps this long between rounds and lets work pile up,
 * since waking for each process would cost more.
 */
#define NAP_NS (2 * NS_PER_MS)
#define IDLE_NS (50 * NS_PER_MS)
#define WRITE_INTERVAL_NS (5 * NS_PER_S)
/* A slow write is followed by a pause of so many times its length, to leave time for collecting. */
#define WRITE_SPACING 20
#define FIRST_LOOK_NS (50 * NS_PER_MS)
#define LONGEST_LOOK_NS NS_PER_S
/* A thread's perf counts, and what an inner agent passes on, can come after a process's end. */
#define GRACE_NS (250 * NS_PER_MS)
#define MAX_EXTRA_FDS 4

static const struct cause lost_message = {
	.id = "lost-message",
	.is_loss = true,
	.fix = "raise 'ulimit -n', and free some memory",
};
static const struct cause lost_events = {
	.id = "lost-events",
	.is_loss = false,
	.fix = "count fewer --events",
};

static void wait_for_work(struct agent *agent, const int *extra, size_t extra_count,
			  uint64_t deadline_ns)
{
	struct pollfd fds[MAX_EXTRA_FDS + INBOX_LISTENERS + 5];
	uint64_t now_ns = clock_now_ns();
	size_t count = 0;

	for (; count < MIN(extra_count, MAX_EXTRA_FDS); count++)
		fds[count] = (struct pollfd){extra[count], POLLIN, 0};
	if (agent->kernel.ring)
		fds[count++] = (struct pollfd){ring_alarm_fd(agent->kernel.ring), POLLIN, 0};
	fds[count++] = (struct pollfd){agent->regions.spares.epoll_fd, POLLIN, 0};
	if (!agent->was_busy) {
		fds[count++] = (struct pollfd){agent->watch.epoll_fd, POLLIN, 0};
		fds[count++] = (struct pollfd){agent->census.loads.events.epoll_fd, POLLIN, 0};
		fds[count++] = (struct pollfd){agent->inner_agents.epoll_fd, POLLIN, 0};
		for (size_t i = 0; i < INBOX_LISTENERS; i++)
			fds[count++] = (struct pollfd){agent->inbox.listeners[i], POLLIN, 0};
	}

	bool is_soon = agent->was_busy || agent->inbox.silent_count;
	uint64_t wait_ns =
		is_soon ? NAP_NS : MIN(MAX(agent->sweep_at_ns, now_ns + NAP_NS) - now_ns, IDLE_NS);
	struct timespec timeout = {0, MIN(wait_ns, MAX(deadline_ns, now_ns) - now_ns)};

	ppoll(fds, count, &timeout, NULL);
}

static void drain_ring(void *context)
{
	kernel_drain(&((struct agent *)context)->kernel);
}

static bool receive_messages(struct agent *agent)
{
	bool any = inbox_poll(&agent->inbox);

	any |= inner_agents_poll(&agent->inner_agents);
	if (agent->inbox.failures)
		outer_tell(&agent->outer, NESTING_LOST);
	return any;
}

/* Keeps the sources drained during a long piece of work. Frees nothing that the work holds. */
static void keep_up(void *context)
{
	struct agent *agent = context;

	receive_messages(agent);
	kernel_drain(&agent->kernel);
	census_drain(&agent->census);
	output_flush_labels(&agent->output, false);
}

/*
 * Moves the processes that ended before `before_ns` to the journal. A process that ended later may
 * still have a message in the inbox.
 */
static void retire(struct agent *agent, uint64_t before_ns)
{
	struct tree *tree = &agent->collection.tree;
	struct process *process, *next;

	DL_FOREACH_SAFE(tree->ended, process, next) {
		unlinked_explain_death(&agent->collection, process);
		if (process->holds || process->end_ns >= before_ns)
			continue;
		journal_add(&agent->output.journal, process);
		tree_remove(tree, process);
	}
}

/* One round. With `thorough`, also checks the regions and processes that have sent no event. */
static void drain_sources(struct agent *agent, bool thorough)
{
	uint64_t start_ns = clock_now_ns();

	agent->was_busy = receive_messages(agent);
	agent->was_busy |= kernel_drain(&agent->kernel);
	agent->was_busy |= census_drain(&agent->census);
	handovers_forget_released(&agent->collection.handovers);
	agent->was_busy |= watch_poll(&agent->watch, thorough);
	agent->sweep_at_ns = regions_sweep(&agent->regions, start_ns, thorough, keep_up, agent);
	events_drain(&agent->events, &agent->collection.tree, drain_ring, agent);
	if (agent->events.count || agent->inner_agents.list)
		start_ns -= GRACE_NS;
	if (!agent->inbox.is_behind)
		retire(agent, start_ns);
	output_flush_labels(&agent->output, false);
}

/* Polls for the changes that send no event. */
static void look_around(struct agent *agent)
{
	watch_poll(&agent->watch, true);
	census_look(&agent->census);
}

/* Opens a view, and adds the live processes and the losses that are true only at present. */
static void gather_view(struct agent *agent, bool ends_mark)
{
	struct findings *findings = &agent->collection.view_findings;

	drain_sources(agent, true);
	if (agent->kernel.ring)
		kernel_commit_sums(&agent->kernel);
	collection_begin_view(&agent->collection, ends_mark);
	if (agent->options->cgroup)
		newcomers_settle(&agent->kernel, findings);
	if (agent->kernel.tracer.copies_counters)
		live_view(&agent->kernel, &agent->regions, keep_up, agent);
	regions_view(&agent->regions, keep_up, agent);
	/* A region is sent before it is mapped, so any that BPF has seen is in the inbox. */
	receive_messages(agent);
	handovers_report(&agent->collection.handovers, findings);
	census_report(&agent->census, findings);
	process_blame(findings, NULL);
	if (agent->kernel.ring)
		kernel_report_drops(&agent->kernel, findings);
	if (agent->inbox.failures)
		findings_add(findings, &lost_message, NULL, "%llu messages could not be received",
			     (unsigned long long)agent->inbox.failures);
	if (agent->events.lost)
		findings_add(findings, &lost_events, NULL,
			     "the --events counts of some threads went to the command's");
}

static void do_nothing(void *context _unused_)
{
}

static int write_output(struct agent *agent, enum occasion occasion, struct error *error)
{
	uint64_t start_ns = clock_now_ns();

	gather_view(agent, false);
	if (occasion != OCCASION_PERIODIC)
		outer_tell(&agent->outer, NESTING_DELIVERING);

	int r = output_write(&agent->output, occasion,
			     occasion == OCCASION_LAST ? do_nothing : keep_up, agent, error);

	collection_end_view(&agent->collection);

	uint64_t end_ns = clock_now_ns();

	agent->write_at_ns = end_ns + MAX(WRITE_INTERVAL_NS, WRITE_SPACING * (end_ns - start_ns));
	return r;
}

/* Gives the old mark what the live processes have counted so far, and sets the new mark. */
static int start_mark(struct agent *agent, const char *name, struct error *error)
{
	struct collection *collection = &agent->collection;
	struct label *label = label_get(&collection->labels, name);

	if (!label && *name)
		return error_no_memory(error);
	gather_view(agent, true);
	collection_end_view(collection);
	label_release(collection->mark);
	collection->mark = label;
	return 0;
}

static void answer_first(struct agent *agent, int result, const struct error *error)
{
	control_answer(agent->requests[0].connection, result, error);
	free(agent->requests[0].name);
	memmove(agent->requests, agent->requests + 1,
		--agent->request_count * sizeof(agent->requests[0]));
}

static void serve_request(struct agent *agent)
{
	const struct queued_request *request = &agent->requests[0];
	struct error error;

	look_around(agent);
	if (request->verb == CONTROL_STOP)
		agent->is_asked_to_stop = true;
	else if (request->verb == CONTROL_MARK)
		answer_first(agent, start_mark(agent, request->name, &error), &error);
	else
		answer_first(agent, write_output(agent, OCCASION_ASKED, &error), &error);
	agent->was_busy = true;
}

void agent_step(struct agent *agent, const int *fds, size_t fd_count, uint64_t deadline_ns)
{
	struct error ignored;

	if (!agent->write_at_ns) {
		agent->write_at_ns = clock_now_ns() + WRITE_INTERVAL_NS;
		agent->look_interval_ns = FIRST_LOOK_NS;
		agent->look_at_ns = clock_now_ns() + FIRST_LOOK_NS;
	}
	wait_for_work(agent, fds, fd_count, deadline_ns);
	/* Serve waiting processes first, and again once the sweep has freed more regions. */
	spares_serve(&agent->regions.spares, true);
	drain_sources(agent, false);
	spares_serve(&agent->regions.spares, false);
	kernel_forget_old_files(&agent->kernel);
	if (agent->request_count)
		serve_request(agent);
	if (clock_now_ns() >= agent->look_at_ns) {
		look_around(agent);
		agent->look_interval_ns = MIN(2 * agent->look_interval_ns, LONGEST_LOOK_NS);
		agent->look_at_ns = clock_now_ns() + agent->look_interval_ns;
	}
	/* A failure can be ignored: run.json records it, and the last write tries again. */
	if (clock_now_ns() >= agent->write_at_ns)
		write_output(agent, OCCASION_PERIODIC, &ignored);
}

/* Why unlinked programs are not collected; NULL when they are. */
static const char *why_limited(const struct agent *agent)
{
	if (!agent->kernel.ring)
		return agent->why_no_bpf.text;
	if (!agent->kernel.tracer.copies_counters)
		return agent->kernel.tracer.why_not_copying.text;
	return NULL;
}

static bool has_loss_with_prefix(json_object *manifest, const char *prefix)
{
	for (size_t i = 0; i < json_get_length(manifest, "losses"); i++) {
		const char *cause = json_get_text(json_get_item(manifest, "losses", i), "cause");

		if (cause && text_starts_with(cause, prefix))
			return true;
	}
	return false;
}

/* Whether the stock runtimes' own files have all that the run's linked programs will ever count. */
static bool has_delivered_all(const struct agent *agent)
{
	for (size_t i = 0; toolchains[i]; i++) {
		const struct toolchain_delivery *delivery = toolchains[i]->delivery;

		if (delivery &&
		    (has_loss_with_prefix(agent->output.manifest, delivery->loss_prefix) ||
		     regions_has_kind(&agent->regions, toolchains[i]->region_kind)))
			return false;
	}
	return true;
}

static void leave_outer_agent(struct agent *agent, bool has_written)
{
	if (!has_written || !has_delivered_all(agent))
		outer_tell(&agent->outer, NESTING_UNDELIVERED);
	/* An agent further in that is still running has nobody to pass its regions to. */
	if (agent->inner_agents.list)
		outer_tell(&agent->outer, NESTING_LOST);
	outer_tell(&agent->outer, NESTING_FINISHED);
	outer_close(&agent->outer);
}

bool agent_finish(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	struct output *output = &agent->output;
	struct error error;

	inbox_close(&agent->inbox);
	drain_sources(agent, true);
	if (agent->root) {
		events_settle(&agent->events, agent->root);
		agent->root->holds--;
	}
	if (!agent->kernel.tracer.copies_counters &&
	    unlinked_gather(&agent->collection, output->dir_fd, output->facts.run,
			    output->facts.stock_files))
		outer_tell(&agent->outer, NESTING_UNLINKED);

	int r = write_output(agent, OCCASION_LAST, &error);
	bool is_complete = json_get_bool(output->manifest, "complete");

	leave_outer_agent(agent, r == 0);
	if (r < 0)
		log_message("%s is incomplete: %s", options->directory, error.text);
	else
		summary_print(output->manifest, options->directory, why_limited(agent),
			      options->quiet, !options->is_for_cover);
	if (r == 0 && options->strict && !is_complete)
		r = error_set(&error, -EIO, "the run is incomplete; %s/run.json says why",
			      options->directory);
	/* Whoever is told that we have finished may start the next run at once. */
	output_deinit(output);
	while (agent->request_count)
		answer_first(agent, r, &error);
	return r == 0;
}
