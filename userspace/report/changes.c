#include "report/changes.h"

#include <errno.h>

#include "base/array.h"

void changes_deinit(struct changes *changes)
{
	struct diff_coverage *diff = changes->diff;
	struct base_comparison *base = changes->base;

	if (diff) {
		patch_deinit(&diff->patch);
		coverage_deinit(&diff->covered);
		free(diff->unmeasured);
	}
	for (size_t i = 0; base && i < base->file_count; i++)
		file_comparison_deinit(&base->files[i]);
	if (base)
		free(base->files);
	free(diff);
	free(base);
}

void file_comparison_deinit(struct file_comparison *file)
{
	free(file->path);
	free(file->base_path);
	free(file->gained.items);
	free(file->lost.items);
}

const struct patch_file *changes_find_file(const struct diff_coverage *diff, const char *path)
{
	for (size_t i = 0; diff && i < diff->patch.file_count; i++) {
		const struct patch_file *file = &diff->patch.files[i];

		if (file->source && !strcmp(file->source, path))
			return file;
	}
	return NULL;
}

int line_ranges_add(struct line_ranges *ranges, uint32_t line)
{
	if (!ranges->count || ranges->items[ranges->count - 1].last + 1 != line) {
		if (ARRAY_RESERVE(ranges->items, ranges->capacity, ranges->count + 1) < 0)
			return -ENOMEM;
		ranges->items[ranges->count++].first = line;
	}
	ranges->items[ranges->count - 1].last = line;
	ranges->line_count++;
	return 0;
}

static int compare_with_range(const void *key, const void *item)
{
	const struct line_range *range = item;
	uint32_t line = *(const uint32_t *)key;

	return line < range->first ? -1 : line > range->last;
}

bool line_ranges_has(const struct line_ranges *ranges, uint32_t line)
{
	return ranges->count && bsearch(&line, ranges->items, ranges->count, sizeof(*ranges->items),
					compare_with_range);
}

int changes_list_uncovered(const struct coverage_file *file, struct line_ranges *out)
{
	const struct coverage_list *lines = &file->lists[COVERAGE_LINE];

	*out = (struct line_ranges){0};
	for (size_t i = 0; i < lines->count; i++) {
		const struct coverage_item *item = &lines->entries[i].item;

		if (!item->count && line_ranges_add(out, item->line) < 0)
			return -ENOMEM;
	}
	return 0;
}
