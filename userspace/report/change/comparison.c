#include "report/change/comparison.h"

#include "base/path.h"
#include "diff/line_map.h"

#define MAX_RENAME_TRIALS 10000

struct comparison {
	struct base_comparison *base;
	const struct comparison_input *input;
	/* The base's files that no present file has been paired with yet. */
	const struct coverage_file **unpaired;
	size_t unpaired_count;
	size_t rename_trials;
};

/* A file of the base and the one that it became. Either may be NULL. */
struct pair {
	const struct coverage_file *files[SIDES];
	struct digests versions[SIDES];
	struct line_map map; /* has no numbers if the lines cannot be matched */
};

static void pair_deinit(struct pair *pair)
{
	digests_deinit(&pair->versions[SIDE_OLD]);
	digests_deinit(&pair->versions[SIDE_NEW]);
	line_map_deinit(&pair->map);
}

/* 1 if both runs have stored their versions of the file, 0 if not, or -ENOMEM. */
static int load_versions(const struct comparison_input *input, struct pair *pair)
{
	int r = 1;

	for (int side = 0; r > 0 && side < SIDES; side++)
		r = run_source_version(
			source_facts_find(input->sources[side]->table, pair->files[side]->path),
			false, &pair->versions[side]);
	return r;
}

static bool have_same_lines(const struct coverage_list *a, const struct coverage_list *b)
{
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (a->entries[i].item.line != b->entries[i].item.line)
			return false;
	return a->count == b->count;
}

static bool leads_between(const struct patch_file *change, const struct pair *pair)
{
	return change && change->is_whole &&
	       !patch_file_fit(change, SIDE_OLD, &pair->versions[SIDE_OLD], true)
			.first_difference &&
	       !patch_file_fit(change, SIDE_NEW, &pair->versions[SIDE_NEW], true).first_difference;
}

static int match_lines(const struct comparison_input *input, struct pair *pair)
{
	const struct patch_file *change =
		changes_find_file(input->diff, pair->files[SIDE_NEW]->path);
	const struct coverage_list *old = &pair->files[SIDE_OLD]->lists[COVERAGE_LINE];
	size_t count = old->entries[old->count - 1].item.line;
	int has_versions = load_versions(input, pair);

	if (has_versions < 0)
		return has_versions;
	if (has_versions && !leads_between(change, pair))
		return line_map_match(&pair->map, &pair->versions[SIDE_OLD],
				      &pair->versions[SIDE_NEW]);
	if (change && !change->is_opaque)
		return line_map_follow(&pair->map, change, count);
	/* With nothing else to go by, code on the very same lines is taken for the same code. */
	if (have_same_lines(old, &pair->files[SIDE_NEW]->lists[COVERAGE_LINE]))
		return line_map_follow(&pair->map, &(struct patch_file){0}, count);
	return 0;
}

static void count_line(struct coverage_ratio *ratio, const struct coverage_entry *line)
{
	ratio->hit += line->item.count != 0;
	ratio->total++;
}

static int compare_lines(const struct pair *pair, struct file_comparison *out)
{
	const struct coverage_list *old = &pair->files[SIDE_OLD]->lists[COVERAGE_LINE];
	const struct coverage_list *new = &pair->files[SIDE_NEW]->lists[COVERAGE_LINE];
	const struct coverage_entry *now = new->entries, *end = now + new->count;

	for (const struct coverage_entry *was = old->entries; was < old->entries + old->count;
	     was++) {
		uint32_t line = line_map_get(&pair->map, was->item.line);

		while (now < end && now->item.line < line)
			count_line(&out->added, now++);
		if (now == end || now->item.line != line) {
			count_line(&out->removed, was);
			continue;
		}
		if (!was->item.count != !now->item.count &&
		    line_ranges_add(now->item.count ? &out->gained : &out->lost, line) < 0)
			return -ENOMEM;
		now++;
	}
	while (now < end)
		count_line(&out->added, now++);
	return 0;
}

static bool differs(const struct file_comparison *file)
{
	return memcmp(file->before, file->after, sizeof(file->before)) != 0 || file->gained.count ||
	       file->lost.count || file->added.total || file->removed.total || file->is_unmatched;
}

static void add_ratio(struct coverage_ratio *sum, struct coverage_ratio ratio)
{
	sum->hit += ratio.hit;
	sum->total += ratio.total;
}

