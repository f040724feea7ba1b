#include "collect/handovers.h"

#include <stdio.h>

#include "collect/collection.h"

/* Far more than can wait in the agent's sockets, so past this the oldest is lost, not late. */
#define MAX_MISSING 8192

static const struct cause other_agent = {
	.id = "other-agent",
	.is_loss = true,
	.fix = "leave PROFKEEP_AGENT as profkeep sets it, and use one "
	       "release of profkeep for nested runs",
};

struct handover {
	uint64_t inode;
	enum {
		HANDOVER_MISSING, /* in the list `missing` */
		HANDOVER_HELD,
		HANDOVER_RELEASED, /* in the list `released` */
	} state;
	/* How many regions the agent holds in this memfd. */
	unsigned region_count;
	/* Set for a missing handover, whose process may be gone by the time of the report. */
	const char *module_path;
	int pid;
	char process_name[64];
	struct handover *prev, *next;
	UT_hash_handle hh;
};

void handovers_deinit(struct handovers *handovers)
{
	HASH_DESTROY(handovers->by_inode, free);
	findings_deinit(&handovers->given_up);
	memset(handovers, 0, sizeof(*handovers));
}

static struct handover *find(const struct handovers *handovers, uint64_t inode)
{
	struct handover *handover;

	HASH_FIND(hh, handovers->by_inode, &inode, sizeof(inode), handover);
	return handover;
}

/* The new entry is in neither list. */
static struct handover *add(struct handovers *handovers, uint64_t inode)
{
	struct handover *handover = calloc(1, sizeof(*handover));

	if (handover) {
		handover->inode = inode;
		handover->state = HANDOVER_HELD;
		HASH_ADD(hh, handovers->by_inode, inode, sizeof(inode), handover);
	}
	if (handover && !HASH_ADD_FAILED(handover))
		return handover;
	free(handover);
	findings_blame(&handovers->given_up, 0, "");
	findings_add(&handovers->given_up, &cause_out_of_memory, NULL,
		     "cannot keep track of a region");
	return NULL;
}

static void take_off_list(struct handovers *handovers, struct handover *handover)
{
	if (handover->state == HANDOVER_MISSING) {
		DL_DELETE(handovers->missing, handover);
		handovers->missing_count--;
	} else if (handover->state == HANDOVER_RELEASED) {
		DL_DELETE(handovers->released, handover);
	}
}

static void forget(struct handovers *handovers, struct handover *handover)
{
	take_off_list(handovers, handover);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table has every listed entry */
	HASH_DEL(handovers->by_inode, handover);
	free(handover);
}

static void report_missing(const struct handover *handover, struct findings *findings)
{
	findings_blame(findings, handover->pid, handover->process_name);
	findings_add(findings, &other_agent, handover->module_path,
		     "its counters went to another profkeep agent");
}

void handovers_seen(struct handovers *handovers, uint64_t inode,
		    const struct tracked_module *tracked, const struct process *process)
{
	if (find(handovers, inode))
		return;
	if (handovers->missing_count == MAX_MISSING) {
		report_missing(handovers->missing, &handovers->given_up);
		forget(handovers, handovers->missing);
	}

	struct handover *handover = add(handovers, inode);

	if (!handover)
		return;
	handover->state = HANDOVER_MISSING;
	handover->module_path = tracked->module->path;
	if (process) {
		handover->pid = process->pid;
		snprintf(handover->process_name, sizeof(handover->process_name), "%s",
			 process_name(process));
	}
	DL_APPEND(handovers->missing, handover);
	handovers->missing_count++;
}

void handovers_received(struct handovers *handovers, uint64_t inode)
{
	struct handover *handover = find(handovers, inode);

	if (!handover)
		handover = add(handovers, inode);
	if (!handover)
		return;
	take_off_list(handovers, handover);
	handover->state = HANDOVER_HELD;
	handover->region_count++;
}

void handovers_released(struct handovers *handovers, uint64_t inode)
{
	struct handover *handover = find(handovers, inode);

	if (!handover || handover->state != HANDOVER_HELD)
		return;
	handover->region_count--;
	if (handover->region_count)
		return;
	handover->state = HANDOVER_RELEASED;
	DL_APPEND(handovers->released, handover);
}

void handovers_forget_released(struct handovers *handovers)
{
	struct handover *handover, *next;

	DL_FOREACH_SAFE(handovers->released, handover, next)
		forget(handovers, handover);
}

void handovers_report(const struct handovers *handovers, struct findings *findings)
{
	findings_merge(findings, &handovers->given_up);
	for (const struct handover *handover = handovers->missing; handover;
	     handover = handover->next)
		report_missing(handover, findings);
}
