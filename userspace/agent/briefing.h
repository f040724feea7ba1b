/*
 * What a command has to know in order to reach the agent.
 *
 * The variables that say so depend on those that the command has already, and under sudo only the
 * command's own process has those. So the agent sends that process this record, and the process
 * makes the variables.
 */
#pragma once

#include <limits.h>

#include "agent/agent.h"

struct briefing {
	uint64_t token, name;
	int reaper_pid;
	uint32_t flags; /* bits of `enum agent_flags` */
	bool has_outer_agent;
	bool bpf_copies_counters;
	char label_variable[MAX_VARIABLE_NAME_BYTES]; /* empty for none */
	char directory[PATH_MAX];
	char hooks[PATH_MAX]; /* empty for none */
};

/* 0 or a negative errno. */
int briefing_init(struct briefing *briefing, const struct agent *agent);
/*
 * Appends what this process's environment needs, as NUL-terminated "NAME=value" strings. `message`
 * is the briefing.
 */
void briefing_list_variables(const void *message, struct buffer *out);
