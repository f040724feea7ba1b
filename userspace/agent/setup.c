/* Starting and ending the agent. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/privileges.h"
#include "harness/cargo.h"
#include "output/directory.h"
#include "source/kernel/adoption.h"

#define MAX_ADOPTION_ROUNDS 16
#define WATCHDOG_NS (500 * NS_PER_MS)
/* Not one of the signals that are passed on to the command; see launch/signals.h. */
#define WATCHDOG_SIGNAL SIGVTALRM

static void interrupt(int signal _unused_)
{
}

/*
 * Starts a periodic signal that interrupts a blocked close(). A program can pass us a socket whose
 * close() would otherwise never return.
 */
static void start_watchdog(void)
{
	struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = WATCHDOG_SIGNAL};
	struct itimerspec period = {{0, WATCHDOG_NS}, {0, WATCHDOG_NS}};
	timer_t timer;

	if (sigaction(WATCHDOG_SIGNAL, &action, NULL) == 0 &&
	    timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
		timer_settime(timer, 0, &period, NULL);
}

/*
 * Sets the agent's own signals, priority and limits. The command has been forked already, and
 * inherits none of them. Returns the limit on open files.
 */
static size_t prepare_process(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	start_watchdog();
	/* The tree's many busy processes do not wait for the agent, so it must keep up. */
	setpriority(PRIO_PROCESS, 0, -20);
	/* Snapshots come and go all the time, and memory that is given back faults in again. */
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
#ifndef __SANITIZE_ADDRESS__
	struct rlimit limit;

	/* With a limit, a flood of data ends in a reported loss and not in the OOM killer. */
	if (getrlimit(RLIMIT_DATA, &limit) == 0) {
		uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
		limit.rlim_cur = MIN(limit.rlim_cur, MAX(memory / 2, 1ULL << 30));
		setrlimit(RLIMIT_DATA, &limit);
	}
#endif
	return file_raise_limit();
}

static void list_variables(struct agent *agent)
{
	size_t count = 0;

	agent->variables[count++] = PROTOCOL_LABEL_VARIABLE;
	if (agent->options->label_variable)
		agent->variables[count++] = agent->options->label_variable;
	if (agent->options->hooks) {
		agent->variables[count++] = PROTOCOL_TEST_VARIABLE;
		for (const char *const *name = cargo_variables; *name; name++)
			agent->variables[count++] = *name;
	}
	for (size_t i = 0; toolchains[i]; i++)
		for (const char *const *name = toolchains[i]->variables;
		     *name && count < MAX_WATCHED_VARIABLES; name++)
			agent->variables[count++] = *name;
}

static int start_bpf(struct agent *agent, struct error *error)
{
	const struct agent_options *options = agent->options;
	int r = options->cgroup ? cgroup_init(&agent->cgroup, options->cgroup, error) : 0;
	struct tracer_options tracing = {
		.copy_counters = !options->no_copy,
		.adopts = !options->command,
		.cgroup_fd = agent->cgroup.top_fd,
		.cgroup_path = agent->cgroup.below,
		.ring_bytes = options->ring_bytes,
	};

	if (r < 0)
		return r;
	memcpy(tracing.variables, agent->variables, sizeof(tracing.variables));
	if (options->no_bpf)
		r = error_set(&agent->why_no_bpf, -EPERM, "--no-bpf was given");
	else
		r = kernel_init(&agent->kernel, &agent->collection, &tracing, &agent->why_no_bpf);
	if (r == -EPERM && !options->no_bpf && geteuid() != 0)
		error_write(&agent->why_no_bpf, 0, "BPF needs root; use sudo");
	if (r < 0 && !options->command)
		return error_set(error, r, "cannot follow processes that something else starts: %s",
				 agent->why_no_bpf.text);
	if (r < 0 && options->stand_in)
		return error_set(error, r, "%s; without BPF --sudo is of no use, so leave it out",
				 agent->why_no_bpf.text);
	/* Even when quiet, since the path may be misspelt. */
	if (options->cgroup && !agent->cgroup.exists)
		log_message("waiting for the cgroup %s, which does not exist yet", options->cgroup);
	return 0;
}

int agent_reaper_pid(const struct agent *agent)
{
	return agent->options->stand_in ? agent->options->stand_in->pid : getpid();
}

static int follow_command(struct agent *agent, int pid, struct error *error)
{
	struct tree *tree = &agent->collection.tree;
	_cleanup_(buffer_deinit) struct buffer words = {0};

	agent->root = tree_fork(tree, tree_make_key(tree), pid, NULL, clock_now_ns());
	if (!agent->root)
		return error_no_memory(error);
	agent->root->holds++;
	for (char **word = agent->options->command; *word; word++)
		buffer_bytes(&words, *word, strlen(*word) + 1);
	tree_describe(tree, agent->root,
		      (struct strings){(char *)words.data, MIN(words.size, MAX_COMMAND_BYTES)},
		      (struct strings){0});
	agent->root->execs = !agent->kernel.ring;
	if (!agent->kernel.tracer.copies_counters)
		census_init(&agent->census, &agent->regions, pid, agent_reaper_pid(agent));

	int r = events_open(&agent->events, pid, error);

	if (r < 0 || !agent->kernel.ring)
		return r;
	return tracer_follow(&agent->kernel.tracer, pid, agent->root->key, error);
}

