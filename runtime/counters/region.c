#include "counters/region.h"

#include <pthread.h>

#include "counters/channel.h"
#include "counters/content.h"
#include "counters/sandbox.h"
#include "counters/sys.h"

/* The kernel maps this much of a file around a page that is read, where it has the pages. */
#define FAULT_AROUND_BYTES 65536

static struct region *shared_regions;
static uintptr_t lock_owner;
static unsigned lock_depth;

/* Recursive, because a signal handler may fork while its thread is forking. */
void profkeep_region_lock(void)
{
	uintptr_t self = (uintptr_t)pthread_self(), owner = 0;

	/* Pairs with the release in profkeep_region_unlock(). */
	while (!__atomic_compare_exchange_n(&lock_owner, &owner, self, false, __ATOMIC_ACQUIRE,
					    __ATOMIC_RELAXED)) {
		if (owner == self) {
			lock_depth++;
			return;
		}
		owner = 0;
		sys(sched_yield);
	}
}

void profkeep_region_unlock(void)
{
	if (lock_depth)
		lock_depth--;
	else
		__atomic_store_n(&lock_owner, 0, __ATOMIC_RELEASE);
}

static int map_spans(const struct region *region, int fd)
{
	int r = 0;

	for (const struct region_span *span = region->spans;
	     span < region->spans + region->span_count; span++)
		if (!span->is_shadow && !sys_map(span->start, span->size, fd, span->offset))
			r = -ENOMEM;
	return r;
}

static void go_live(const struct region *region)
{
	/* The agent reads this before the counters. */
	__atomic_store_n(&region->header->live, 1, __ATOMIC_RELEASE);
}

static void restore_baseline(const struct region *region)
{
	const struct protocol_word *words =
		(void *)((char *)region->header + region->message.baseline_offset);
	uint64_t *counters = region->spans[0].shadow;

	for (size_t i = 0; i < region->message.baseline_count; i++)
		if (words[i].address < region->spans[0].size)
			counters[words[i].address / 8] = words[i].value;
}

/* Moves the region to the memfd `fd`, which has `baseline_count` words of baseline. */
static int move_to(struct region *region, int fd, uint32_t flags, uint64_t baseline_count)
{
	struct protocol_message message = region->message;

	message.flags |= REGION_SEQUEL | flags;
	message.baseline_count = baseline_count;

	int r = profkeep_channel_send(&message, region->variables, &fd, 1);

	if (r < 0)
		return r;
	if (!sys_map(region->header, region->window_size, fd, 0))
		return -ENOMEM;
	region->message = message;
	if (region->holds_baseline)
		restore_baseline(region);
	go_live(region);
	/* A span that fails to move goes on counting in the old region, which the agent has too. */
	return map_spans(region, fd);
}

/* The baseline is taken here: once the child runs, the parent has already counted on. */
void profkeep_region_before_fork(void)
{
	profkeep_region_lock();

	/* A fork within a fork leaves the outer one's memfds alone, and shares. */
	if (lock_depth)
		return;

	bool may_call = shared_regions && !profkeep_sandbox_is_new();

	for (struct region *region = shared_regions; region; region = region->next) {
		int fd = may_call && region->header ? profkeep_content_sequel(region) : -1;

		if (fd >= 0 &&
		    profkeep_content_write_baseline(region, fd, &region->child_baseline_count) < 0)
			region->child_baseline_count = 0;
		region->child_fd = fd;
	}
}

void profkeep_region_after_fork_in_parent(void)
{
	for (struct region *region = shared_regions; region && !lock_depth; region = region->next)
		sys_close(&region->child_fd);
	profkeep_region_unlock();
}

void profkeep_region_after_fork_in_child(void)
{
	for (struct region *region = shared_regions; region; region = region->next) {
		int fd = lock_depth ? -1 : region->child_fd;

		if (region->header && (fd < 0 || move_to(region, fd, REGION_FORKED,
							 region->child_baseline_count) < 0))
			__atomic_fetch_or(&region->header->events, REGION_WAS_SHARED,
					  __ATOMIC_RELAXED);
		sys_close(&fd);
		if (region->after_fork_in_child)
			region->after_fork_in_child();
	}
	profkeep_region_unlock();
}

int profkeep_region_watch_forks(void)
{
	static bool watching;
	int saved_errno = errno;

	watching = watching ||
		   pthread_atfork(profkeep_region_before_fork, profkeep_region_after_fork_in_parent,
				  profkeep_region_after_fork_in_child) == 0;
	errno = saved_errno;
	return watching ? 0 : -ENOMEM;
}

/* Sharing a page that holds a variable would give a raw clone and its parent the same variable. */
static bool has_own_pages(const struct region *region, const struct image *image)
{
	struct image_range allowed[REGION_MAX_BYSTANDERS + 1];

	for (size_t i = 0; i < REGION_MAX_BYSTANDERS; i++)
		allowed[i] = region->bystanders[i];
	for (const struct region_span *span = region->spans;
	     span < region->spans + region->span_count; span++) {
		char *start = span->start;

		if (span->is_shadow)
			continue;

		struct image_range pages = {start, start + ROUND_UP(span->size, region->page_size)};

		allowed[REGION_MAX_BYSTANDERS] = (struct image_range){start, start + span->size};
		if ((uintptr_t)start % region->page_size ||
		    !profkeep_image_holds_only(image, pages, allowed, REGION_MAX_BYSTANDERS + 1))
			return false;
	}
	return true;
}

