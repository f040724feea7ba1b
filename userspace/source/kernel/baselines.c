#include "source/kernel/baselines.h"

#include <errno.h>

#include "base/array.h"

static const struct cause killed_while_writing = {
	"killed-while-writing", true,
	"check that file; a program linked with 'profkeep flags --gcc' does not write it itself"};
static const struct cause counts_elsewhere = {
	"continuous-mode", true,
	"take %c out of LLVM_PROFILE_FILE: profkeep does the job of continuous mode"};

struct baseline {
	struct snapshot words;
	bool is_inherited; /* `words` are the parent's at the fork */
	bool is_in_memory; /* the counters still include `words` */
	bool is_unknown;   /* nothing counted on top of it can be trusted */
	bool is_locked;	   /* the stock runtime is between adding its file in and letting go */
};

/* One module in one address space. Most live and die without one. */
struct instance {
	struct instance *next;
	uint64_t bias;
	struct share share;
	bool is_forked;
	struct baseline whole;
	struct baseline *parts; /* instead of `whole`, from the first lock on */
};

struct space_state {
	uint64_t id;
	struct instance *instances;
	UT_hash_handle hh;
};

struct capture *capture_set_add(struct capture_set *set, struct account *account, uint64_t bias)
{
	if (ARRAY_RESERVE(set->captures, set->capacity, set->count + 1) < 0)
		return NULL;
	set->captures[set->count] =
		(struct capture){.account = account, .bias = bias, .locked_part = -1};
	return &set->captures[set->count++];
}

void capture_set_deinit(struct capture_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		snapshot_deinit(&set->captures[i].words);
	free(set->captures);
	*set = (struct capture_set){0};
}

static void instance_destroy(struct instance *instance)
{
	for (size_t i = 0; instance->parts && i < instance->share.account->module->part_count; i++)
		snapshot_deinit(&instance->parts[i].words);
	free(instance->parts);
	snapshot_deinit(&instance->whole.words);
	share_deinit(&instance->share);
	free(instance);
}

static void space_state_destroy(struct space_state *space)
{
	struct instance *instance, *next;

	LL_FOREACH_SAFE(space->instances, instance, next)
		instance_destroy(instance);
	free(space);
}

void baselines_deinit(struct baselines *baselines)
{
	HASH_DESTROY(baselines->spaces, space_state_destroy);
}

static struct space_state *get_space(struct baselines *baselines, uint64_t id)
{
	struct space_state *space;

	HASH_FIND(hh, baselines->spaces, &id, sizeof(id), space);
	if (space || !(space = calloc(1, sizeof(*space))))
		return space;
	space->id = id;
	HASH_ADD(hh, baselines->spaces, id, sizeof(id), space);
	if (HASH_ADD_FAILED(space))
		free(TAKE_PTR(space));
	return space;
}

static struct instance *get_instance(struct space_state *space, const struct capture *capture)
{
	struct instance *instance;

	LL_FOREACH(space->instances, instance)
		if (instance->bias == capture->bias && instance->share.account == capture->account)
			return instance;
	instance = calloc(1, sizeof(*instance));
	if (instance) {
		instance->bias = capture->bias;
		instance->share.account = capture->account;
		LL_PREPEND(space->instances, instance);
	}
	return instance;
}

static size_t baselines_of(struct instance *instance, struct baseline **first)
{
	*first = instance->parts ?: &instance->whole;
	return instance->parts ? instance->share.account->module->part_count : 1;
}

static bool same_words(const struct snapshot *a, const struct snapshot *b)
{
	return a->count == b->count &&
	       (!a->count || !memcmp(a->words, b->words, a->count * sizeof(*a->words)));
}

/* The words in a span of addresses, borrowed from `whole`. */
static struct snapshot view_of(const struct snapshot *whole, uint64_t address, uint64_t size)
{
	if (!whole->words)
		return (struct snapshot){0};

	size_t first = snapshot_seek(whole, address);

	return (struct snapshot){.words = whole->words + first,
				 .count = snapshot_seek(whole, address + size) - first};
}

