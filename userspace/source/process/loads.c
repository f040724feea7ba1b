#include "source/process/loads.h"

#include <stdio.h>

int loads_open(struct loads *loads, int pid)
{
	return tree_events_open(&loads->events, pid);
}

void loads_close(struct loads *loads)
{
	tree_events_close(&loads->events);
}

static struct recent_process *recent_process(struct loads *loads, int pid)
{
	struct recent_process *process = &loads->recent[(unsigned)pid % LOADS_RECENT_PROCESSES];

	if (process->pid != pid)
		*process = (struct recent_process){.pid = pid, .name = "?"};
	return process;
}

static void handle_map(struct loads *loads, const struct tree_event *event)
{
	struct recent_process *process = recent_process(loads, event->pid);
	struct load load = {
		.pid = event->pid,
		.process_name = process->name,
		.time_ns = event->time_ns,
		.map = event->map,
		.generation = event->generation,
	};

	/* On overlayfs, many kernels give the device of the layer beneath. */
	load.map.device = 0;
	process->load_ns = event->time_ns;
	loads->handle_load(loads->context, &load);
}

static void handle_exec(struct loads *loads, const struct tree_event *event)
{
	struct recent_process *process = recent_process(loads, event->pid);

	snprintf(process->name, sizeof(process->name), "%.15s", event->name);
	process->exec_ns = event->time_ns;
}

static void handle_fork(struct loads *loads, const struct tree_event *event)
{
	struct recent_process child = *recent_process(loads, event->parent_pid);

	child.pid = event->pid;
	child.exec_ns = 0;
	*recent_process(loads, event->pid) = child;
}

/*
 * An exec always maps the program. So an exit record with no load since the exec is no real exit:
 * the kernel has removed the perf event from the process.
 */
static void handle_exit(struct loads *loads, const struct tree_event *event)
{
	const struct recent_process *process = recent_process(loads, event->pid);

	if (process->exec_ns > process->load_ns)
		loads->handle_escape(loads->context, process->pid, process->name);
}

bool loads_drain(struct loads *loads)
{
	bool any = tree_events_begin(&loads->events);
	struct tree_event event;

	while (tree_events_next(&loads->events, &event)) {
		if (event.kind == TREE_MAP)
			handle_map(loads, &event);
		else if (event.kind == TREE_EXEC)
			handle_exec(loads, &event);
		else if (event.kind == TREE_FORK)
			handle_fork(loads, &event);
		else if (event.kind == TREE_THREAD_EXIT && event.tid == event.pid)
			handle_exit(loads, &event);
	}
	return any;
}
