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
 * libgcov's record of a module is one pointer and then the dump flags. The function that dumps at
 * exit has that address in its code, and so does not leave it on the stack.
 */
bool dump_match_stack(const struct capture *capture, const struct stack *stack)
{
	const struct stock_facts *facts = &capture->placement->stock;

	for (size_t depth = 0; stack && depth < STACK_BYTES; depth += facts->pointer_size) {
		uint64_t address = capture_stack_word(capture, stack, depth) - capture->bias;

		if (address == facts->dump_flags - facts->pointer_size ||
		    (address > facts->exit_dump_start && address < facts->exit_dump_end))
			return true;
	}
	return false;
}

/* Sign 3. If the address of the module's flags is not known, this goes by who called getpid(). */
static bool is_on_stack(const struct capture *capture, const struct capture_set *begun,
			const struct dump *dump)
{
	if (dump->flags & DUMP_IS_IN_PLACE)
		return capture_has_address(capture, dump->locker);
	if (!capture->placement->stock.dump_flags)
		return capture_has_address(capture, begun->record.caller);
	return capture->is_on_stack || dump_match_stack(capture, begun->stack);
}

static bool may_be_dumping(const struct capture *capture, const struct dump *dump)
{
	const struct module *module = capture->tracked->module;
	bool is_in_place = dump->flags & DUMP_IS_IN_PLACE;
	int flags = capture_dump_flags(capture);

	return module_dumps_parts(module) && module_dumps_in_place(module) == is_in_place &&
	       !capture->is_shared && (flags < 0 || !(flags & STOCK_IS_DUMPED));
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

/* The parts that may have the dump's name. Without `items`, that is all of the module's. */
static struct namesakes parts_named(const struct capture *capture, const struct dump *dump)
{
	if (capture->parts)
		return part_index_find(capture->parts, dump->name_hash);
	return (struct namesakes){NULL, capture->tracked->module->part_count};
}

static int part_at(struct namesakes namesakes, size_t index)
{
	return namesakes.items ? namesakes.items[index].part : index;
}

/* Goes through the parts that fit the dump's name and header. Start it zeroed, but for `begun`. */
struct candidates {
	const struct capture_set *begun;
	const struct capture *capture; /* with `part`, the latest candidate */
	size_t part;
	size_t next_capture;
	struct namesakes namesakes;
	size_t next_part;
};

static bool next_module(struct candidates *search, const struct dump *dump)
{
	const struct capture_set *begun = search->begun;
	uint64_t caller = dump->flags & DUMP_IS_IN_PLACE ? dump->locker : begun->record.caller;

	while (begun->path && search->next_capture < begun->count) {
		const struct capture *capture = &begun->captures[search->next_capture++];

		/* Without a header, only the caller and the stack show that it was libgcov. */
		if (!may_be_dumping(capture, dump) ||
		    (!dump_has_header(dump) && !(caller && is_on_stack(capture, begun, dump))))
			continue;
		search->capture = capture;
		search->next_part = 0;
		search->namesakes = parts_named(capture, dump);
		return true;
	}
	return false;
}

static bool next_candidate(struct candidates *search, const struct dump *dump)
{
	do {
		while (search->next_part < search->namesakes.count) {
			const struct module *module = search->capture->tracked->module;

			search->part = part_at(search->namesakes, search->next_part++);
			if (!dump_has_header(dump) ||
			    module->toolchain->wrote_part(module, search->part, dump->header))
				return true;
		}
	} while (next_module(search, dump));
	return false;
}

/* The usual case: libgcov has written a header, and that fits one part alone. */
static struct dump_match find_only_fit(const struct capture_set *begun, const struct dump *dump)
{
	struct candidates search = {.begun = begun};

	if (!dump_has_header(dump) || dump->flags & DUMP_IS_IN_PLACE ||
	    !next_candidate(&search, dump))
		return (struct dump_match){0};

	struct dump_match match = {search.capture, search.part, true, false};

	return next_candidate(&search, dump) ? (struct dump_match){0} : match;
}

struct dump_match dump_match_find(const struct capture_set *begun, const struct capture_set *now)
{
	const struct dump *dump = &now->record.dump;
	bool is_written = dump_has_header(dump), is_in_place = dump->flags & DUMP_IS_IN_PLACE;
	struct dump_match match = find_only_fit(begun, dump);
	struct candidates search = {.begun = begun};
	struct evidence best = {0};

	if (match.capture)
		return match;
	while (next_candidate(&search, dump)) {
		const struct capture *capture = search.capture;
		const char *path = capture->tracked->module->parts[search.part].path;
		struct evidence evidence = weigh(begun, now, capture, search.part);
		bool is_named = is_written || !path[evidence.agreement];
		bool is_first = !match.capture;
		int order = is_first ? 1 : compare(&evidence, &best);
		bool is_twin = !is_first && evidence.checksum == best.checksum &&
			       evidence.has_changed == best.has_changed;

		if (order > 0)
			match = (struct dump_match){capture, search.part, is_named, false};
		if (is_twin)
			match.has_twin = true;
		else if (order == 0)
			match.is_certain = false;
		if (order > 0)
			best = evidence;
	}
	/* A program can map a stock runtime's file too, and the header then proves nothing. */
	match.is_certain &= !is_in_place || best.is_on_stack;
	return match;
}

static bool has_changed_part(const struct capture *capture, const struct capture *later,
			     const struct dump *dump)
{
	struct namesakes namesakes = parts_named(capture, dump);

	for (size_t i = 0; i < namesakes.count; i++) {
		int part = part_at(namesakes, i);

		if (capture_sum_part(capture, part) != capture_sum_part(later, part))
			return true;
	}
	return false;
}

const struct capture *dump_match_suspect(const struct capture_set *begun,
					 const struct capture_set *now)
{
	const struct dump *dump = &now->record.dump;

	if (dump_has_header(dump) || dump->flags & DUMP_IS_IN_PLACE)
		return NULL;
	for (size_t i = 0; i < begun->count; i++) {
		const struct capture *capture = &begun->captures[i];
		const struct capture *later = capture_set_find(now, capture);

		if (later && may_be_dumping(capture, dump) &&
		    capture_has_address(capture, begun->record.caller) &&
		    has_changed_part(capture, later, dump))
			return capture;
	}
	return NULL;
}
