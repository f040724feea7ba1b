#include "source/kernel/sums.h"

#include <errno.h>

#include "base/proc.h"
#include "source/kernel/baselines.h"
#include "source/kernel/resets.h"

/* The flags that decide where a delivery puts the counts. */
#define PLACE_FLAGS                                                                                \
	(SNAPSHOT_NEWER_AGENT | SNAPSHOT_CHANGED_MOUNTS | SNAPSHOT_STARTED_IN_OTHER_MOUNTS)

/* One module of one file in one round. */
struct sum {
	struct sum *next;
	struct sum_key key; /* without an offset */
	struct tracked_module *tracked;
	uint64_t anchor;
	struct packed baselines; /* a chunk for each that was summed, at the file's addresses */
	/* Of the first process. `directory` is NULL once another has had a different one. */
	struct strings variables;
	char *directory;
	struct mounts *mounts; /* held */
	uint32_t flags;
};

static void sum_destroy(struct sum *sum)
{
	packed_deinit(&sum->baselines);
	free(sum->variables.data);
	free(sum->directory);
	mounts_release(sum->mounts);
	free(sum);
}
DEFINE_CLEANUP(struct sum *, sum_destroy)

void sums_deinit(struct sums *sums)
{
	struct sum *sum, *next;

	LL_FOREACH_SAFE(sums->list, sum, next)
		sum_destroy(sum);
	sums->list = NULL;
}

void sums_count(struct sums *sums, const struct snapshot_record *record)
{
	if (record->flags & SNAPSHOT_SUMMED)
		sums->arrived[record->sum_round % 2]++;
}

bool sums_are_ready(const struct sums *sums, uint32_t round, uint32_t joined)
{
	return sums->arrived[round % 2] == joined;
}

static struct strings variables_of(const struct capture_set *set)
{
	return set->process ? set->process->variables : (struct strings){0};
}

static struct mounts *mounts_of(const struct capture_set *set)
{
	return set->process ? mount_history_at(&set->process->mounts, UINT64_MAX) : NULL;
}

static struct sum *get_sum(struct sums *sums, const struct capture_set *set,
			   const struct capture *capture)
{
	struct sum_key key = {*capture->file, set->record.sum_round, capture->anchor_kind, 0};
	struct strings variables = variables_of(set);

	for (struct sum *known = sums->list; known; known = known->next)
		if (known->tracked == capture->tracked && !memcmp(&known->key, &key, sizeof(key)))
			return known;

	_cleanup_(sum_destroy_p) struct sum *sum = calloc(1, sizeof(*sum));

	if (!sum || !(sum->variables.data = malloc(variables.size + 1)))
		return NULL;
	sum->key = key;
	sum->tracked = capture->tracked;
	sum->anchor = capture->binary->anchors[capture->anchor_kind];
	sum->flags = set->record.flags & PLACE_FLAGS;
	sum->directory = set->directory ? strdup(set->directory) : NULL;
	sum->mounts = mounts_hold(mounts_of(set));
	sum->variables.size = variables.size;
	if (variables.size)
		memcpy(sum->variables.data, variables.data, variables.size);
	LL_PREPEND(sums->list, sum);
	return TAKE_PTR(sum);
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

/* Whether the process's counts belong in the same files as the others' do. */
static bool has_same_place(const struct sum *sum, const struct capture_set *set)
{
	struct strings own = variables_of(set);

	for (const char *const *name = sum->tracked->module->toolchain->variables; *name; name++)
		if (!same_text(proc_variable(own.data, own.size, *name),
			       proc_variable(sum->variables.data, sum->variables.size, *name)))
			return false;
	return sum->flags == (set->record.flags & PLACE_FLAGS) &&
	       mounts_equal(sum->mounts, mounts_of(set));
}

/* `chunk` may be NULL. */
static int add_baseline(struct sum *sum, uint64_t address, const struct packed_chunk *chunk)
{
	const struct packed_chunk *total = packed_find(&sum->baselines, address);

	if (total && !chunk)
		return 0;

	uint64_t words[CHUNK_WORDS] = {0};

	if (total)
		packed_chunk_add_to(total, words);
	if (chunk)
		packed_chunk_add_to(chunk, words);
	return packed_put_words(&sum->baselines, address, words);
}

int sums_add(struct sums *sums, const struct capture_set *set, struct capture *capture,
	     const struct packed *baseline)
{
	struct findings *findings = collection_blame(sums->collection, set->process);
	const struct module *module = capture->tracked->module;
	struct sum *sum = get_sum(sums, set, capture);
	int r = sum ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < capture->bulk.count; i++) {
		uint64_t address = capture->bulk.chunks[i]->address;

		if (capture->bulk.chunks[i]->is_summed)
			r = add_baseline(sum, address - capture->bias,
					 packed_find(baseline, address));
	}
	if (r < 0)
		return r;
	if (!same_text(sum->directory, set->directory))
		free(TAKE_PTR(sum->directory));
	if (module->toolchain->delivery && !has_same_place(sum, set))
		findings_add(findings, &cause_ring_full, module->path,
			     "its counters were added to those of a process that writes its files "
			     "elsewhere, because the agent was far behind");
	findings_add(findings, &cause_unattributed, module->path,
		     "the agent was far behind, so some counts were added up without their "
		     "process's label");
	capture->has_sums = false;
	return 0;
}