static void describe(struct region *region, const struct image *image)
{
	struct protocol_message *message = &region->message;

	message->head.type = PROTOCOL_REGION;
	message->kind = region->kind;
	message->flags = region->holds_baseline ? REGION_HOLDS_BASELINE : 0;
	message->file = image->file;
	message->bias = image->bias;
	message->span_count = region->span_count;
	for (size_t i = 0; i < region->span_count; i++) {
		const struct region_span *span = &region->spans[i];

		message->spans[i] = (struct protocol_span){
			.address = (uintptr_t)span->start - image->bias,
			.size = span->size,
			.offset = span->offset,
		};
	}
}

static int hand_over(struct region *region, const struct image *image)
{
	bool is_lent = false;

	describe(region, image);

	_cleanup_close_ int fd =
		profkeep_region_watch_forks() ?: profkeep_content_first(region, &is_lent);

	if (fd < 0)
		return fd;

	char *window = sys_map(NULL, region->window_size, fd, 0);
	int fds[] = {fd, image->fd};

	if (!window)
		return -ENOMEM;

	int r = profkeep_channel_send(&region->message, region->variables, fds,
				      1 + (image->fd >= 0))
			?: map_spans(region, fd);

	if (r < 0) {
		sys(munmap, window, region->window_size);
		return r;
	}
	for (struct region_span *span = region->spans; span < region->spans + region->span_count;
	     span++) {
		span->shadow = span->is_shadow ? window + span->offset : NULL;
		for (size_t at = 0; is_lent && !span->is_shadow && at < span->size;
		     at += FAULT_AROUND_BYTES)
			(void)((volatile char *)span->start)[at];
	}
	region->header = (struct protocol_header *)window;
	region->stays_loaded = image->is_main_program || region->kind == REGION_NAMED;
	region->next = shared_regions;
	shared_regions = region;
	go_live(region);
	return 0;
}

static void send_refusal(const struct region *region, const struct image *image,
			 enum region_refusal refusal, uint32_t detail)
{
	struct protocol_message message = {
		.head.type = PROTOCOL_REFUSAL,
		.kind = region->kind,
		.refusal = refusal,
		.detail = detail,
	};

	profkeep_channel_send(&message, NULL, &image->fd, image->fd >= 0);
}

static int share(struct region *region)
{
	struct image image = {.fd = -1};

	if (!profkeep_channel_find())
		return -ENOENT;
	profkeep_content_plan(region);

	int r = region->kind == REGION_NAMED ? 0 : profkeep_image_open(&image);

	if (r == 0 && !has_own_pages(region, &image)) {
		send_refusal(region, &image, REFUSAL_LAYOUT, 0);
		r = -EINVAL;
	} else {
		r = r ?: hand_over(region, &image);
		/* After these, the agent would not hear a refusal either. */
		if (r < 0 && r != -EAGAIN && r != -ETOOMANYREFS && r != -ECONNREFUSED)
			send_refusal(region, &image, REFUSAL_SYSTEM, -r);
	}
	sys_close(&image.fd);
	return r;
}

int profkeep_region_share(struct region *region)
{
	profkeep_region_lock();

	int r = share(region);

	profkeep_region_unlock();
	return r;
}

void profkeep_region_refuse(struct region *region, enum region_refusal refusal, uint32_t detail)
{
	struct image image;

	profkeep_region_lock();
	if (profkeep_channel_find()) {
		profkeep_image_open(&image);
		send_refusal(region, &image, refusal, detail);
		sys_close(&image.fd);
	}
	profkeep_region_unlock();
}

int profkeep_region_renew(struct region *region)
{
	uint64_t baseline_count = 0;

	profkeep_region_lock();

	_cleanup_close_ int fd = region->header && !profkeep_sandbox_is_new()
					 ? profkeep_content_sequel(region)
					 : -EPERM;
	int r = fd < 0 ? fd : 0;

	/* A child that resets at once is still in the middle of its parent's functions. */
	if (r == 0 && (region->message.flags & REGION_FORKED) &&
	    profkeep_content_write_baseline(region, fd, &baseline_count) < 0)
		baseline_count = 0;
	r = r ?: move_to(region, fd, 0, baseline_count);
	profkeep_region_unlock();
	return r;
}

static void release(struct region *region)
{
	struct protocol_header *window = region->header;
	bool has_shadows = false;

	for (size_t i = 0; i < region->span_count; i++)
		has_shadows |= region->spans[i].is_shadow;
	region->header = NULL;
	/* This also runs at exit, when other threads may still be counting into the shadows. */
	if (has_shadows)
		sys_map(window, region->window_size, -1, 0);
	else
		sys(munmap, window, region->window_size);
}

/* dlclose() unmaps a library's spans, but knows nothing of its window. */
static void release_windows(void)
{
	for (struct region *region = shared_regions; region; region = region->next) {
		if (region->stays_loaded || profkeep_sandbox_is_new())
			continue;
		profkeep_region_lock();
		if (region->header)
			release(region);
		profkeep_region_unlock();
	}
}

/* After every other destructor of the module. */
REGION_RUN_FROM(".fini_array.00000", release_windows);
