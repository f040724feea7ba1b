#include "source/region/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define SOON_NS NS_PER_MS
#define FIRST_LOOK_NS (32 * NS_PER_MS)
#define LONGEST_WAIT_NS NS_PER_S
#define WANTED_SEALS (F_SEAL_SHRINK | F_SEAL_GROW)

static const struct cause bad_region = {
	"bad-region", true,
	"check that the program does not overwrite its counters, and raise 'ulimit -n'"};
static const struct cause shared_with_child = {
	"shared-with-child", false,
	"-fprofile-update=atomic keeps the two from losing counts when they run at once"};
static const struct cause out_of_nodes = {"value-nodes-exhausted", false,
					  "compile with a larger -mllvm -vp-counters-per-site"};

#define LAYOUT_FIX                                                                                 \
	"put the flags last on the link line, and link with bfd or lld and no linker script of "   \
	"your own; give GCC the flags (-fdata-sections) when compiling too"
#define SYSTEM_FIX "raise its limits ('ulimit -f', 'ulimit -n'), or run profkeep with sudo"
/* By whether the kernel route takes over. */
static const struct cause no_layout[] = {{"no-layout", true, LAYOUT_FIX},
					 {"no-layout", false, LAYOUT_FIX}};
static const struct cause not_shared[] = {{"not-shared", true, SYSTEM_FIX},
					  {"not-shared", false, SYSTEM_FIX}};

struct region {
	struct region *prev, *next;
	struct deposit deposit;
	struct spare *spare; /* if it was lent */
	uint64_t inode;	     /* of its memfd */
	uid_t uid;
	struct protocol_message message;
	struct share share;
	struct owner owner;
	unsigned stage; /* of its process, when last looked at */
	uint64_t look_at_ns;
	uint64_t wait_ns;
};

/* Changes whenever the process does something that may end a region. */
static unsigned stage_of(const struct process *process)
{
	return process ? 2 * process->execs + (process->end_ns != 0) : 0;
}

static void region_destroy(struct regions *regions, struct region *region)
{
	DL_DELETE(regions->list, region);
	handovers_released(&regions->collection->handovers, region->inode);
	vault_drop(&regions->vault, &region->deposit);
	share_deinit(&region->share);
	label_release(region->owner.label);
	free(region->owner.variables.data);
	if (region->owner.process)
		region->owner.process->holds--;
	free(region);
}

void regions_deinit(struct regions *regions)
{
	while (regions->list)
		region_destroy(regions, regions->list);
	contents_deinit(&regions->contents);
	pool_deinit(&regions->pool);
}

/* Locks the runtime's open file, and returns one of our own. */
static int take_memfd(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);

	if (seals < 0 || (seals & WANTED_SEALS) != WANTED_SEALS)
		return -EBADF;
	return flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : file_reopen(fd, O_RDONLY);
}

static int hold(struct regions *regions, const struct message *message, int memfd,
		struct account *account, struct process *process, uid_t uid)
{
	_cleanup_close_ int fd = take_memfd(memfd);
	_cleanup_free_ struct region *region = fd < 0 ? NULL : calloc(1, sizeof(*region));
	struct stat status;

	if (region && fstat(fd, &status) < 0)
		return -errno;
	if (!region || !strings_copy(&region->owner.variables, message->variables))
		return fd < 0 ? fd : -ENOMEM;
	region->message = message->fields;
	region->spare = pool_claim(&regions->pool, memfd);
	region->inode = status.st_ino;
	region->uid = uid;
	region->share.account = account;
	region->owner.process = process;
	region->owner.label = tree_label_of(&regions->collection->tree, region->owner.variables)
				      ?: label_hold(process ? process->label : NULL);
	region->stage = stage_of(process) & ~1U;
	region->wait_ns = FIRST_LOOK_NS;
	region->look_at_ns = clock_now_ns() + FIRST_LOOK_NS;
	if (process)
		process->holds++;
	handovers_received(&regions->collection->handovers, region->inode);
	vault_put(&regions->vault, &region->deposit, TAKE_FD(fd));
	DL_APPEND(regions->list, region);
	region = NULL;
	return 0;
}

static void receive_refusal(struct regions *regions, const struct protocol_message *fields, int fd,
			    struct findings *findings)
{
	_cleanup_free_ char *path = fd < 0 ? NULL : catalog_path_of(fd);
	bool is_kept = regions->has_fallback && fields->kind != REGION_NAMED;
	const char *outcome = is_kept ? "BPF copies them instead"
				      : "only what it writes itself at a clean exit is kept";

	if (fields->refusal == REFUSAL_VERSION && fd >= 0) {
		const struct binary *binary = catalog_read(&regions->collection->catalog, fd, NULL);

		if (binary && binary->is_unusable)
			return;
	}
	if (fields->refusal == REFUSAL_LAYOUT)
		findings_add(findings, &no_layout[is_kept], path,
			     "its counters are not on pages of their own, so %s", outcome);
	else
		findings_add(findings, &not_shared[is_kept], path,
			     "it could not share its counters (%s), so %s",
			     fields->refusal == REFUSAL_SYSTEM
				     ? strerror(fields->detail)
				     : "its runtime is older than its compiler",
			     outcome);
}

