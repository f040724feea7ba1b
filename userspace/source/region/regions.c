#include "source/region/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/region/refusal.h"
#include "source/region/submission.h"
#include "toolchain/registry.h"

/*
 * How long to wait before testing a region's lock: after its process's exec or exit, after the
 * region's arrival, and at most.
 */
#define SOON_NS NS_PER_MS
#define FIRST_LOOK_NS (32 * NS_PER_MS)
#define LONGEST_WAIT_NS NS_PER_S
/* How long a sweep goes on before it lets the agent look after its other sources. */
#define STINT_NS (10 * NS_PER_MS)
#define WANTED_SEALS (F_SEAL_SHRINK | F_SEAL_GROW)

const struct cause cause_bad_region = {
	.id = "bad-region",
	.is_loss = true,
	.fix = "check that the program does not overwrite its counters, and raise 'ulimit -n'",
};
static const struct cause changed_after_run = CAUSE_VARIANT(
	cause_binary_gone, true,
	"replace a program by removing it or renaming another over it, and leave it alone for a "
	"moment after it has run");

/* Changes whenever the process does something that may end a region. */
static unsigned stage_of(const struct process *process)
{
	return process ? 2 * process->execs + (process->end_ns != 0) : 0;
}

static void region_destroy(struct regions *regions, struct held_region *region)
{
	DL_DELETE(regions->list, region);
	handovers_released(&regions->collection->handovers, region->inode);
	held_files_remove(&regions->memfds, &region->memfd);
	contribution_deinit(&region->contribution);
	call_account_deinit(&region->account);
	label_release(region->producer.label);
	free(region->producer.variables.data);
	if (region->producer.process)
		region->producer.process->holds--;
	free(region);
}

void regions_deinit(struct regions *regions)
{
	while (regions->list)
		region_destroy(regions, regions->list);
	contents_deinit(&regions->contents);
	spares_deinit(&regions->spares);
	origins_deinit(&regions->origins);
	unwinder_deinit(&regions->unwinder);
}

int regions_open_memfd(const struct arrival *arrival)
{
	/* The kernel drops the descriptors that the receiver has no room for. */
	if (!arrival->fd_count)
		return -EMFILE;

	int fd = arrival->fds[0];
	int seals = fcntl(fd, F_GET_SEALS);

	if (seals < 0 || (seals & WANTED_SEALS) != WANTED_SEALS)
		return -EBADF;
	if (!arrival->forwarder && flock(fd, LOCK_EX | LOCK_NB) < 0)
		return -errno;
	return file_reopen(fd, O_RDONLY);
}

/* Starts to hold the region of `arrival`. `binary` and `tracked` are NULL for named counters. */
static int hold(struct regions *regions, const struct arrival *arrival, const struct binary *binary,
		struct tracked_module *tracked)
{
	const struct message *message = arrival->message;
	struct process *process = arrival->process;
	_cleanup_close_ int fd = regions_open_memfd(arrival);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return -errno;

	struct held_region *region = calloc(1, sizeof(*region));

	if (!region || !strings_copy(&region->producer.variables, message->variables)) {
		free(region);
		return -ENOMEM;
	}
	region->message = message->fields;
	region->spare = arrival->forwarder ? NULL : spares_claim(&regions->spares, fd);
	region->inode = status.st_ino;
	region->pid = arrival->pid;
	region->uid = arrival->uid;
	region->binary = binary;
	region->forwarder = arrival->forwarder;
	region->is_forwarded = region->is_delivered_elsewhere = arrival->forwarder;
	region->contribution.tracked = tracked;
	region->account.only = tracked;
	region->producer.process = process;
	region->producer.sent_ns =
		message->fields.time_ns ? message->fields.time_ns : clock_now_ns();
	region->producer.label =
		tree_label_of(&regions->collection->tree, region->producer.variables);
	if (!region->producer.label)
		region->producer.label = label_hold(process ? process->label : NULL);
	/* Note the stage as if the process were alive, so that an earlier exit is a change too. */
	region->stage = stage_of(process) & ~1U;
	region->wait_ns = FIRST_LOOK_NS;
	region->look_at_ns = clock_now_ns() + FIRST_LOOK_NS;
	if (process)
		process->holds++;
	handovers_received(&regions->collection->handovers, region->inode);
	held_files_add(&regions->memfds, &region->memfd, TAKE_FD(fd));
	DL_APPEND(regions->list, region);
	return 0;
}

/* The file of a held region that the sender or its parent has for the same module; or NULL. */
static const struct binary *find_in_lineage(const struct regions *regions,
					    const struct arrival *arrival)
{
	const struct protocol_message *fields = &arrival->message->fields;
	const struct process *process = arrival->process;
	const struct binary *binary = NULL;

	for (const struct held_region *region = regions->list; process && region;
	     region = region->next) {
		const struct process *producer = region->producer.process;

		if (producer && (producer == process || producer->id == process->parent_id) &&
		    region->message.bias == fields->bias &&
		    region->message.time_ns <= fields->time_ns &&
		    !memcmp(&region->message.file, &fields->file, sizeof(fields->file)))
			binary = region->binary;
	}
	return binary;
}