static bool has_fallen(struct instance *instance, const struct snapshot *now)
{
	const struct module *module = instance->share.account->module;
	struct baseline *baseline;

	for (size_t left = baselines_of(instance, &baseline); left; left--, baseline++) {
		const struct snapshot *before = &baseline->words;

		if (!baseline->is_in_memory || baseline->is_locked || !before->count)
			continue;

		uint64_t first = before->words->address;
		struct snapshot later =
			view_of(now, first, before->words[before->count - 1].address + 8 - first);
		struct word_range range = {later.words, later.words + later.count};

		if (same_words(before, &later))
			continue;
		for (const struct word *word = before->words; word < before->words + before->count;
		     word++)
			if (word_range_advance(&range, word->address) < word->value &&
			    module->toolchain->word_role(module, word->address).grows)
				return true;
	}
	return false;
}

/* A counter below its baseline means a reset, after which no baseline is in memory any more. */
static void notice_reset(struct space_state *space, struct instance *instance,
			 const struct capture *capture)
{
	const struct toolchain *toolchain = capture->account->module->toolchain;
	struct baseline *baseline;
	struct instance *other;

	if (capture->has_holes || !has_fallen(instance, &capture->words))
		return;
	LL_FOREACH(space->instances, other)
		if (other == instance || (toolchain->resets_all_modules &&
					  other->share.account->module->toolchain == toolchain))
			for (size_t left = baselines_of(other, &baseline); left; left--, baseline++)
				baseline->is_in_memory = baseline->is_unknown = false;
}

static int extract_part(const struct module *module, int part, const struct snapshot *whole,
			struct snapshot *out)
{
	struct word_range range =
		snapshot_range(whole, module->parts[part].address, module->parts[part].size);
	int r = 0;

	out->count = 0;
	if (module->part_count == 1 && !module->parts[0].path)
		return snapshot_copy(out, whole);
	if (module->parts[part].is_apart) {
		struct snapshot view =
			view_of(whole, module->parts[part].address, module->parts[part].size);

		return snapshot_copy(out, &view);
	}
	for (; r == 0 && range.next != range.end; range.next++)
		if (module->toolchain->word_role(module, range.next->address).part == part)
			r = snapshot_append(out, range.next->address, range.next->value);
	return r;
}

static int split_into_parts(struct instance *instance)
{
	const struct module *module = instance->share.account->module;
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
		r = r ?: extract_part(module, i, &instance->whole.words, &part->words);
		part->is_unknown |= r < 0;
	}
	snapshot_deinit(&instance->whole.words);
	return r;
}

/* `part` is -1 for the whole module. */
static int submit(struct collection *collection, const struct capture_set *set,
		  struct instance *instance, const struct capture *capture, int part,
		  enum sample_fate fate)
{
	const struct baseline *baseline = part < 0 ? &instance->whole : &instance->parts[part];
	const struct module *module = capture->account->module;
	_cleanup_(snapshot_deinit) struct snapshot words = {0};
	struct snapshot view;
	struct process *process = set->process;
	struct owner owner = {process, process ? process->label : NULL,
			      process ? process->variables : (struct strings){0}};
	struct sample sample = {
		.now = part < 0 ? &capture->words : &words,
		.before = baseline->is_in_memory ? &baseline->words : NULL,
		.inherited = baseline->is_inherited ? &baseline->words : NULL,
		.part = part < 0 ? NULL : &module->parts[part],
		.fate = fate,
		.jailed_path = set->flags & SNAPSHOT_NEW_ROOT ? set->locked_path : NULL,
		.forked = instance->is_forked,
		.cut_short = set->flags & SNAPSHOT_BY_SIGNAL,
		.bias = capture->bias,
	};

	if (baseline->is_locked && fate == SAMPLE_OURS && module->parts[part].path)
		findings_add(collection_blame(collection, process), &killed_while_writing,
			     module->path, "the process ended while it was writing %s",
			     module->parts[part].path);
	if (baseline->is_locked || baseline->is_unknown)
		return 0;
	if (part >= 0 && sample.part->is_apart) {
		view = view_of(&capture->words, sample.part->address, sample.part->size);
		sample.now = &view;
	} else if (part >= 0 && extract_part(module, part, &capture->words, &words) < 0) {
		return -ENOMEM;
	}
	/* The usual end: the stock runtime has written it all. */
	if (fate != SAMPLE_STOCK_WRITES && sample.before && !sample.inherited &&
	    same_words(sample.now, sample.before))
		return 0;
	if (sample.now->count)
		capture->account->routes |= ROUTE_KERNEL;
	if (fate == SAMPLE_STOCK_MAY_WRITE)
		collection_view(collection, &instance->share, &owner, sample);
	else
		collection_commit(collection, &instance->share, &owner, sample);
	return 0;
}