/* Takes into the tree the processes that are already running in the cgroup, or below the pid. */
static int adopt_running(struct agent *agent, struct error *error)
{
	const struct agent_options *options = agent->options;
	int added = 1;

	/* Repeat until no process is new, since a process can start others until it has joined. */
	for (int round = 0; added > 0 && round < MAX_ADOPTION_ROUNDS; round++) {
		if (options->cgroup)
			added = adopt_cgroup(&agent->kernel, agent->cgroup.path, agent->variables);
		else
			added = adopt_descendants(&agent->kernel, options->pid, agent->variables);
		if (added == -ENOENT && agent->collection.tree.started)
			added = 0;
	}
	if (added > 0)
		findings_add(collection_blame(&agent->collection, NULL), &cause_not_adopted, NULL,
			     "new processes kept coming while the running ones were taken in");
	if (added == -ENOENT && options->pid)
		return error_set(error, -ESRCH, "there is no process %d", options->pid);
	return added < 0 ? error_system(error, added, "cannot take in the running processes") : 0;
}

static int open_sources(struct agent *agent, size_t files, struct error *error)
{
	int r = 0;

	if (!agent->kernel.ring)
		r = watch_init(&agent->watch, &agent->collection.tree, agent->variables, files / 4);
	if (r == 0 && (getrandom(&agent->token, sizeof(agent->token), 0) != sizeof(agent->token) ||
		       getrandom(&agent->name, sizeof(agent->name), 0) != sizeof(agent->name)))
		r = -errno;
	agent->token |= 1;
	/* Without a command, the processes are not our descendants, so no outer run has them. */
	if (agent->options->command && !agent->options->stand_in)
		outer_connect(&agent->outer);
	/* Lend no regions inside another run: the outer agent may not have read them yet. */
	if (agent->outer.fd < 0)
		spares_init(&agent->regions.spares, agent->name);
	agent->regions.collection = &agent->collection;
	agent->regions.has_fallback = agent->kernel.tracer.copies_counters;
	agent->regions.memfds.capacity = files / 4;
	agent->inbox.handle = agent_dispatch;
	agent->inbox.context = agent;
	agent->inner_agents.regions = &agent->regions;
	agent->inner_agents.outer = &agent->outer;
	agent->inner_agents.handle = agent_dispatch_forwarded;
	agent->inner_agents.context = agent;
	return r < 0 ? error_system(error, r, "cannot start the agent") : 0;
}

/* What run.json calls the way in which the agent collects. */
static const char *mode_name(const struct agent *agent)
{
	if (agent->kernel.tracer.copies_counters)
		return "bpf";
	return agent->kernel.ring ? "bpf-tree-only" : "no-bpf";
}

int agent_init(struct agent *agent, const struct agent_options *options, int command_pid,
	       struct error *error)
{
	struct run_facts *facts = &agent->output.facts;
	size_t files = prepare_process();

	agent->options = options;
	agent->events = options->events;
	agent->cgroup.top_fd = agent->watch.epoll_fd = agent->regions.spares.epoll_fd = -1;
	agent->census.loads.events.epoll_fd = agent->inner_agents.epoll_fd = agent->outer.fd = -1;
	if (options->stand_in)
		agent->outer = options->stand_in->outer;
	collection_init(&agent->collection, !options->raw, options->label_variable);
	agent->collection.tree.labels_tests = options->hooks;
	list_variables(agent);

	int r = start_bpf(agent, error);

	if (r < 0)
		return r;
	r = open_sources(agent, files, error);
	if (r == 0 && command_pid)
		r = follow_command(agent, command_pid, error);
	if (r < 0)
		return r;
	r = privileges_drop(
		&(struct privilege_needs){.user = &options->user,
					  .uses_bpf = agent->kernel.ring,
					  .signals_command = command_pid && !options->stand_in});
	if (r < 0)
		return error_system(error, r, "cannot take the rights of user %u",
				    options->user.uid);
	r = output_init(&agent->output, &agent->collection, options->directory, options->append,
			error);
	agent->kernel.salvage.destination =
		(struct salvage_destination){agent->output.dir_fd, facts->run, facts->stock_files};
	if (r == 0 && !command_pid)
		r = adopt_running(agent, error);
	if (r < 0)
		return r;
	facts->mode = mode_name(agent);
	facts->command = options->command;
	facts->event_names = agent->events.names;
	facts->event_count = agent->events.count;
	/* Make the socket before run.json, so that whoever sees that file can reach the agent. */
	unlinkat(agent->output.dir_fd, SOCKET_FILE, 0);

	int pid_listener = options->stand_in ? options->stand_in->listener : inbox_listen_by_pid();

	r = inbox_open(&agent->inbox, agent->name, pid_listener, agent->output.dir_fd, error);
	if (r == 0 && !command_pid && agent->inbox.dir_fd < 0)
		r = error_system(error, agent->inbox.listeners[INBOX_LISTENERS - 1],
				 "cannot make a socket in %s", options->directory);
	if (r < 0)
		return r;
	return output_start(&agent->output, error);
}

void agent_deinit(struct agent *agent)
{
	if (!agent->options)
		return;
	inbox_close(&agent->inbox);
	/* After a failure to start, there was nothing to pass on. */
	outer_tell(&agent->outer, NESTING_FINISHED);
	outer_close(&agent->outer);
	inner_agents_deinit(&agent->inner_agents);
	census_deinit(&agent->census);
	sender_mounts_deinit(&agent->sender_mounts);
	regions_deinit(&agent->regions);
	watch_deinit(&agent->watch);
	events_deinit(&agent->events);
	output_deinit(&agent->output);
	kernel_deinit(&agent->kernel);
	cgroup_deinit(&agent->cgroup);
	collection_deinit(&agent->collection);
}
