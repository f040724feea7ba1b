#include "source/region/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/region/region_calls.h"
#include "toolchain/registry.h"

/*
 * How long to wait before testing a region's lock: after its process's exec or exit, after the
 * region's arrival, and at most.
 */
#define SOON_NS NS_PER_MS
#define FIRST_LOOK_NS (32 * NS_PER_MS)
#define LONGEST_WAIT_NS NS_PER_S
#define WANTED_SEALS (F_SEAL_SHRINK | F_SEAL_GROW)

static const struct cause bad_region = {
	.id = "bad-region",
	.is_loss = true,
	.fix = "check that the program does not overwrite its counters, and raise 'ulimit -n'",
};
static const struct cause changed_after_run = CAUSE_VARIANT(
	cause_binary_gone, true,
	"replace a program by removing it or renaming another over it, and leave it alone for a "
	"moment after it has run");
static const struct cause began_in_race = {
	.id = "counted-during-move",
	.is_loss = true,
	.fix = "reset the counters, and load libraries, while no other thread runs their code",
};

#define LAYOUT_FIX                                                                                 \
	"put the flags last on the link line, and link with bfd or lld and no linker script of "   \
	"your own; with --coverage, give the flags (-fdata-sections) when compiling too"
#define HEADERS_FIX "use plain strip in place of --strip-sections or sstrip"
#define SYSTEM_FIX "raise its limits ('ulimit -f', 'ulimit -n'), or run profkeep with sudo"
/* Indexed by whether the kernel route collects the module instead, so that nothing is lost. */
static const struct cause no_layout[] = {
	[false] = {.id = "no-layout", .is_loss = true, .fix = LAYOUT_FIX},
	[true] = CAUSE_VARIANT(no_layout[false], false, LAYOUT_FIX),
};
static const struct cause no_headers[] = {
	[false] = CAUSE_VARIANT(no_layout[false], true, HEADERS_FIX),
	[true] = CAUSE_VARIANT(no_layout[false], false, HEADERS_FIX),
};
static const struct cause not_shared[] = {
	[false] = {.id = "not-shared", .is_loss = true, .fix = SYSTEM_FIX},
	[true] = CAUSE_VARIANT(not_shared[false], false, SYSTEM_FIX),
};

struct held_region {
	struct held_region *prev, *next;
	struct held_file memfd;
	struct spare *spare; /* NULL unless the memfd was lent */
	uint64_t inode;	     /* of its memfd */
	int pid;
	uid_t uid;
	const struct binary *binary; /* NULL for named counters */
	/* The inner agent that passed the region on, until that agent has gone; or NULL. */
	const void *forwarder;
	bool is_forwarded; /* an inner agent reads it too, so it must not be lent */
	/* An inner agent writes these counts to the files outside the output directory. */
	bool is_delivered_elsewhere;
	struct protocol_message message;
	struct contribution contribution;
	struct call_account account;
	struct producer producer;
	unsigned stage;	     /* stage_of() its process, when the lock was last tested */
	uint64_t look_at_ns; /* when to test the lock again */
	uint64_t wait_ns;    /* the time between tests; it doubles while nothing happens */
};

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

static bool lacks_section_headers(int fd)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct error ignored;

	return elf_file_create(fd, "", &file, &ignored) == 0 && !file->has_section_headers;
}

static const char *describe_failure(const struct protocol_message *fields)
{
	if (fields->refusal == REFUSAL_SYSTEM)
		return strerror(fields->detail);
	return "its runtime is older than its compiler";
}

/* Reports why a module could not make a region. `fd` is its file, or -1. */
static void receive_refusal(struct regions *regions, const struct protocol_message *fields, int fd,
			    struct findings *findings)
{
	_cleanup_free_ char *path = fd < 0 ? NULL : catalog_path_of(fd);
	bool is_kept = regions->has_fallback && fields->kind != REGION_NAMED;
	const char *outcome = "only what it writes itself at a clean exit is kept";

	if (is_kept)
		outcome = "BPF copies them instead";
	if (fields->refusal == REFUSAL_VERSION && fd >= 0) {
		const struct binary *binary = catalog_read(&regions->collection->catalog, fd);

		if (binary && binary->is_unusable)
			return;
	}
	if (fields->refusal == REFUSAL_LAYOUT && lacks_section_headers(fd))
		findings_add(findings, &no_headers[is_kept], path,
			     "it has no section headers, by which its runtime finds the counters, "
			     "so %s",
			     is_kept ? "they are left to BPF" : outcome);
	else if (fields->refusal == REFUSAL_LAYOUT)
		findings_add(findings, &no_layout[is_kept], path,
			     "its counters are not on pages of their own, so %s", outcome);
	else
		findings_add(findings, &not_shared[is_kept], path,
			     "it could not share its counters (%s), so %s",
			     describe_failure(fields), outcome);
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
		findings_add(findings, &bad_region, path,
			     "a region came without a file that describes it");
	return NULL;
}

