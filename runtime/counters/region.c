#include "counters/region.h"

#include "counters/baseline.h"
#include "counters/content.h"
#include "counters/fork.h"
#include "counters/hub.h"
#include "counters/label.h"
#include "counters/stack.h"
#include "counters/status.h"
#include "counters/sys.h"

/* On a read fault, the kernel also maps the file's existing pages in a block of this size. */
#define FAULT_AROUND_BYTES 65536

/* Whether this copy of the runtime has regions in the hub, and its module may be unloaded. */
static bool must_leave_hub;

/* Maps the memfd over each span that is shared in place. Tries every span, even after a failure. */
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
	region->header->stacks_offset = region->stacks_offset;
	/* The agent reads this flag before the counters. */
	__atomic_store_n(&region->header->live, 1, __ATOMIC_RELEASE);
}

int profkeep_region_move(struct region *region, uint32_t flags,
			 const struct protocol_word *baseline, size_t baseline_count)
{
	struct protocol_message *message = &region->message;
	uint32_t old_flags = message->flags;
	uint64_t old_baseline_count = message->baseline_count;
	_cleanup_close_ int fd = profkeep_content_sequel(region);

	if (fd < 0)
		return fd;
	message->flags |= REGION_SEQUEL | flags;
	message->baseline_count = baseline_count;

	int r = sys_write_at(fd, baseline, baseline_count * sizeof(*baseline),
			     message->baseline_offset);

	if (r == 0)
		r = profkeep_channel_send(message, &fd, 1);
	if (r == 0 && !sys_map(region->header, region->window_size, fd, 0))
		r = -ENOMEM;
	if (r < 0) {
		message->flags = old_flags;
		message->baseline_count = old_baseline_count;
		return r;
	}
	if (region->holds_baseline)
		profkeep_baseline_restore(region, baseline, baseline_count);
	region->label_digest = profkeep_label_digest();
	region->is_parents = false;
	go_live(region);
	/* A span that fails to move goes on counting in the old region, which the agent has too. */
	return map_spans(region, fd);
}

int profkeep_region_move_from_now(struct region *region, uint32_t flags)
{
	size_t size = profkeep_baseline_max_bytes(region);

	if (!size)
		return profkeep_region_move(region, flags, NULL, 0);

	struct protocol_word *baseline = sys_map(NULL, size, -1, 0);

	if (!baseline)
		return -ENOMEM;

	int r = profkeep_region_move(region, flags, baseline,
				     profkeep_baseline_take(region, baseline));

	sys(munmap, baseline, size);
	return r;
}

/*
 * Whether the pages to be shared hold only spans and bystanders. If such a page also held a
 * variable, a raw clone and its parent would share that variable.
 */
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

	region->code = image->code;
	message->head.type = PROTOCOL_REGION;
	message->kind = region->kind;
	message->flags = region->holds_baseline ? REGION_HOLDS_BASELINE : 0;
	message->file = image->file;
	message->bias = image->bias;
	message->build_digest = image->build_digest;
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

static void join_hub(struct hub *hub, struct region *region)
{
	region->serial = ++hub->last_serial;
	region->handlers = &profkeep_fork_handlers;
	region->next = hub->regions;
	/* Another thread may fork at any instant. */
	__atomic_store_n(&hub->regions, region, __ATOMIC_RELEASE);
	if (!hub->host)
		__atomic_store_n(&hub->host, region->handlers, __ATOMIC_SEQ_CST);
}

/* Makes the first memfd, sends it to the agent, and maps it over the spans. */
static int hand_over(struct region *region, const struct image *image)
{
	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();
	struct content_origin origin;

	if (!hold.may_call)
		return -EPERM;
	describe(region, image);

	_cleanup_close_ int fd = profkeep_content_first(region, &origin);

	if (fd < 0)
		return fd;

	char *window = sys_map(NULL, region->window_size, fd, 0);
	int fds[] = {fd, image->fd};

	if (!window)
		return -ENOMEM;

	int r = profkeep_channel_send(&region->message, fds, 1 + (image->fd >= 0));

	if (r == 0)
		r = map_spans(region, fd);
	if (r < 0) {
		sys(munmap, window, region->window_size);
		return r;
	}
	for (struct region_span *span = region->spans; span < region->spans + region->span_count;
	     span++) {
		span->shadow = span->is_shadow ? window + span->offset : NULL;
		/* A lent memfd has its pages, and reading a few of them maps them all. */
		for (size_t at = 0; origin.is_lent && !span->is_shadow && at < span->size;
		     at += FAULT_AROUND_BYTES)
			(void)((volatile char *)span->start)[at];
	}
	region->header = (struct protocol_header *)window;
	region->label_digest = profkeep_label_digest();
	/* What another thread counted between the copy and the mapping is gone. */
	if (origin.had_counts && profkeep_status_threads().is_any_busy)
		region->header->events |= REGION_BEGAN_IN_RACE;
	go_live(region);
	join_hub(hold.hub, region);
	profkeep_stack_note_module(region, image->load_count);
	return 0;
}

