#include "source/kernel/baselines.h"

#include <errno.h>

static const struct module *module_of(const struct instance *instance)
{
	return instance->contribution.tracked->module;
}

struct instance *instance_get(struct instance **list, const struct capture *capture)
{
	struct instance *instance;

	LL_FOREACH(*list, instance)
		if (instance->bias == capture->bias &&
		    instance->contribution.tracked == capture->tracked)
			return instance;
	instance = calloc(1, sizeof(*instance));
	if (instance) {
		instance->bias = capture->bias;
		instance->contribution.tracked = capture->tracked;
		LL_PREPEND(*list, instance);
	}
	return instance;
}

static void drop_parts(struct instance *instance)
{
	for (size_t i = 0; instance->parts && i < module_of(instance)->part_count; i++)
		snapshot_deinit(&instance->parts[i].words);
	free(TAKE_PTR(instance->parts));
}

void instance_destroy(struct instance *instance)
{
	drop_parts(instance);
	snapshot_deinit(&instance->whole.words);
	packed_deinit(&instance->whole.bulk);
	contribution_deinit(&instance->contribution);
	free(instance);
}

struct baseline *instance_baseline(struct instance *instance, int part)
{
	return instance->parts && part != WHOLE_MODULE ? &instance->parts[part] : &instance->whole;
}

/* Points `first` at the baselines that cover a part or the whole module, and returns how many. */
static size_t baselines_of(struct instance *instance, int part, struct baseline **first)
{
	if (instance->parts && part == WHOLE_MODULE) {
		*first = instance->parts;
		return module_of(instance)->part_count;
	}
	*first = instance_baseline(instance, part);
	return 1;
}

bool same_words(const struct snapshot *a, const struct snapshot *b)
{
	return a->count == b->count &&
	       (!a->count || !memcmp(a->words, b->words, a->count * sizeof(*a->words)));
}

/* The words in a span of addresses. The result points into `whole`, and must not be freed. */
static struct snapshot borrow_span(const struct snapshot *whole, uint64_t address, uint64_t size)
{
	if (!whole->words)
		return (struct snapshot){0};

	struct snapshot span = *whole;

	/* In a dump, a capture mostly has one part's words and no others. */
	if (span.count && span.words[0].address < address) {
		size_t first = snapshot_seek(&span, address);

		span.words += first;
		span.count -= first;
	}
	span.count = MIN(span.count, size / 8 + 1);
	if (span.count && span.words[span.count - 1].address >= address + size)
		span.count = snapshot_seek(&span, address + size);
	return span;
}

/*
 * As borrow_span(), for one part of an instance. A walk over the parts mostly goes by rising
 * address, so this first looks just behind the previous part, where the words are in the cache.
 */
static struct snapshot borrow_part(struct instance *instance, const struct snapshot *whole,
				   int part)
{
	const struct part *span = &module_of(instance)->parts[part];
	size_t skipped = instance->next_word;
	struct snapshot rest = *whole;

	if (skipped && skipped <= rest.count && rest.words[skipped - 1].address < span->address) {
		size_t most = (span->address + span->size - rest.words[skipped - 1].address) / 8;

		rest.words += skipped;
		rest.count = MIN(rest.count - skipped, most);
	}
	rest = borrow_span(&rest, span->address, span->size);
	if (rest.words)
		instance->next_word = rest.words + rest.count - whole->words;
	return rest;
}

int part_extract(const struct module *module, int part, const struct snapshot *whole,
		 struct snapshot *out)
{
	struct snapshot span =
		borrow_span(whole, module->parts[part].address, module->parts[part].size);
	int r = 0;

	if (module->parts[part].is_apart)
		return snapshot_copy(out, &span);
	out->count = 0;
	for (size_t i = 0; r == 0 && i < span.count; i++)
		if (module->toolchain->word_role(module, span.words[i].address).part == part)
			r = snapshot_append(out, span.words[i].address, span.words[i].value);
	return r;
}

static uint64_t address_at(const struct snapshot *snapshot, size_t index)
{
	return index < snapshot->count ? snapshot->words[index].address : UINT64_MAX;
}

/* The value at `address` if the word at *index has that address, which is then passed; or 0. */
static uint64_t take_value(const struct snapshot *snapshot, size_t *index, uint64_t address)
{
	if (*index == snapshot->count || snapshot->words[*index].address != address)
		return 0;
	return snapshot->words[(*index)++].value;
}

enum trend words_trend(const struct module *module, int part, struct snapshot before,
		       struct snapshot now)
{
	if (part != WHOLE_MODULE) {
		before =
			borrow_span(&before, module->parts[part].address, module->parts[part].size);
		now = borrow_span(&now, module->parts[part].address, module->parts[part].size);
	}
	if (same_words(&before, &now))
		return TREND_SAME;

	enum trend trend = TREND_SAME;