/* Puts BPF's sums into `now`, at the file's addresses. */
static int read_sum(const struct sum *sum, const struct tables *tables, struct packed *now)
{
	struct sum_key key = sum->key;
	uint64_t words[CHUNK_WORDS];
	int r = 0;

	_Static_assert(sizeof(words) == sizeof(struct chunk_sum), "the table's value");
	for (size_t i = 0; r == 0 && i < sum->baselines.count; i++) {
		uint64_t address = sum->baselines.chunks[i]->address;

		key.offset = address - sum->anchor;
		r = tables_lookup(tables, TABLE_SUMS, &key, words);
		if (r == 0)
			r = packed_put_words(now, address, words);
	}
	return r;
}

static int commit_sum(struct collection *collection, const struct sum *sum,
		      const struct tables *tables)
{
	_cleanup_(packed_deinit) struct packed now = {0};
	_cleanup_(difference_deinit) struct difference walk = {.before = &sum->baselines,
							       .now = &now};
	_cleanup_(contribution_deinit) struct contribution contribution = {.tracked = sum->tracked};
	const struct module *module = sum->tracked->module;
	struct producer producer = {.variables = sum->variables, .mounts = sum->mounts};
	struct slicing slicing = {0}; /* never the last slice, which each process has had */
	struct sample sample = {
		.now = &walk.words_now,
		.before = &walk.words_before,
		.slicing = &slicing,
		.directory = sum->directory ? sum->directory : "",
		.is_delivered_elsewhere = sum->flags & SNAPSHOT_NEWER_AGENT,
		.has_changed_mounts = sum->flags & SNAPSHOT_CHANGED_MOUNTS,
		.started_in_other_mounts = sum->flags & SNAPSHOT_STARTED_IN_OTHER_MOUNTS,
		.cut_short = true,
	};
	int r = read_sum(sum, tables, &now);

	while (r >= 0 && (r = difference_next(&walk)) > 0) {
		if (words_trend(module, WHOLE_MODULE, walk.words_before, walk.words_now) ==
		    TREND_FELL)
			findings_add(collection_blame(collection, NULL), &cause_unseen_reset,
				     module->path, "its counters were reset or overwritten");
		sum->tracked->routes |= ROUTE_KERNEL;
		collection_commit(collection, &contribution, &producer, sample);
	}
	return r;
}

void sums_commit(struct sums *sums, const struct tables *tables, uint32_t round)
{
	for (struct sum **link = &sums->list; *link;) {
		struct sum *sum = *link;

		if (sum->key.round != round) {
			link = &sum->next;
			continue;
		}

		int r = commit_sum(sums->collection, sum, tables);

		if (r < 0)
			findings_add(collection_blame(sums->collection, NULL), &cause_ring_full,
				     sum->tracked->module->path,
				     "cannot read the sum of its counters: %s", strerror(-r));
		*link = sum->next;
		sum_destroy(sum);
	}
	sums->arrived[round % 2] = 0;
	tables_delete_round(tables, round);
}
