#include "source/kernel/dump_match.h"

/* The signs that a file was opened for one part, the strongest first; see dump_match.h. */
struct evidence {
	bool has_changed;
	bool has_written_counts;
	bool is_on_stack;
	size_t agreement;  /* how many bytes at the end of its path match the opened path */
	uint64_t checksum; /* not a sign: it serves to recognise a twin */
};

static size_t common_suffix(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b), length = 0;

	while (length < MIN(a_length, b_length) &&
	       a[a_length - length - 1] == b[b_length - length - 1])
		length++;
	return length;
}

/*
 * Whether the stack points to libgcov's record of this module. That record is one pointer and then
 * the dump flags. If the flags' address is not known, this goes by who called getpid().
 */
static bool is_on_stack(const struct capture *capture, const struct capture_set *begun,
			const struct dump *dump)
{
	const struct stock_facts *facts = &capture->placement->stock;
	uint64_t record = capture->bias + facts->dump_flags - facts->pointer_size;

	if (dump->flags & DUMP_IS_IN_PLACE)
		return capture_has_address(capture, dump->locker);
	if (!facts->dump_flags)
		return capture_has_address(capture, begun->record.caller);
	for (size_t depth = 0; depth < STACK_BYTES; depth += facts->pointer_size)
		if (capture_stack_word(capture, begun->stack, depth) == record)
			return true;
	return false;
}

static bool may_be_dumping(const struct capture *capture, const struct dump *dump)
{
	const struct module *module = capture->tracked->module;
	bool is_in_place = dump->flags & DUMP_IS_IN_PLACE;
	int flags = capture_dump_flags(capture);

	return module_dumps_parts(module) && module_dumps_in_place(module) == is_in_place &&
	       !capture->is_shared && (flags < 0 || !(flags & STOCK_IS_DUMPED));
}

static bool fits(const struct capture *capture, size_t part, const struct dump *dump)
{
	const struct module *module = capture->tracked->module;

	if (capture->name_hashes && capture->name_hashes[part] != dump->name_hash)
		return false;
	return !dump_has_header(dump) || module->toolchain->wrote_part(module, part, dump->header);
}

static int compare(const struct evidence *a, const struct evidence *b)
{
	if (a->has_changed != b->has_changed)
		return COMPARE(a->has_changed, b->has_changed);
	if (a->has_written_counts != b->has_written_counts)
		return COMPARE(a->has_written_counts, b->has_written_counts);
	if (a->is_on_stack != b->is_on_stack)
		return COMPARE(a->is_on_stack, b->is_on_stack);
	return COMPARE(a->agreement, b->agreement);
}

static struct evidence weigh(const struct capture_set *begun, const struct capture_set *now,
			     const struct capture *capture, size_t part)
{
	const struct module *module = capture->tracked->module;
	const struct capture *later = capture_set_find(now, capture);
	struct evidence evidence = {
		.is_on_stack = is_on_stack(capture, begun, &now->record.dump),
		.agreement = common_suffix(module->parts[part].path, begun->path),
		.checksum = capture_sum_part(capture, part),
	};

	/* With other threads at work, a change need not be the merge's. */
	if (later && !(now->record.flags & SNAPSHOT_RACED))
		evidence.has_changed = capture_sum_part(later, part) != evidence.checksum;
	if (later && begun->written.size)
		evidence.has_written_counts = module->toolchain->wrote_counts(
			module, part, &begun->written, &later->words);
	return evidence;
}

struct dump_match dump_match_find(const struct capture_set *begun, const struct capture_set *now)
{
	const struct dump *dump = &now->record.dump;
	bool is_written = dump_has_header(dump), is_in_place = dump->flags & DUMP_IS_IN_PLACE;
	uint64_t caller = is_in_place ? dump->locker : begun->record.caller;
	struct dump_match match = {0};
	struct evidence best = {0};

	for (size_t i = 0; begun->path && i < begun->count; i++) {
		const struct capture *capture = &begun->captures[i];
		const struct module *module = capture->tracked->module;

		/* Without a header, only the caller and the stack show that it was libgcov. */
		if (!may_be_dumping(capture, dump) ||
		    (!is_written && !(caller && is_on_stack(capture, begun, dump))))
			continue;
		for (size_t part = 0; part < module->part_count; part++) {
			if (!fits(capture, part, dump))
				continue;

			struct evidence evidence = weigh(begun, now, capture, part);
			bool is_named = is_written || !module->parts[part].path[evidence.agreement];
			bool is_first = !match.capture;
			int order = is_first ? 1 : compare(&evidence, &best);
			bool is_twin = !is_first && evidence.checksum == best.checksum &&
				       evidence.has_changed == best.has_changed;

			if (order > 0)
				match = (struct dump_match){capture, part, is_named, false};
			if (is_twin)
				match.has_twin = true;
			else if (order == 0)
				match.is_certain = false;
			if (order > 0)
				best = evidence;
		}
	}
	/* A program can map a stock runtime's file too, and the header then proves nothing. */
	match.is_certain &= !is_in_place || best.is_on_stack;
	return match;
}