static int find_binary(struct regions *regions, const struct arrival *arrival,
		       const struct binary **binary)
{
	const struct protocol_message *fields = &arrival->message->fields;

	if (arrival->fd_count > 1)
		return origins_read_first(&regions->origins, &regions->collection->catalog, fields,
					  arrival->fds[0], arrival->fds[1], arrival->pid, binary);
	if (!(fields->flags & REGION_SEQUEL))
		return -EINVAL;

	int r = origins_find_sequel(&regions->origins, fields, binary);

	/* Another process's run may have made the file look stale, so try the sender's lineage. */
	if (r == -ESTALE) {
		*binary = find_in_lineage(regions, arrival);
		return *binary ? 0 : r;
	}
	return r;
}

/* The region's tracked module. When there is none, returns NULL, with the reason reported. */
static struct tracked_module *find_tracked_module(struct regions *regions,
						  const struct arrival *arrival,
						  const struct binary **binary)
{
	struct findings *findings = &regions->collection->findings;
	int r = find_binary(regions, arrival, binary);

	if (r == 0) {
		/* message_parse() has checked that some toolchain has this kind. */
		int toolchain = toolchain_index_of_region(arrival->message->fields.kind);
		struct tracked_module *tracked = (*binary)->tracked[toolchain];

		if (tracked || (*binary)->is_unusable)
			return tracked;
	}

	_cleanup_free_ char *path = arrival->fd_count > 1 ? catalog_path_of(arrival->fds[1]) : NULL;

	if (r == -ESTALE)
		findings_add(findings, &changed_after_run, path,
			     "a file was changed, and maybe overwritten, after it had run and "
			     "before the agent had read it");
	else
		findings_add(findings, &cause_bad_region, path,
			     "a region came without a file that describes it");
	return NULL;
}

bool regions_receive(struct regions *regions, const struct arrival *arrival)
{
	const struct protocol_message *fields = &arrival->message->fields;
	struct findings *findings = collection_blame(regions->collection, arrival->process);
	const struct binary *binary = NULL;
	struct tracked_module *tracked = NULL;

	if (fields->head.type == PROTOCOL_REFUSAL) {
		refusal_report(&regions->collection->catalog, fields,
			       arrival->fd_count ? arrival->fds[0] : -1, regions->has_fallback,
			       findings);
		return true;
	}
	if (fields->kind != REGION_NAMED) {
		tracked = find_tracked_module(regions, arrival, &binary);
		if (!tracked)
			return false;
		tracked->routes |= ROUTE_REGION;
		if (!regions->has_fallback && tracked_has_lines(tracked) && arrival->fd_count > 1)
			unwinder_hold(&regions->unwinder, binary, arrival->fds[1]);
	}

	int r = hold(regions, arrival, binary, tracked);

	if (r < 0)
		findings_add(findings, &cause_bad_region, tracked ? tracked->module->path : NULL,
			     "cannot take its region: %s",
			     r == -EBADF ? "it is not a sealed memfd" : strerror(-r));
	return r == 0;
}

void regions_forget_forwarder(struct regions *regions, const void *forwarder, bool take_over)
{
	for (struct held_region *region = regions->list; region; region = region->next) {
		if (region->forwarder != forwarder)
			continue;
		region->forwarder = NULL;
		region->is_delivered_elsewhere = !take_over;
	}
}

bool regions_has_memfd(const struct regions *regions, uint64_t inode)
{
	for (const struct held_region *region = regions->list; region; region = region->next)
		if (region->inode == inode)
			return true;
	return false;
}

bool regions_has_module(const struct regions *regions, int pid, uint64_t file_inode, uint32_t kind)
{
	for (const struct held_region *region = regions->list; region; region = region->next)
		if (region->pid == pid && region->message.file.inode == file_inode &&
		    region->message.kind == kind)
			return true;
	return false;
}

bool regions_has_kind(const struct regions *regions, uint32_t kind)
{
	for (const struct held_region *region = regions->list; region; region = region->next)
		if (region->message.kind == kind)
			return true;
	return false;
}

/* If the runtime's lock is gone, commits and destroys the region, and returns true. */
static bool commit_if_ended(struct regions *regions, struct held_region *region)
{
	int fd = held_file_borrow(&region->memfd);
	bool has_ended = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;

	if (has_ended)
		submission_commit(regions, region, fd);
	held_file_return(&region->memfd, fd);
	if (has_ended)
		region_destroy(regions, region);
	return has_ended;
}

uint64_t regions_sweep(struct regions *regions, uint64_t now_ns, bool thorough,
		       void (*between)(void *context), void *context)
{
	/* Stop at the present end, or a busy tree could keep this loop going for ever. */
	const struct held_region *last = regions->list ? regions->list->prev : NULL;
	uint64_t soonest_ns = UINT64_MAX, break_at_ns = clock_now_ns() + STINT_NS;

	for (struct held_region *region = regions->list, *next; region; region = next) {
		unsigned stage = stage_of(region->producer.process);

		next = region == last ? NULL : region->next;
		if (thorough || stage != region->stage || now_ns >= region->look_at_ns) {
			if (clock_now_ns() >= break_at_ns) {
				between(context);
				break_at_ns = clock_now_ns() + STINT_NS;
				soonest_ns = now_ns; /* for the regions that have just come */
			}
			if (commit_if_ended(regions, region))
				continue;
			/* An exit is reported just before the memory is unmapped, so retry soon. */
			if (stage != region->stage)
				region->wait_ns = SOON_NS;
			else
				region->wait_ns = MIN(2 * region->wait_ns, LONGEST_WAIT_NS);
			region->look_at_ns = now_ns + region->wait_ns;
			region->stage = stage;
		}
		soonest_ns = MIN(soonest_ns, region->look_at_ns);
	}
	return soonest_ns;
}
