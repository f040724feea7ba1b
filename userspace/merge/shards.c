#include "merge/shards.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/progress.h"
#include "output/directory.h"

#define MAX_RUNS UINT32_MAX

int shard_open(const struct shard *shard, struct run_dirs *dirs, struct error *error)
{
	return run_dirs_init(dirs, (char *const *)&shard->name, 1, error);
}

static bool read_origin(json_object *json, struct origin *origin)
{
	const char *id = json_get_text(json, "id");

	*origin = (struct origin){
		.id = id ? strtoull(id, NULL, 16) : 0,
		.started_ns = json_get_u64(json, "started_ns"),
		.updated_ns = json_get_u64(json, "updated_ns"),
		.runs = json_get_u64(json, "runs"),
	};
	return id && origin->runs && origin->runs <= MAX_RUNS;
}

/* The runs that a directory does not list, which is all or those of --append, are one origin. */
static int read_origins(struct shard *shard, const struct run_dir *dir, struct error *error)
{
	size_t listed = json_get_length(dir->json, RUN_ORIGINS_KEY);
	uint64_t runs = MAX(json_get_u64(dir->json, "runs"), 1), listed_runs = 0;
	bool is_sound = runs <= MAX_RUNS;

	shard->origins = calloc(listed + 1, sizeof(*shard->origins));
	if (!shard->origins)
		return error_no_memory(error);
	for (size_t i = 0; i < listed; i++) {
		is_sound &= read_origin(json_get_item(dir->json, RUN_ORIGINS_KEY, i),
					&shard->origins[shard->origin_count++]);
		listed_runs += shard->origins[i].runs;
	}
	if (!is_sound || listed_runs > runs)
		return error_set(error, -EBADMSG,
				 "%s/" RUN_FILE " is damaged: its runs do not add up", dir->name);
	if (listed_runs == runs)
		return 0;

	uint64_t started_ns = json_get_u64(dir->json, "started_ns");

	shard->origins[shard->origin_count++] = (struct origin){
		.id = XXH3_64bits_withSeed(dir->path, strlen(dir->path), started_ns + listed_runs),
		.started_ns = started_ns,
		.updated_ns = json_get_u64(dir->json, "updated_ns"),
		.runs = runs - listed_runs,
	};
	return 0;
}

static int read_all(struct shards *shards, const struct word_list *names, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();

	for (size_t i = 0; i < names->count; i++) {
		_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
		struct shard *shard = &shards->items[shards->count++];

		progress_show_share(&progress, "checking shards", i, names->count);
		shard->name = names->items[i];

		int r = shard_open(shard, &dirs, error);

		if (r == 0)
			r = read_origins(shard, dirs.items, error);
		if (r < 0)
			return r;
	}
	return 0;
}

/* A directory that holds others comes before them. */
static int compare_shards(const void *left, const void *right)
{
	const struct shard *a = left, *b = right;

	if (a->origin_count != b->origin_count)
		return COMPARE(b->origin_count, a->origin_count);
	return strcmp(a->name, b->name);
}

/* 1 if the shards taken so far have all of this one, 0 if they have none of it, or -EEXIST. */
static int is_held(const struct shards *shards, const struct shard *shard, struct error *error)
{
	const struct shard *holder = NULL;
	size_t held = 0;

	for (size_t i = 0; i < shard->origin_count; i++) {
		const struct origin *origin = &shard->origins[i];
		struct origin *known;

		HASH_FIND(hh, shards->origins, &origin->id, sizeof(origin->id), known);
		if (!known)
			continue;
		holder = known->shard;
		/* Otherwise its agent has written more since, or --append has. */
		held += known->updated_ns == origin->updated_ns && known->runs == origin->runs;
	}
	if (holder && held < shard->origin_count)
		return error_set(
			error, -EEXIST,
			"%s already holds a part of %s, which would count twice; merge the "
			"shards that they were made from",
			holder->name, shard->name);
	return holder != NULL;
}

static int drop_repeats(struct shards *shards, struct error *error)
{
	size_t kept = 0;

	qsort(shards->items, shards->count, sizeof(*shards->items), compare_shards);
	for (size_t i = 0; i < shards->count; i++) {
		int r = is_held(shards, &shards->items[i], error);

		if (r < 0)
			return r;
		if (r > 0) {
			free(TAKE_PTR(shards->items[i].origins));
			continue;
		}

		struct shard *shard = &shards->items[kept++];

		*shard = TAKE(shards->items[i], (struct shard){0});
		for (size_t j = 0; j < shard->origin_count; j++) {
			struct origin *origin = &shard->origins[j];

			origin->shard = shard;
			HASH_ADD(hh, shards->origins, id, sizeof(origin->id), origin);
			if (HASH_ADD_FAILED(origin))
				return error_no_memory(error);
		}
	}
	if (kept < shards->count)
		log_message(
			"skipped %zu of the directories, as the others already hold their counts",
			shards->count - kept);
	shards->count = kept;
	return 0;
}

static int compare_origins(const struct origin *a, const struct origin *b)
{
	if (a->started_ns != b->started_ns)
		return COMPARE(a->started_ns, b->started_ns);
	if (a->updated_ns != b->updated_ns)
		return COMPARE(a->updated_ns, b->updated_ns);
	return COMPARE(a->id, b->id);
}

/* No two runs start and end in the same nanoseconds. */
static void warn_of_copies(const struct shards *shards)
{
	for (const struct origin *a = shards->origins, *b; a && (b = a->hh.next); a = b) {
		if (a->started_ns && a->started_ns == b->started_ns &&
		    a->updated_ns == b->updated_ns && a->shard != b->shard) {
			log_message("%s and %s hold copies of one run; each copy counts",
				    a->shard->name, b->shard->name);
			return;
		}
	}
}

int shards_init(struct shards *shards, const struct word_list *names, struct error *error)
{
	*shards = (struct shards){.items = calloc(names->count, sizeof(*shards->items))};
	if (!shards->items)
		return error_no_memory(error);

	int r = read_all(shards, names, error);

	if (r == 0)
		r = drop_repeats(shards, error);
	if (r < 0)
		return r;
	HASH_SORT(shards->origins, compare_origins);
	for (struct origin *origin = shards->origins; origin; origin = origin->hh.next) {
		origin->earlier_runs = shards->runs;
		shards->runs += origin->runs;
	}
	warn_of_copies(shards);
	return 0;
}

void shards_deinit(struct shards *shards)
{
	HASH_CLEAR(hh, shards->origins);
	for (size_t i = 0; i < shards->count; i++)
		free(shards->items[i].origins);
	free(shards->items);
}

uint64_t shard_renumber(const struct shard *shard, uint64_t run)
{
	for (size_t i = 0; run && i < shard->origin_count; run -= shard->origins[i++].runs)
		if (run <= shard->origins[i].runs)
			return shard->origins[i].earlier_runs + run;
	return 0;
}

void shards_print_origins(const struct shards *shards, FILE *out)
{
	for (const struct origin *origin = shards->origins; origin; origin = origin->hh.next)
		fprintf(out,
			"    {\"id\": \"%016" PRIx64 "\", \"started_ns\": %" PRIu64
			", \"updated_ns\": %" PRIu64 ", \"runs\": %" PRIu64 "}%s\n",
			origin->id, origin->started_ns, origin->updated_ns, origin->runs,
			origin->hh.next ? "," : "");
}
