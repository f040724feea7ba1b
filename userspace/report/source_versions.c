#include "report/source_versions.h"

#include <errno.h>

#include "base/log.h"
#include "base/path.h"

static void warn_of_mixed(const struct coverage *coverage, struct source_facts *table)
{
	const char *first = NULL;
	size_t count = 0;

	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next) {
		const struct source_facts *facts = source_facts_find(table, file->path);

		if (facts && facts->is_mixed && !count++)
			first = file->path;
	}
	if (count)
		log_message(
			"the runs are of different versions of %s%s, whose lines do not add up; "
			"run them all on one version",
			first, count > 1 ? " and other sources" : "");
}

/* Copies have the same name and the same text. */
static int compare_texts(const struct source_facts *a, const struct source_facts *b)
{
	int order = strcmp(path_base_name(a->path), path_base_name(b->path));

	return order ? order : strcmp(a->digests, b->digests);
}

static int compare_sources(const void *left, const void *right)
{
	const struct source_facts *const *a = left, *const *b = right;
	int order = compare_texts(*a, *b);

	return order ? order : strcmp((*a)->path, (*b)->path);
}

/* Names the two trees, which are the paths without the components that they end with alike. */
static void tell_of_copies(const char *a, const char *b)
{
	int a_length = strlen(a), b_length = strlen(b);

	for (int i = a_length, j = b_length; i-- && j-- && a[i] == b[j];) {
		if (a[i] == '/' && i && j) {
			a_length = i;
			b_length = j;
		}
	}
	log_message("%s and %s have the same text, and count as two sources; if they are one, from "
		    "two checkouts, give --path-map %.*s=%.*s",
		    a, b, a_length, a, b_length, b);
}

/* Two copies that are both at hand are taken for two files of one project. */
static int warn_of_copies(const struct coverage *coverage, struct source_facts *table)
{
	_cleanup_free_ const struct source_facts **sources =
		calloc(HASH_COUNT(coverage->files) + 1, sizeof(struct source_facts *));
	size_t count = 0;

	if (!sources)
		return -ENOMEM;
	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next) {
		sources[count] = source_facts_find(table, file->path);
		count += sources[count] && sources[count]->digests;
	}
	qsort(sources, count, sizeof(struct source_facts *), compare_sources);
	for (size_t i = 1; i < count; i++) {
		const char *a = sources[i - 1]->path, *b = sources[i]->path;

		if (compare_texts(sources[i - 1], sources[i]) != 0)
			continue;

		bool has_a = access(a, F_OK) == 0;

		if (!has_a || access(b, F_OK) < 0) {
			tell_of_copies(has_a ? b : a, has_a ? a : b);
			break;
		}
	}
	return 0;
}

int source_versions_warn(const struct coverage *coverage, struct source_facts *facts,
			 const struct run_dirs *dirs)
{
	if (dirs->count == 1 && json_get_u64(dirs->items->json, "runs") <= 1)
		return 0;
	warn_of_mixed(coverage, facts);
	return warn_of_copies(coverage, facts);
}