static int add_pair(struct comparison *comparison, const struct coverage_file *old,
		    const struct coverage_file *new)
{
	_cleanup_(pair_deinit) struct pair pair = {.files = {old, new}};
	_cleanup_(file_comparison_deinit) struct file_comparison file = {0};
	struct base_comparison *base = comparison->base;

	if (old)
		memcpy(file.before, old->ratios, sizeof(file.before));
	if (new)
		memcpy(file.after, new->ratios, sizeof(file.after));
	if (old && new) {
		if (match_lines(comparison->input, &pair) < 0 ||
		    (pair.map.numbers && compare_lines(&pair, &file) < 0))
			return -ENOMEM;
		file.is_unmatched = !pair.map.numbers;
	} else {
		file.added = file.after[COVERAGE_LINE];
		file.removed = file.before[COVERAGE_LINE];
	}
	if (!differs(&file))
		return 0;
	if (!(file.path = strdup(new ? new->path : old->path)) ||
	    (old && !(file.base_path = strdup(old->path))) ||
	    ARRAY_RESERVE(base->files, base->file_capacity, base->file_count + 1) < 0)
		return -ENOMEM;
	base->gained += file.gained.line_count;
	base->lost += file.lost.line_count;
	add_ratio(&base->added, file.added);
	add_ratio(&base->removed, file.removed);
	base->files[base->file_count++] = TAKE(file, (struct file_comparison){0});
	return 0;
}

static bool has_file(const struct coverage *coverage, const char *path,
		     const struct coverage_file **out)
{
	HASH_FIND_STR(coverage->files, path, *out);
	return *out;
}

/* Whether the diff says that `old` was renamed to `new`. */
static bool is_renamed_in(const struct diff_coverage *diff, const char *old, const char *new)
{
	const struct patch_file *change = changes_find_file(diff, new);

	if (!change || change->is_copy || !change->paths[SIDE_OLD] || !change->paths[SIDE_NEW] ||
	    !path_has_tail(new, change->paths[SIDE_NEW]))
		return false;

	size_t root = strlen(new) - strlen(change->paths[SIDE_NEW]);

	return !strncmp(old, new, root) && !strcmp(old + root, change->paths[SIDE_OLD]);
}

/* Sets *score to how sure it is that `new` is `old` under another name; 0 if it is not. */
static int weigh_rename(struct comparison *comparison, const struct coverage_file *old,
			const struct coverage_file *new, size_t *score)
{
	_cleanup_(pair_deinit) struct pair pair = {.files = {old, new}};

	*score = is_renamed_in(comparison->input->diff, old->path, new->path) ? SIZE_MAX : 0;
	if (*score || (strcmp(path_base_name(old->path), path_base_name(new->path)) != 0 &&
		       comparison->rename_trials++ > MAX_RENAME_TRIALS))
		return 0;

	int r = load_versions(comparison->input, &pair);

	if (r <= 0)
		return r;
	if (line_map_match(&pair.map, &pair.versions[SIDE_OLD], &pair.versions[SIDE_NEW]) < 0)
		return -ENOMEM;
	if (line_map_is_similar(&pair.map, pair.versions[SIDE_NEW].count))
		*score = pair.map.matched;
	return 0;
}

/* Adds a file whose path the base lacks. */
static int add_new_file(struct comparison *comparison, const struct coverage_file *new)
{
	const struct coverage_file **best = NULL;
	size_t best_score = 0;

	for (size_t i = 0; i < comparison->unpaired_count; i++) {
		size_t score;

		if (weigh_rename(comparison, comparison->unpaired[i], new, &score) < 0)
			return -ENOMEM;
		if (score > best_score)
			best = &comparison->unpaired[i];
		best_score = MAX(best_score, score);
	}
	if (!best)
		return add_pair(comparison, NULL, new);
	return add_pair(comparison, TAKE(*best, comparison->unpaired[--comparison->unpaired_count]),
			new);
}

static int compare_paths(const void *left, const void *right)
{
	const struct file_comparison *a = left, *b = right;

	return strcmp(a->path, b->path);
}

int comparison_make(struct base_comparison *base, const struct comparison_input *input)
{
	const struct coverage *old = input->coverages[SIDE_OLD], *new = input->coverages[SIDE_NEW];
	_cleanup_free_ const struct coverage_file **unpaired =
		calloc(HASH_COUNT(old->files) + 1, sizeof(const struct coverage_file *));
	struct comparison comparison = {base, input, .unpaired = unpaired};
	const struct coverage_file *file, *other;
	int r = 0;

	if (!unpaired)
		return -ENOMEM;
	memcpy(base->before, old->ratios, sizeof(base->before));
	memcpy(base->after, new->ratios, sizeof(base->after));
	for (file = old->files; file; file = file->hh.next)
		if (!has_file(new, file->path, &other))
			unpaired[comparison.unpaired_count++] = file;
	for (file = new->files; r == 0 && file; file = file->hh.next)
		r = has_file(old, file->path, &other) ? add_pair(&comparison, other, file)
						      : add_new_file(&comparison, file);
	for (size_t i = 0; r == 0 && i < comparison.unpaired_count; i++)
		r = add_pair(&comparison, unpaired[i], NULL);
	if (base->file_count)
		qsort(base->files, base->file_count, sizeof(*base->files), compare_paths);
	return r;
}
