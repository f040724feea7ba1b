#include "source/region/region_calls.h"

#include <errno.h>

#include "base/file.h"
#include "source/stack/mapped_code.h"

/* What has been read of one slot. Start it zeroed. */
struct slot {
	struct walk walk;
	uint32_t flags; /* of `enum slot_flags` */
	bool is_too_deep;
	bool is_empty; /* no call was open in the module */
};

void region_calls_deinit(struct region_calls *found)
{
	open_calls_deinit(&found->calls);
	open_calls_deinit(&found->lone_starts);
}

static void slot_deinit(struct slot *slot)
{
	walk_deinit(&slot->walk);
}

static bool is_sound(const struct protocol_stack *copy)
{
	return (copy->machine == EM_X86_64 || copy->machine == EM_AARCH64) &&
	       copy->stack_bytes <= PROTOCOL_MAX_STACK_BYTES &&
	       copy->maps_bytes <= PROTOCOL_MAX_MAPS_BYTES;
}

/* Leaves the walk missing if the copy is damaged. 0 or -ENOMEM. */
static int unwind(struct mapped_code code, int fd, uint64_t offset, struct slot *slot)
{
	_cleanup_(buffer_deinit) struct buffer memory = {0};
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	struct protocol_stack copy;

	if (file_read_at(fd, &copy, sizeof(copy), offset) < 0 || !is_sound(&copy))
		return 0;
	if (!buffer_zeros(&memory, copy.stack_bytes + 1) ||
	    !buffer_zeros(&maps.text, copy.maps_bytes + 1))
		return -ENOMEM;
	offset += sizeof(copy);
	if (file_read_at(fd, memory.data, copy.stack_bytes, offset) < 0 ||
	    file_read_at(fd, maps.text.data, copy.maps_bytes, offset + copy.stack_bytes) < 0)
		return 0;
	if (proc_maps_parse(&maps) < 0)
		return -ENOMEM;

	struct thread_stack stack = {
		.registers = {.machine = copy.machine, .pc = copy.pc, .known = copy.known},
		.uncounted_end = copy.own_frames_end,
		.pieces = {{copy.address, memory.data, copy.stack_bytes}},
		.piece_count = 1,
	};
	uint64_t top = slot->flags & SLOT_IS_WHOLE ? copy.address + copy.stack_bytes : 0;

	memcpy(stack.registers.values, copy.registers, sizeof(stack.registers.values));
	slot->is_too_deep = copy.stack_bytes == PROTOCOL_MAX_STACK_BYTES;
	code.maps = &maps;
	return mapped_code_walk(&code, &stack, top, &slot->walk);
}

static int read_slot(const struct mapped_code *code, const struct region_source *source,
		     enum stack_slot index, struct slot *slot)
{
	const struct protocol_header *header = source->header;
	uint32_t state = header->stacks[index].state;

	if (state == STACK_NOT_TAKEN)
		return 0;
	slot->flags = header->stacks[index].flags;
	if (state == STACK_COPIED)
		return unwind(*code, source->fd,
			      header->stacks_offset + index * PROTOCOL_STACK_SLOT_BYTES, slot);
	slot->is_empty = slot->flags & SLOT_IS_WHOLE;
	slot->walk.end = slot->is_empty ? WALK_WHOLE : WALK_CUT_SHORT;
	return 0;
}

static void doubt(struct region_calls *out, enum unverified_reason reason)
{
	if (!TAKE(out->is_unverified, true))
		out->reason = reason;
}

static void doubt_unless_whole(struct region_calls *out, const struct slot *slot)
{
	/* The runtime does not follow a signal handler's own stack back to the one before. */
	if (slot->walk.end == WALK_CUT_SHORT && !slot->is_too_deep)
		doubt(out, UNVERIFIED_NO_BPF);
	else if (slot->walk.end != WALK_WHOLE)
		doubt(out, walk_reason(&slot->walk, UNVERIFIED_NO_BPF));
	if (slot->flags & (SLOT_BESIDE_THREADS | SLOT_AFTER_GUEST))
		doubt(out, UNVERIFIED_NO_BPF);
}

/*
 * A reset ends one region and begins the next on the same stack, and the two must cancel. The walks
 * set out from different frames, so only whole ones are sure to.
 */
static void drop_partial_reset(struct slot *slot)
{
	if (slot->flags & SLOT_AT_RESET && slot->walk.end != WALK_WHOLE)
		walk_deinit(&slot->walk);
}

/* Whether a child has ended in another thread than it began in, which may still be in its calls. */
static bool has_changed_thread(const struct slot *start, const struct slot *end)
{
	return end->flags & SLOT_BESIDE_THREADS &&
	       (end->is_empty || start->walk.reach != end->walk.reach);
}

/* `start` is empty for a region that began with its program. */
static int add_calls(const struct slot *start, const struct slot *end, struct region_calls *out)
{
	bool is_child = !start->is_empty && !(start->flags & SLOT_AT_RESET);
	bool is_lone =
		is_child && (end->walk.end == WALK_MISSING || has_changed_thread(start, end));

	if (is_child && !is_lone && !end->is_empty)
		return walk_add_calls(&start->walk, &end->walk, &out->calls);

	int r = walk_add_frames(&start->walk, start->walk.count, -1,
				is_lone ? &out->lone_starts : &out->calls);

	return r < 0 ? r : walk_add_calls(NULL, &end->walk, &out->calls);
}

int region_calls_find(struct unwinder *unwinder, struct catalog *catalog,
		      const struct region_source *source, struct region_calls *out)
{
	_cleanup_(slot_deinit) struct slot start = {0}, end = {0};
	const struct protocol_header *header = source->header;
	struct code_place module = {.binary = (struct binary *)source->binary,
				    .bias = source->message->bias};
	struct mapped_code code = {.unwinder = unwinder,
				   .catalog = catalog,
				   .pid = source->pid,
				   .modules = &module,
				   .module_count = 1};
	int r = 0;

	if (!header->stacks_offset || header->stacks_offset > INT64_MAX / 2) {
		doubt(out, UNVERIFIED_OLD_RUNTIME);
		return 0;
	}
	if (source->message->flags & REGION_SEQUEL)
		r = read_slot(&code, source, STACK_OF_START, &start);
	else
		start = (struct slot){.walk.end = WALK_WHOLE, .is_empty = true};
	if (r == 0)
		r = read_slot(&code, source, STACK_OF_END, &end);
	if (r < 0)
		return r;
	doubt_unless_whole(out, &end);
	doubt_unless_whole(out, &start);
	drop_partial_reset(&start);
	drop_partial_reset(&end);
	return add_calls(&start, &end, out);
}