static int submit_all(struct collection *collection, const struct capture_set *set,
		      struct instance *instance, const struct capture *capture,
		      enum sample_fate fate)
{
	int r = instance->parts ? 0 : submit(collection, set, instance, capture, -1, fate);

	for (size_t i = 0; r == 0 && instance->parts && i < capture->account->module->part_count;
	     i++)
		r = submit(collection, set, instance, capture, i, fate);
	return r;
}

static int apply_lock(struct collection *collection, const struct capture_set *set,
		      struct instance *instance, const struct capture *capture)
{
	int part = capture->locked_part, r = part < 0 ? 0 : split_into_parts(instance);

	if (part < 0 || !instance->parts)
		return r;

	struct baseline *baseline = &instance->parts[part];

	if (set->moment == MOMENT_LOCK) {
		r = r ?: submit(collection, set, instance, capture, part, SAMPLE_STOCK_WRITES);
		baseline->is_locked = true;
		return r;
	}
	r = extract_part(capture->account->module, part, &capture->words, &baseline->words);
	*baseline = (struct baseline){
		.words = baseline->words,
		.is_in_memory = true,
		.is_unknown = r < 0 || capture->has_holes,
	};
	return r;
}

static int apply(struct collection *collection, const struct capture_set *set,
		 struct space_state *space, struct capture *capture)
{
	struct instance *instance = get_instance(space, capture);
	int r = 0;

	if (!instance)
		return -ENOMEM;
	switch (set->moment) {
	case MOMENT_BIRTH:
		instance->is_forked = true;
		instance->whole = (struct baseline){
			.words = TAKE(capture->words, (struct snapshot){0}),
			.is_inherited = true,
			.is_in_memory = true,
			.is_unknown = capture->has_holes,
		};
		break;
	case MOMENT_LOCK:
	case MOMENT_UNLOCK:
		return apply_lock(collection, set, instance, capture);
	case MOMENT_ELSEWHERE:
		if (capture->locked_part >= 0)
			findings_add(collection_blame(collection, set->process), &counts_elsewhere,
				     capture->account->module->path,
				     "it counts in a file of its own, in continuous mode");
		break;
	default:
		r = submit_all(collection, set, instance, capture, SAMPLE_OURS);
		LL_DELETE(space->instances, instance);
		instance_destroy(instance);
	}
	return r;
}

static struct space_state *prepare(struct baselines *baselines, const struct capture_set *set)
{
	struct space_state *space = get_space(baselines, set->space);

	if (set->moment > MOMENT_LOCK || (set->flags & SNAPSHOT_PARTIAL))
		return space;
	for (size_t i = 0; space && space->instances && i < set->count; i++) {
		struct instance *instance = get_instance(space, &set->captures[i]);

		if (instance)
			notice_reset(space, instance, &set->captures[i]);
	}
	return space;
}

static void report(struct baselines *baselines, const struct capture_set *set, size_t index, int r)
{
	if (r < 0)
		findings_add(collection_blame(baselines->collection, set->process),
			     &cause_out_of_memory, set->captures[index].account->module->path,
			     "cannot keep a snapshot: out of memory");
}

void baselines_apply(struct baselines *baselines, struct capture_set *set)
{
	struct space_state *space = prepare(baselines, set);

	baselines->changes += set->space == baselines->watched;
	for (size_t i = 0; i < set->count; i++)
		report(baselines, set, i,
		       space ? apply(baselines->collection, set, space, &set->captures[i])
			     : -ENOMEM);
	if (space &&
	    (!space->instances || set->moment == MOMENT_EXIT || set->moment == MOMENT_EXEC)) {
		HASH_DEL(baselines->spaces, space);
		space_state_destroy(space);
	}
}

void baselines_view(struct baselines *baselines, struct capture_set *set)
{
	struct space_state *space = set->count ? prepare(baselines, set) : NULL;

	for (size_t i = 0; i < set->count; i++) {
		struct instance *instance = space ? get_instance(space, &set->captures[i]) : NULL;

		report(baselines, set, i,
		       instance ? submit_all(baselines->collection, set, instance,
					     &set->captures[i], SAMPLE_STOCK_MAY_WRITE)
				: -ENOMEM);
	}
}