	for (size_t then = 0, at = 0; then < before.count || at < now.count;) {
		uint64_t address = MIN(address_at(&before, then), address_at(&now, at));
		uint64_t old_value = take_value(&before, &then, address);
		uint64_t new_value = take_value(&now, &at, address);

		if (new_value == old_value || (new_value > old_value && trend == TREND_ROSE))
			continue;

		struct word_role role = module->toolchain->word_role(module, address);

		if (!role.grows || (part != WHOLE_MODULE && role.part != part))
			continue;
		if (new_value < old_value)
			return TREND_FELL;
		trend = TREND_ROSE;
	}
	return trend;
}

/* Without the memory to compare, this says that a counter fell, which is a loss. */
static enum trend bulk_trend(const struct instance *instance, const struct capture *capture)
{
	_cleanup_(difference_deinit) struct difference walk = {
		.before = &instance->whole.bulk, .now = &capture->bulk, .bias = instance->bias};
	enum trend trend = TREND_SAME;
	int r = 0;

	while (trend != TREND_FELL && (r = difference_next(&walk)) > 0) {
		enum trend own = words_trend(module_of(instance), WHOLE_MODULE, walk.words_before,
					     walk.words_now);

		trend = MAX(trend, own);
	}
	return r < 0 ? TREND_FELL : trend;
}

enum trend instance_trend(struct instance *instance, const struct capture *capture, int part)
{
	struct baseline *baselines;
	size_t count = baselines_of(instance, part, &baselines);
	enum trend trend = TREND_SAME;

	if (!capture->has_holes && instance->whole.is_in_memory && !instance->is_unpacked)
		trend = bulk_trend(instance, capture);
	for (size_t i = 0; i < count && !capture->has_holes; i++) {
		int scope = instance->parts ? &baselines[i] - instance->parts : part;

		if (baselines[i].is_in_memory) {
			struct snapshot now = capture->words;

			if (scope != WHOLE_MODULE)
				now = borrow_part(instance, &now, scope);

			enum trend own =
				words_trend(module_of(instance), scope, baselines[i].words, now);

			trend = MAX(trend, own);
		}
	}
	return trend;
}

bool instance_has_baseline(struct instance *instance, int part)
{
	/* Against an empty capture, any count in a baseline shows as a fall. */
	return instance_trend(instance, &(struct capture){0}, part) == TREND_FELL;
}

int instance_match(struct instance *instance, struct capture *capture, bool needs_words)
{
	struct baseline *whole = &instance->whole;

	if (capture->is_packed && !instance->is_unpacked && !needs_words)
		return 0;

	int r = packed_unpack(&whole->bulk, instance->bias, &whole->words);

	packed_deinit(&whole->bulk);
	whole->is_unknown |= r < 0;
	instance->is_unpacked = true;
	return MIN(r, capture_unpack(capture));
}

int instance_split(struct instance *instance)
{
	const struct module *module = module_of(instance);
	int r = 0;

	if (instance->parts)
		return 0;
	instance->parts = calloc(module->part_count, sizeof(*instance->parts));
	if (!instance->parts)
		return -ENOMEM;
	for (size_t i = 0; i < module->part_count; i++) {
		struct baseline *part = &instance->parts[i];

		*part = instance->whole;
		part->words = (struct snapshot){0};
		if (part_extract(module, i, &instance->whole.words, &part->words) < 0) {
			part->is_unknown = true;
			r = -ENOMEM;
		}
	}
	snapshot_deinit(&instance->whole.words);
	return r;
}

int instance_reset(struct instance *instance, int part)
{
	struct baseline *baselines;
	int r = part == WHOLE_MODULE ? 0 : instance_split(instance);
	size_t count = baselines_of(instance, part, &baselines);

	for (size_t i = 0; i < count; i++)
		baselines[i].is_in_memory = baselines[i].is_unknown = false;
	return r;
}

int instance_rebase(struct instance *instance, const struct capture *capture, int part,
		    enum baseline_origin origin)
{
	int r = 0;

	if (part == WHOLE_MODULE)
		drop_parts(instance);
	else
		r = instance_split(instance);

	struct baseline *baseline = instance_baseline(instance, part);

	if (r == 0 && capture && part == WHOLE_MODULE)
		r = snapshot_copy(&baseline->words, &capture->words);
	else if (r == 0 && capture)
		r = part_extract(module_of(instance), part, &capture->words, &baseline->words);
	if (r == 0 && capture && capture->is_packed)
		r = packed_copy(&baseline->bulk, &capture->bulk);
	baseline->origin = origin;
	baseline->is_in_memory = true;
	baseline->is_unknown = r < 0 || !capture || capture->has_holes;
	return r;
}

int instance_take_part(struct instance *instance, struct capture *capture, int part,
		       enum baseline_origin origin)
{
	const struct part *span = &module_of(instance)->parts[part];
	struct snapshot *words = &capture->words;

