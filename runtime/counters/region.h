/*
 * A region: counters in a memfd that the agent holds too, so that they outlive the process.
 *
 * Writing the counters at exit fails when the process is killed. Sharing one mapping with forked
 * children fails too, because their increments race. So each module of each process has a region of
 * its own, and the agent takes a region's counts once nothing maps it.
 *
 * A span is a run of the module's memory that the agent needs. Most spans are shared in place: the
 * memfd is mapped over the module's own pages. A span that has no pages of its own gets a shadow, a
 * stand-in that the runtime counts into. The memfd begins with the window, which is mapped at any
 * address and holds:
 *
 *	the header	see struct protocol_header
 *	the note	bytes that only the agent's toolchain understands
 *	the shadows
 *	the baseline	what named counters held at the fork; see baseline.h
 *	the stacks	where the region began and ended, if the agent asks; see stack.h
 *
 * The spans that are shared in place follow the window.
 *
 * A region is private until profkeep_region_share() succeeds. That function sends the memfd, maps
 * it, and marks it live, in that order, so that a kill at any step loses no count that was shared.
 * After a fork or a reset the region moves to a sequel: a new memfd at the same addresses, which
 * counts from zero. So nothing is counted twice, and a fork copies no counter pages.
 *
 * No function here changes errno, or keeps a descriptor open.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "counters/image.h"
#include "counters/protocol.h"

/* The largest page of the architecture. A span that is shared in place starts on such a page. */
#ifdef __aarch64__
#define REGION_ALIGNMENT 65536
#else
#define REGION_ALIGNMENT 4096
#endif

#define REGION_MAX_BYSTANDERS 4

/* A constructor or destructor at one of the priorities that the attributes reserve. */
#define REGION_RUN_FROM(array, function)                                                           \
	__attribute__((used, section(array))) static void (*function##_entry)(void) = function

struct region_span {
	void *start; /* in the module; NULL for named counters, which have only a shadow */
	size_t size;
	/* The module's memory is left alone, and the runtime counts into `shadow` instead. */
	bool is_shadow;
	/* A child starts from its parent's content, as it must when the initial value is not 0. */
	bool is_inherited;
	/* Set with the region's `holds_baseline`, for the copies of earlier runtimes in the hub. */
	bool has_baseline;

	void *shadow; /* set by profkeep_region_share(); stays the same across forks */
	/* Where the span or its shadow starts in the memfd. */
	uint64_t offset;
};

/*
 * The caller fills in the fields before `header`, and zeroes the rest. A region lives as long as
 * its module, but a region of named counters lives as long as the process. A change here needs a
 * new HUB_VERSION.
 */
struct region {
	enum region_kind kind;
	struct region_span spans[PROTOCOL_MAX_SPANS]; /* none of them empty */
	size_t span_count;
	/* Sections that may share the last page of a span, because nothing writes to them. */
	struct image_range bystanders[REGION_MAX_BYSTANDERS];
	/* Room for the note. Only the pages that are written take memory. */
	size_t note_capacity;
	/* A sequel starts with a copy of the note, rather than an empty note. */
	bool note_is_inherited;
	/* A child's counters go on from the baseline. The region's one span is then a shadow. */
	bool holds_baseline;
	/* The counters stand for no lines, so the agent needs no stacks. */
	bool lacks_lines;
	/* Runs with the hub locked, once the child has its region or has failed to get one. */
	void (*after_fork_in_child)(void);

	struct protocol_header *header; /* the window; NULL while the region is not shared */
	/* The message that was sent for the region. A sequel reuses it. */
	struct protocol_message message;
	size_t page_size;
	size_t window_size;
	size_t file_size;
	size_t stacks_offset;	 /* 0 when the window has no room for stacks */
	struct image_range code; /* of its module */
	bool is_parents;       /* this process is a child that could not get a region of its own */
	size_t note_size;      /* as this process published it; others may share the header */
	uint64_t label_digest; /* of the label that the region was sent with */
	uint64_t serial;       /* rises with each region that the process shares */
	/* The fork handlers of the module that shared the region. NULL once that is unloaded. */
	const struct fork_handlers *handlers;
	struct region *next;
};

/*
 * Hands the region to the agent, keeping what its spans hold. Returns 0 or a negative errno. On
 * failure, or with no agent, the spans stay private, and the caller must leave the compiler's own
 * runtime in charge.
 */
int profkeep_region_share(struct region *region);
/* Tells the agent, if there is one, why this module does not share. */
void profkeep_region_refuse(struct region *region, enum region_refusal refusal, uint32_t detail);
/*
 * Leaves the counts so far with the agent and goes on from zero. On failure the module goes on
 * counting in the old region.
 *
 * A thread that has loaded a counter and not yet stored it would bring the old count into the new
 * region. So this function fails with -EBUSY while other threads run. There are two exceptions: the
 * caller says that the coming counts `belong_elsewhere`, or the label has changed. The region then
 * moves anyway, and tells the agent of the race. It also does that when a thread wakes during the
 * move.
 */
int profkeep_region_renew(struct region *region, bool belong_elsewhere);

/*
 * These two move the region to a sequel, and add `flags` to its message. profkeep_region_move() is
 * given the sequel's baseline. profkeep_region_move_from_now() takes the baseline from the region
 * at this moment. Both need the hub locked, which also keeps `header` from becoming NULL.
 */
int profkeep_region_move(struct region *region, uint32_t flags,
			 const struct protocol_word *baseline, size_t baseline_count);
int profkeep_region_move_from_now(struct region *region, uint32_t flags);

/* Where to write the note. Publish its size afterwards. `header` must not be NULL. */
static inline char *profkeep_region_note(const struct region *region)
{
	return (char *)region->header + region->message.note_offset;
}

static inline void profkeep_region_publish_note(struct region *region, size_t size)
{
	region->note_size = size;
	/* The agent reads the size before the note. */
	__atomic_store_n(&region->header->note_size, size, __ATOMIC_RELEASE);
}