static void send_refusal(const struct region *region, struct image *image,
			 enum region_refusal refusal, uint32_t detail)
{
	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();
	struct protocol_message message = {
		.head.type = PROTOCOL_REFUSAL,
		.kind = region->kind,
		.refusal = refusal,
		.detail = detail,
	};

	if (!hold.may_call ||
	    profkeep_channel_send(&message, &image->fd, image->fd >= 0) != -EMFILE)
		return;
	/* The module's file took the last free descriptor, so send the refusal without the file. */
	sys_close(&image->fd);
	image->fd = -1;
	profkeep_channel_send(&message, NULL, 0);
}

static int watch_forks_and_hand_over(struct region *region, const struct image *image)
{
	bool is_permanent = profkeep_image_is_permanent();
	int r = profkeep_gate_install(profkeep_hub(), &profkeep_fork_handlers, is_permanent);

	if (r == 0)
		r = hand_over(region, image);
	if (r == 0)
		must_leave_hub = !is_permanent;
	return r;
}

int profkeep_region_share(struct region *region)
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
		if (r == 0)
			r = watch_forks_and_hand_over(region, &image);
		/* After these errors, a refusal would not reach the agent either. */
		if (r < 0 && r != -EAGAIN && r != -ETOOMANYREFS && r != -ECONNREFUSED)
			send_refusal(region, &image, REFUSAL_SYSTEM, -r);
	}
	sys_close(&image.fd);
	return r;
}

void profkeep_region_refuse(struct region *region, enum region_refusal refusal, uint32_t detail)
{
	struct image image;

	if (!profkeep_channel_find())
		return;
	profkeep_image_open(&image);
	send_refusal(region, &image, refusal, detail);
	sys_close(&image.fd);
}

/* Whether another thread may have run at any time since the survey `before`. */
static bool has_any_thread_run(struct thread_survey before)
{
	if (before.is_any_busy)
		return true;
	/* No other thread existed, and only the caller could have started one. */
	if (!before.sleep_digest)
		return false;

	struct thread_survey after = profkeep_status_threads();

	return after.is_any_busy || after.sleep_digest != before.sleep_digest;
}

int profkeep_region_renew(struct region *region, bool belong_elsewhere)
{
	if (!region->header)
		return -ENOENT;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	if (!region->header || !hold.may_call)
		return -EPERM;

	struct thread_survey threads = profkeep_status_threads();
	bool must_move = belong_elsewhere || region->label_digest != profkeep_label_digest();

	if (threads.is_any_busy && !must_move)
		return -EBUSY;
	profkeep_stack_note_reset(region);

	int r = profkeep_region_move(region, 0, NULL, 0);

	profkeep_stack_note_resumed(region, r == 0);
	if (r == 0 && has_any_thread_run(threads))
		__atomic_fetch_or(&region->header->events, REGION_BEGAN_IN_RACE, __ATOMIC_RELAXED);
	return r;
}

/* dlclose() unmaps a library's spans, but knows nothing of its window. */
static void release_window(struct region *region)
{
	struct protocol_header *window = region->header;
	bool has_shadows = false;

	for (size_t i = 0; i < region->span_count; i++)
		has_shadows |= region->spans[i].is_shadow;
	region->header = NULL;
	/*
	 * This also runs at exit, when other threads may still be counting into the shadows. So a
	 * window with shadows is replaced by private memory rather than unmapped.
	 */
	if (has_shadows)
		sys_map(window, region->window_size, -1, 0);
	else
		sys(munmap, window, region->window_size);
}

/*
 * Takes this copy's regions out of the hub, and returns whether this copy was the hub's host.
 * Regions of named counters stay, and other copies serve them.
 */
static bool withdraw_regions(void)
{
	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();
	const struct fork_handlers *successor = NULL;
	struct hub *hub = hold.hub;

	for (struct region **link = &hub->regions, *region; (region = *link);) {
		bool is_own = region->handlers == &profkeep_fork_handlers;

		if (is_own)
			region->handlers = NULL;
		/* The oldest module is the least likely to be unloaded next. */
		if (region->handlers)
			successor = region->handlers;
		if (!is_own || region->kind == REGION_NAMED) {
			link = &region->next;
			continue;
		}
		__atomic_store_n(link, region->next, __ATOMIC_SEQ_CST);
		if (hold.may_call)
			release_window(region);
	}
	if (hub->host != &profkeep_fork_handlers)
		return false;
	__atomic_store_n(&hub->host, successor, __ATOMIC_SEQ_CST);
	return true;
}

static void leave_hub(void)
{
	profkeep_stack_before_unload(&profkeep_fork_handlers, __builtin_frame_address(0));
	if (must_leave_hub && withdraw_regions())
		profkeep_gate_drain(profkeep_hub());
}

/* Runs after every other destructor of the module. */
REGION_RUN_FROM(".fini_array.00000", leave_hub);
