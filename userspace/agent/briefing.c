#include "agent/briefing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/proc.h"
#include "base/text.h"
#include "harness/hooks.h"
#include "output/directory.h"

int briefing_init(struct briefing *briefing, const struct agent *agent)
{
	_cleanup_free_ char *directory = catalog_path_of(agent->output.dir_fd);
	const char *label_variable = agent->options->label_variable;

	if (!directory)
		return -ENOMEM;
	if (strlen(directory) >= sizeof(briefing->directory))
		return -ENAMETOOLONG;
	/* The padding is sent too. */
	memset(briefing, 0, sizeof(*briefing));
	briefing->token = agent->token;
	briefing->name = agent->name;
	briefing->reaper_pid = agent_reaper_pid(agent);
	briefing->flags = agent_flags(agent);
	briefing->has_outer_agent = agent->outer.fd >= 0;
	briefing->bpf_copies_counters = agent->kernel.tracer.copies_counters;
	snprintf(briefing->label_variable, sizeof(briefing->label_variable), "%s",
		 label_variable ? label_variable : "");
	snprintf(briefing->directory, sizeof(briefing->directory), "%s", directory);
	if (agent->options->hooks)
		snprintf(briefing->hooks, sizeof(briefing->hooks), "%s", agent->options->hooks);
	return 0;
}

static unsigned own_seccomp_filters(void)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};
	static const char *const keys[] = {"\nSeccomp_filters:", "\nSeccomp:"};

	proc_read(getpid(), "status", 1 << 20, &status);
	for (size_t i = 0; status.data && i < ARRAY_SIZE(keys); i++) {
		const char *line = strstr((char *)status.data, keys[i]);
		unsigned value = line ? strtoul(line + strlen(keys[i]), NULL, 10) : 0;

		if (line)
			return i ? value != 0 : value;
	}
	return 0;
}

static void put_variable(struct buffer *out, char *entry)
{
	out->failed |= !entry;
	if (entry)
		buffer_bytes(out, entry, strlen(entry) + 1);
	free(entry);
}

/* The files of unlinked programs are wanted only where BPF does not copy their counters. */
static void redirect_stock_runtimes(const struct briefing *briefing, struct buffer *out)
{
	bool has_outer_run = briefing->has_outer_agent || getenv(PROTOCOL_AGENT_VARIABLE);
	const char *destination = briefing->bpf_copies_counters ? NULL : briefing->directory;

	for (size_t i = 0; toolchains[i]; i++)
		if (toolchains[i]->stock_runtime->redirect)
			toolchains[i]->stock_runtime->redirect(destination, has_outer_run, out);
}

static void list_test_variables(const struct briefing *briefing, struct buffer *out)
{
	hooks_list_variables(briefing->hooks, out);
	/* The runtime of release 0.1 sends a test's name only when it is asked in this way. */
	if (!*briefing->label_variable && !getenv(PROTOCOL_LABEL_SOURCE_VARIABLE))
		put_variable(out,
			     strdup(PROTOCOL_LABEL_SOURCE_VARIABLE "=" PROTOCOL_TEST_VARIABLE));
}

void briefing_list_variables(const void *message, struct buffer *out)
{
	const struct briefing *briefing = message;

	put_variable(out, text_format(PROTOCOL_AGENT_VARIABLE "=%x:%" PRIx64 ":%" PRIx64
							      ":%x:%x:%x:%s/" SOCKET_FILE,
				      PROTOCOL_VERSION, briefing->token, briefing->name,
				      briefing->reaper_pid, own_seccomp_filters(), briefing->flags,
				      briefing->directory));
	if (*briefing->label_variable)
		put_variable(out, text_format(PROTOCOL_LABEL_SOURCE_VARIABLE "=%s",
					      briefing->label_variable));
	if (*briefing->hooks)
		list_test_variables(briefing, out);
	redirect_stock_runtimes(briefing, out);
}