void regions_receive(struct regions *regions, const struct message *message, const int *fds,
		     size_t fd_count, struct process *process, uid_t uid)
{
	const struct protocol_message *fields = &message->fields;
	struct catalog *catalog = &regions->collection->catalog;
	struct findings *findings = collection_blame(regions->collection, process);
	struct account *account = NULL;

	if (fields->head.type == PROTOCOL_REFUSAL)
		return receive_refusal(regions, fields, fd_count ? fds[0] : -1, findings);
	if (fields->kind != REGION_NAMED) {
		const struct binary *binary = fd_count > 1
						      ? catalog_read(catalog, fds[1], &fields->file)
						      : catalog_find(catalog, &fields->file);

		account = binary ? binary->accounts[fields->kind - REGION_LLVM] : NULL;
		if (!account && !(binary && binary->is_unusable)) {
			_cleanup_free_ char *path = fd_count > 1 ? catalog_path_of(fds[1]) : NULL;

			findings_add(findings, &bad_region, path,
				     "a region came without a file that describes it");
		}
		if (!account)
			return;
		account->routes |= ROUTE_REGION;
	}

	int r = fd_count ? hold(regions, message, fds[0], account, process, uid) : -EMFILE;

	if (r < 0)
		findings_add(findings, &bad_region, account ? account->module->path : NULL,
			     "cannot take its region: %s",
			     r == -EBADF ? "it is not a sealed memfd" : strerror(-r));
}

/* `fd` may be an error. Returns whether regions->contents has what the region holds. */
static bool submit(struct regions *regions, struct region *region, int fd, bool is_live)
{
	struct collection *collection = regions->collection;
	struct findings *findings = is_live ? &collection->view_findings : &collection->findings;
	const struct module *module = region->share.account ? region->share.account->module : NULL;
	const struct process *process = region->owner.process;
	const char *path = module ? module->path : NULL;
	struct contents *contents = &regions->contents;
	struct error error;
	int r = fd < 0 ? error_system(&error, fd, "cannot open its region")
		       : contents_read(contents, fd, region->spare, &region->message, module,
				       &error);

	process_blame(findings, process);
	if (r < 0)
		findings_add(findings, &bad_region, path, "%s", error.text);
	if (r < 0 || !contents->header.live)
		return false;
	if (contents->header.events & REGION_WAS_SHARED)
		findings_add(findings, &shared_with_child, path,
			     "a forked child could not get a region, and counted in its parent's");
	if (contents->header.events & REGION_OUT_OF_NODES)
		findings_add(findings, &out_of_nodes, path,
			     "some profiled values found no room, as without profkeep");
	contents->sample.cut_short = process && process_was_killed(process);
	if (is_live)
		collection_view(collection, &region->share, &region->owner, contents->sample);
	else
		collection_commit(collection, &region->share, &region->owner, contents->sample);
	return true;
}

/* Whether zeroing the words of a snapshot leaves a region of this module as good as new. */
static bool starts_at_zero(const struct account *account)
{
	for (size_t i = 0; account && i < account->module->section_count; i++)
		if (account->module->sections[i].fill)
			return false;
	return account;
}

static bool commit_if_ended(struct regions *regions, struct region *region)
{
	int fd = vault_borrow(&region->deposit);
	bool has_ended = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;

	if (has_ended) {
		bool is_known =
			submit(regions, region, fd, false) && starts_at_zero(region->share.account);

		pool_recycle(&regions->pool, region->spare, fd, region->uid, &region->message,
			     is_known ? &regions->contents.words : NULL);
	}
	vault_give_back(&region->deposit, fd);
	if (has_ended)
		region_destroy(regions, region);
	return has_ended;
}

uint64_t regions_sweep(struct regions *regions, uint64_t now_ns, bool thorough)
{
	struct region *region, *next;
	uint64_t soonest_ns = UINT64_MAX;

	DL_FOREACH_SAFE(regions->list, region, next) {
		unsigned stage = stage_of(region->owner.process);

		if (thorough || stage != region->stage || now_ns >= region->look_at_ns) {
			if (commit_if_ended(regions, region))
				continue;
			/* The exit hook fires a moment before the memory goes. */
			region->wait_ns = stage != region->stage
						  ? SOON_NS
						  : MIN(2 * region->wait_ns, LONGEST_WAIT_NS);
			region->look_at_ns = now_ns + region->wait_ns;
			region->stage = stage;
		}
		soonest_ns = MIN(soonest_ns, region->look_at_ns);
	}
	return soonest_ns;
}

void regions_view(struct regions *regions, void (*between)(void *context), void *context)
{
	struct region *last = regions->list ? regions->list->prev : NULL;

	for (struct region *region = regions->list; region;
	     region = region == last ? NULL : region->next) {
		int fd = vault_borrow(&region->deposit);

		submit(regions, region, fd, true);
		vault_give_back(&region->deposit, fd);
		between(context);
	}
}