static bool has_lines(const struct tracked_module *tracked)
{
	return tracked && !tracked->module->lacks_lines;
}

bool regions_receive(struct regions *regions, const struct arrival *arrival)
{
	const struct protocol_message *fields = &arrival->message->fields;
	struct findings *findings = collection_blame(regions->collection, arrival->process);
	const struct binary *binary = NULL;
	struct tracked_module *tracked = NULL;

	if (fields->head.type == PROTOCOL_REFUSAL) {
		receive_refusal(regions, fields, arrival->fd_count ? arrival->fds[0] : -1,
				findings);
		return true;
	}
	if (fields->kind != REGION_NAMED) {
		tracked = find_tracked_module(regions, arrival, &binary);
		if (!tracked)
			return false;
		tracked->routes |= ROUTE_REGION;
		if (!regions->has_fallback && has_lines(tracked) && arrival->fd_count > 1)
			unwinder_hold(&regions->unwinder, binary, arrival->fds[1]);
	}

	int r = hold(regions, arrival, binary, tracked);

	if (r < 0)
		findings_add(findings, &bad_region, tracked ? tracked->module->path : NULL,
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

/* Reads a region into `contents`. `fd` may be a negative errno. */
static int read_region(const struct held_region *region, int fd, struct contents *contents,
		       struct error *error)
{
	const struct tracked_module *tracked = region->contribution.tracked;

	if (fd < 0)
		return error_system(error, fd, "cannot open its region");
	return contents_read(contents, fd, region->spare, &region->message,
			     tracked ? tracked->module : NULL, error);
}

static struct findings *findings_of(struct regions *regions, const struct held_region *region,
				    bool is_live)
{
	struct collection *collection = regions->collection;

	return process_blame(is_live ? &collection->view_findings : &collection->findings,
			     region->producer.process);
}

/* Adds what was read of a region to the view if `is_live`, or else to the totals. */
static void submit_counts(struct regions *regions, struct held_region *region,
			  struct contents *contents, bool is_live)
{
	struct collection *collection = regions->collection;
	struct findings *findings = findings_of(regions, region, is_live);
	const struct module *module =
		region->contribution.tracked ? region->contribution.tracked->module : NULL;
	const struct process *process = region->producer.process;
	const char *path = module ? module->path : NULL;

	if (contents->header.events & REGION_WAS_SHARED)
		findings_add(findings, &cause_shared_with_child, path,
			     "a forked child could not get a region and counted in its parent's, "
			     "where the two may have overwritten each other's counts");
	if (contents->header.events & REGION_BEGAN_IN_RACE)
		findings_add(findings, &began_in_race, path,
			     "other threads were running while its counters moved to a new region");
	if (contents->header.events & REGION_OUT_OF_NODES && module &&
	    module->toolchain->out_of_value_nodes)
		findings_add(findings, module->toolchain->out_of_value_nodes, path,
			     "some profiled values found no room, as without profkeep");
	contents->sample.cut_short = process && process_was_killed(process);
	contents->sample.is_delivered_elsewhere = region->is_delivered_elsewhere;
	if (is_live)
		collection_view(collection, &region->contribution, &region->producer,
				contents->sample);
	else
		collection_commit(collection, &region->contribution, &region->producer,
				  contents->sample);
}

/* Submits regions->contents, and the calls of the stacks that the runtime has put there. */
static int submit_with_calls(struct regions *regions, struct held_region *region, int fd,
			     bool is_live)
{
	_cleanup_(region_calls_deinit) struct region_calls found = {0};
	_cleanup_(counts_deinit) struct counts counted = {0};
	struct collection *collection = regions->collection;
	struct region_source source = {
		.fd = fd,
		.header = &regions->contents.header,
		.message = &region->message,
		.binary = region->binary,
		.pid = region->pid,
	};
	int r = region_calls_find(&regions->unwinder, &collection->catalog, &source, &found);

	/* The region's counts are those that labels have had already, and those that it now adds.
	 */
	if (r == 0 && found.lone_starts.count)
		r = counts_add(&counted, &region->contribution.labelled);
	submit_counts(regions, region, &regions->contents, is_live);
	if (r == 0 && found.lone_starts.count)
		r = counts_add(&counted, &collection->added);
	if (r == 0 && found.lone_starts.count)
		r = open_calls_add_resumed(collection, region->contribution.tracked, &counted,
					   &found.lone_starts, &found.calls);
	if (r < 0)
		return r;
	if (found.is_unverified && is_live)
		unverified_note_live(collection, region->producer.process, found.reason);
	else if (found.is_unverified)
		unverified_note(collection, region->producer.process, found.reason);
	if (is_live)
		open_calls_view(collection, &region->account, &region->producer, &found.calls);
	else
		open_calls_commit(collection, &region->account, &region->producer, &found.calls);
	return 0;
}

/*
 * Reads a region, and adds it to the view if `is_live`, or else to the totals. `fd` may be a
 * negative errno. Returns whether regions->contents has what the region holds.
 */
static bool submit(struct regions *regions, struct held_region *region, int fd, bool is_live)
{
	const struct tracked_module *tracked = region->contribution.tracked;
	struct error error;

	if (read_region(region, fd, &regions->contents, &error) < 0) {
		findings_add(findings_of(regions, region, is_live), &bad_region,
			     tracked ? tracked->module->path : NULL, "%s", error.text);
		return false;
	}
	if (!regions->contents.header.live)
		return false;
	if (regions->has_fallback || !has_lines(tracked))
		submit_counts(regions, region, &regions->contents, is_live);
	else if (submit_with_calls(regions, region, fd, is_live) < 0)
		findings_add(findings_of(regions, region, is_live), &cause_out_of_memory, NULL,
			     "cannot keep a stack: out of memory");
	return true;
}

/* Whether all of a module's counters start at zero, so that zeroing can clean its region. */
static bool starts_at_zero(const struct tracked_module *tracked)
{
	for (size_t i = 0; tracked && i < tracked->module->section_count; i++)
		if (tracked->module->sections[i].fill)
			return false;
	return tracked;
}

/* If the runtime's lock is gone, commits and destroys the region, and returns true. */
static bool commit_if_ended(struct regions *regions, struct held_region *region)
{
	int fd = held_file_borrow(&region->memfd);
	bool has_ended = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;

	if (has_ended) {
		bool is_known = submit(regions, region, fd, false) &&
				starts_at_zero(region->contribution.tracked);

		if (!region->is_forwarded)
			spares_recycle(&regions->spares, region->spare, fd, region->uid,
				       &region->message,
				       is_known ? &regions->contents.words : NULL);
	}
	held_file_return(&region->memfd, fd);
	if (has_ended)
		region_destroy(regions, region);
	return has_ended;
}

uint64_t regions_sweep(struct regions *regions, uint64_t now_ns, bool thorough)
{
	struct held_region *region, *next;
	uint64_t soonest_ns = UINT64_MAX;

	DL_FOREACH_SAFE(regions->list, region, next) {
		unsigned stage = stage_of(region->producer.process);

		if (thorough || stage != region->stage || now_ns >= region->look_at_ns) {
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

static bool is_in_view(const struct regions *regions, const struct held_region *region)
{
	return region->contribution.view == regions->collection->view;
}

struct read_region {
	struct read_region *next;
	struct held_region *region;
	struct contents contents;
};

static void read_region_destroy(struct read_region *read)
{
	contents_deinit(&read->contents);
	free(read);
}
DEFINE_CLEANUP(struct read_region *, read_region_destroy)

void region_reading_deinit(struct region_reading *reading)
{
	struct read_region *read, *next;

	LL_FOREACH_SAFE(reading->list, read, next)
		read_region_destroy(read);
	reading->list = NULL;
}

void regions_read(struct regions *regions, const struct process *process,
		  struct region_reading *reading)
{
	for (struct held_region *region = regions->list; process && region; region = region->next) {
		if (region->producer.process != process || is_in_view(regions, region) ||
		    !has_lines(region->contribution.tracked))
			continue;

		_cleanup_(read_region_destroy_p) struct read_region *read =
			calloc(1, sizeof(*read));
		int fd = held_file_borrow(&region->memfd);
		struct error ignored;

		if (read && read_region(region, fd, &read->contents, &ignored) == 0 &&
		    read->contents.header.live) {
			read->region = region;
			read->next = reading->list;
			reading->list = TAKE_PTR(read);
		}
		held_file_return(&region->memfd, fd);
	}
}

bool region_reading_has(const struct region_reading *reading, const struct tracked_module *tracked)
{
	for (const struct read_region *read = reading->list; read; read = read->next)
		if (read->region->contribution.tracked == tracked)
			return true;
	return false;
}

void regions_view_reading(struct regions *regions, struct region_reading *reading)
{
	for (struct read_region *read = reading->list; read; read = read->next)
		submit_counts(regions, read->region, &read->contents, true);
}

static void view_region(struct regions *regions, struct held_region *region)
{
	struct process *process = region->producer.process;
	int fd = held_file_borrow(&region->memfd);
	bool has_counts = submit(regions, region, fd, true);

	held_file_return(&region->memfd, fd);
	/* The kernel route has passed it by, so no stack goes with these counts. */
	if (has_counts && regions->has_fallback && has_lines(region->contribution.tracked) &&
	    process && !process->end_ns)
		unverified_note_live(regions->collection, process, UNVERIFIED_RUNNING);
}

void regions_view(struct regions *regions, void (*between)(void *context), void *context)
{
	/* Stop at the present end, or a busy tree could keep this loop going for ever. */
	struct held_region *last = regions->list ? regions->list->prev : NULL;

	for (struct held_region *region = regions->list; region; region = region->next) {
		if (!is_in_view(regions, region)) {
			view_region(regions, region);
			between(context);
		}
		if (region == last)
			break;
	}
}