	if (!instance->parts || !span->is_apart || words->count < words->capacity / 2 ||
	    borrow_span(words, span->address, span->size).count != words->count)
		return instance_rebase(instance, capture, part, origin);
	snapshot_deinit(&instance->parts[part].words);
	instance->parts[part] = (struct baseline){.words = TAKE(*words, (struct snapshot){0}),
						  .origin = origin,
						  .is_in_memory = true,
						  .is_unknown = capture->has_holes};
	return 0;
}

/* Fills in the fields of a sample that do not depend on the counters. */
static struct sample describe(const struct instance *instance, const struct submission *submission)
{
	const struct capture_set *set = submission->set;
	uint32_t flags = set->record.flags;
	struct sample sample = {
		.fate = submission->fate,
		.directory = set->directory ? set->directory : "",
		.is_delivered_elsewhere = flags & SNAPSHOT_NEWER_AGENT,
		.has_changed_mounts = flags & SNAPSHOT_CHANGED_MOUNTS,
		.started_in_other_mounts = flags & SNAPSHOT_STARTED_IN_OTHER_MOUNTS,
		.forked = instance->is_forked,
		.cut_short = flags & SNAPSHOT_BY_SIGNAL,
		.bias = instance->bias,
	};

	if (submission->part != WHOLE_MODULE)
		sample.part = &module_of(instance)->parts[submission->part];
	if (submission->fate == SAMPLE_STOCK_WRITES) {
		sample.stock_path = set->path;
		sample.stock_directory_inode = set->record.dump.directory_inode;
	}
	return sample;
}

static void hand_over(struct instance *instance, struct collection *collection,
		      struct process *process, struct sample sample)
{
	struct producer producer = {.process = process};

	if (process) {
		producer.label = process->label;
		producer.variables = process->variables;
	}
	if (sample.now->count)
		instance->contribution.tracked->routes |= ROUTE_KERNEL;
	if (sample.fate == SAMPLE_STOCK_MAY_WRITE)
		collection_view(collection, &instance->contribution, &producer, sample);
	else
		collection_commit(collection, &instance->contribution, &producer, sample);
}

/* Hands over the chunks that differ from the baseline's, and then `rest`, which has the words. */
static int hand_over_slices(struct instance *instance, struct collection *collection,
			    const struct submission *submission, struct sample rest)
{
	static const struct packed nothing;
	_cleanup_(difference_deinit) struct difference walk = {
		.before = rest.before ? &instance->whole.bulk : &nothing,
		.now = &submission->capture->bulk,
		.bias = instance->bias,
	};
	struct slicing slicing = {0};
	int r;

	rest.slicing = &slicing;

	struct sample slice = rest;

	slice.now = &walk.words_now;
	slice.before = rest.before ? &walk.words_before : NULL;
	slice.inherited = rest.inherited ? slice.before : NULL;
	while ((r = difference_next(&walk)) > 0)
		hand_over(instance, collection, submission->set->process, slice);
	slicing.is_last = true;
	hand_over(instance, collection, submission->set->process, rest);
	return r;
}

static int submit_one(struct instance *instance, struct collection *collection,
		      const struct submission *submission)
{
	const struct baseline *baseline = instance_baseline(instance, submission->part);
	_cleanup_(snapshot_deinit) struct snapshot extracted = {0};
	struct sample sample = describe(instance, submission);
	struct snapshot now = submission->capture->words;

	if (baseline->is_unknown && !submission->is_reset)
		return 0;
	if (sample.part && sample.part->is_apart) {
		now = borrow_part(instance, &now, submission->part);
	} else if (sample.part) {
		if (part_extract(module_of(instance), submission->part, &now, &extracted) < 0)
			return -ENOMEM;
		now = extracted;
	}
	sample.now = &now;
	sample.before = baseline->is_in_memory && !submission->is_reset ? &baseline->words : NULL;
	/* With a file's counts in it, a baseline no longer says what the parent had run. */
	if (baseline->origin == BASELINE_INHERITED &&
	    (module_dumps_parts(module_of(instance)) ||
	     !(submission->set->record.flags & SNAPSHOT_HAS_MERGED)))
		sample.inherited = &baseline->words;
	if (submission->capture->is_packed)
		return hand_over_slices(instance, collection, submission, sample);
	/* Nothing is new. This is usual at exit, when the stock runtime has written it all. */
	if (sample.fate != SAMPLE_STOCK_WRITES && sample.before && !sample.inherited &&
	    same_words(&now, sample.before))
		return 0;
	hand_over(instance, collection, submission->set->process, sample);
	return 0;
}

int instance_submit(struct instance *instance, struct collection *collection,
		    struct submission submission)
{
	int r = submission.part == WHOLE_MODULE ? 0 : instance_split(instance);

	if (r < 0)
		return r;
	if (submission.part != WHOLE_MODULE || !instance->parts)
		return submit_one(instance, collection, &submission);
	for (size_t i = 0; r == 0 && i < module_of(instance)->part_count; i++) {
		submission.part = i;
		r = submit_one(instance, collection, &submission);
	}
	return r;
}
