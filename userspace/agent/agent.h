/*
 * The agent: the process that collects. One thread moves samples from the sources to the output.
 *
 * It works in rounds (loop.c). A round drains each source into the collection, and forgets the
 * processes that have ended. Every few seconds, and on request, the agent also opens a view of the
 * live processes and writes the output. The sources do not report a process's events in order: a
 * region can arrive after the news of its process's exit. So a process is forgotten only when a
 * whole round has begun after its end.
 */
#pragma once

#include "agent/cgroup.h"
#include "agent/control.h"
#include "agent/inbox.h"
#include "agent/inner.h"
#include "agent/sender_mounts.h"
#include "base/rights.h"
#include "output/output.h"
#include "source/kernel/kernel.h"
#include "source/process/census.h"
#include "source/process/events.h"
#include "source/process/watch.h"
#include "source/region/regions.h"

#define AGENT_MAX_REQUESTS 16

/* What an agent gets from the process that is the command's parent in its place. */
struct stand_in {
	int pid;
	int listener;	    /* from its inbox_listen_by_pid() */
	struct outer outer; /* from its outer_connect() */
};

struct agent_options {
	const char *directory;
	struct user user;
	bool append, no_bpf, no_copy, raw, strict, quiet;
	const char *label_variable;
	/* The folder of harness/hooks.h if tests get their harness's names as labels; or NULL. */
	const char *hooks;
	uint32_t ring_bytes; /* 0 for the default */
	struct events events;

	/* The tree: a command that we start, a cgroup, or a running process. */
	char **command;
	/* NULL, or called in the command's process as `child_options` says. */
	char **(*prepare_command)(char **command);
	bool is_for_cover; /* a report follows, so the summary needs no advice */
	const char *cgroup;
	int pid;
	/* How long to wait for the processes that outlive the command. */
	uint64_t linger_ns;
	/* NULL unless the agent alone went through sudo; see launch/split_run.h. */
	const struct stand_in *stand_in;
};

struct agent {
	const struct agent_options *options;
	struct collection collection;
	struct cgroup cgroup;
	struct kernel kernel;
	struct watch watch;		    /* without BPF */
	struct sender_mounts sender_mounts; /* without BPF */
	struct census census;		    /* while BPF does not copy counters */
	struct regions regions;
	struct events events;
	struct inbox inbox;
	/* For nested runs: the links to the agent outside and those inside. See nesting.h. */
	struct outer outer;
	struct inner_agents inner_agents;
	struct output output;

	/* The environment variables to record for each process. Ends with NULL. */
	const char *variables[MAX_WATCHED_VARIABLES + 1];
	/* Random: `token` shows that a sender is in the run, and `name` names a socket. */
	uint64_t token, name;
	struct error why_no_bpf;
	struct process *root; /* the command; held */

	/* Requests from other profkeep commands, oldest first. */
	struct queued_request {
		int connection;
		enum control_verb verb;
		char *name;
	} requests[AGENT_MAX_REQUESTS];
	size_t request_count;
	bool is_asked_to_stop;

	/* When to write the output, to poll for changes, and to test regions' locks next. */
	uint64_t write_at_ns, look_at_ns, look_interval_ns, sweep_at_ns;
	/* The last round found work, so the next round follows after a short nap. */
	bool was_busy;
};

/*
 * Starts to collect, and lowers the process's rights to the user's. `command_pid` is the process
 * that is waiting to run the command, or 0. Call agent_deinit() after a failure too.
 */
int agent_init(struct agent *agent, const struct agent_options *options, int command_pid,
	       struct error *error);
void agent_deinit(struct agent *agent);

/* Waits for work, for one of `fds` to be readable, or until `deadline_ns`; then does the work. */
void agent_step(struct agent *agent, const int *fds, size_t fd_count, uint64_t deadline_ns);
/*
 * Writes the output for the last time and prints the summary. Returns false if writing failed, or
 * if the run is incomplete and the options are `strict`.
 */
bool agent_finish(struct agent *agent);

/*
 * The rest is internal to this folder. These two handle the messages of the inbox, and the messages
 * that an inner agent passes on.
 */
void agent_dispatch(void *agent, struct envelope *envelope);
void agent_dispatch_forwarded(void *agent, struct inner_agent *inner, struct envelope *envelope);
/* The ancestor of all that the command starts: the agent, or its stand-in. */
int agent_reaper_pid(const struct agent *agent);
/* What the agent asks of the runtime, as bits of `enum agent_flags`. */
uint32_t agent_flags(const struct agent *agent);
