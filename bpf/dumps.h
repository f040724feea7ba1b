/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Choosing how to send the snapshot at a dump's opening or closing of a file. The agent gets the
 * same counters in each of these ways, which are listed from the cheapest on:
 *
 *   - One loaded file has a part of that name, and the dump is a plain one: see series.h.
 *   - An ordinary snapshot copies, of each file, only the parts of that name.
 *   - Where a file has no index (see parts.h), that snapshot covers the whole module, or the .bss
 *     of a file that the agent has yet to read. Doing so twice for each object would flood the
 *     ring, so it sends only the chunks that have changed since the last time; see fingerprints.h.
 */
#pragma once

#include "series.h"
#include "snapshot.h"

/* Counts the file in scratch->copied_files if it may have a part with the dump's name. */
static long count_holder(__u32 slot, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct mapping *mapping = mapping_at(scratch->space, slot);

	if (!mapping || !mapping->anchor)
		return 0;

	const struct file_layout *layout = bpf_map_lookup_elem(&layouts, &mapping->file);

	if (layout && !layout->dumping_modules)
		return 0;
	scratch->current.mapping = *mapping;
	scratch->copied_files += !layout || select_modules(SCRATCH_CALL);
	return 0;
}

/* Whether one file alone has the dump's part, and shows its flags. That is scratch->holder. */
static __always_inline bool has_one_holder(const struct hook_scratch *scratch)
{
	return scratch->copied_files == 1 && scratch->holder.dump_flags >= 0;
}

/* As count_holder(), where the series' file is the only one in the address space. */
static __always_inline bool find_in_only_file(struct hook_scratch *scratch,
					      const struct series *series)
{
	struct holder *holder = &scratch->holder;
	__u8 flags;

	*holder = series->holder;
	if (!look_up_part_again(scratch, holder->index, 0, holder->deleted_parts) ||
	    !scratch->entry.span_count || !read_user(&flags, 1, holder->flags_address))
		return false;
	holder->entry = scratch->entry;
	scratch->copied_files = 1;
	return flags == holder->dump_flags;
}

/* Whether the snapshot can go into the series. If so, scratch->holder says what to send. */
static __always_inline bool continues_series(struct hook_scratch *scratch, struct task_struct *task,
					     const struct space *space, __u64 activity)
{
	if (!is_undisturbed(task, space, activity))
		return false;
	if (scratch->moment == MOMENT_DUMP_END) {
		scratch->holder = space->series.holder;
		scratch->copied_files = 1;
		return is_written_whole(&space->dump);
	}
	if (scratch->opening_flags || !is_next_turn(scratch, task, space))
		return false;
	if (space->slot_count == 1)
		return find_in_only_file(scratch, &space->series);
	bpf_loop(space->slot_count, count_holder, &scratch, 0);
	return has_one_holder(scratch) && is_same_module(&scratch->holder, &space->series.holder);
}

/* As take_snapshot(), at a dump's moments. `activity` is the present result of activity_in(). */
static __always_inline bool snapshot_in_dump(struct hook_scratch *scratch, struct task_struct *task,
					     struct space *space, enum moment moment,
					     __u64 activity)
{
	__u64 series = space->series.id;

	scratch->moment = moment;
	scratch->flags = space->flags;
	scratch->copied_files = 0;
	scratch->holder.dump_flags = -1;
	if (series && continues_series(scratch, task, space, activity) &&
	    send_in_series(scratch, space, series)) {
		space->series.holder = scratch->holder;
		return true;
	}
	scratch->holder.dump_flags = -1;
	if (!take_snapshot(SCRATCH_CALL, moment, 0))
		return false;
	if (moment == MOMENT_DUMP_BEGIN && has_one_holder(scratch) && scratch->caller &&
	    !scratch->opening_flags)
		start_series(scratch, task, space, activity);
	return true;
}
