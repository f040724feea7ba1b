#include "report/change/summary.h"

#include "report/file_table.h"

/* Sets `key` to the array of the lines' numbers. */
static bool set_lines(json_object *object, const char *key, const struct line_ranges *ranges)
{
	json_object *array = json_set_array(object, key);
	bool ok = array;

	for (size_t i = 0; i < ranges->count; i++)
		for (uint64_t line = ranges->items[i].first; ok && line <= ranges->items[i].last;
		     line++)
			ok = json_append(array, json_object_new_int64(line));
	return ok;
}

/* Adds an empty object under `key` and returns it, borrowed; or NULL. */
static json_object *set_object(json_object *parent, const char *key)
{
	json_object *object = json_object_new_object();

	return json_set(parent, key, object) ? object : NULL;
}

static bool add_diff(json_object *top, const struct summary *summary)
{
	const struct diff_coverage *diff = summary->changes->diff;
	json_object *object = set_object(top, "diff");
	bool ok = json_set_text(object, "name", diff->name) &&
		  json_set_bool(object, "verified", !diff->is_unverified) &&
		  file_table_set_ratios(set_object(object, "project"), summary->whole->ratios);
	json_object *unmeasured = json_set_array(object, "unmeasured");
	size_t index = 0;

	for (size_t i = 0; ok && i < diff->unmeasured_count; i++)
		ok = json_append(unmeasured, json_text(patch_file_path(diff->unmeasured[i])));
	for (const struct coverage_file *file = diff->covered.files; ok && file;
	     file = file->hh.next) {
		struct line_ranges uncovered;

		ok = changes_list_uncovered(file, &uncovered) == 0 &&
		     set_lines(json_get_item(top, "files", index++), "uncovered", &uncovered);
		free(uncovered.items);
	}
	return ok && unmeasured;
}

static bool add_compared_file(json_object *files, const struct file_comparison *file)
{
	json_object *object = json_object_new_object();
	bool ok = json_append(files, object) && json_set_text(object, "path", file->path) &&
		  (!file->base_path || json_set_text(object, "base_path", file->base_path)) &&
		  file_table_set_ratios(set_object(object, "before"), file->before) &&
		  file_table_set_ratios(set_object(object, "after"), file->after) &&
		  json_set_bool(object, "matched", !file->is_unmatched);

	if (!ok || file->is_unmatched)
		return ok;
	return set_lines(object, "gained", &file->gained) &&
	       set_lines(object, "lost", &file->lost) &&
	       file_table_set_ratio(object, "added", file->added) &&
	       file_table_set_ratio(object, "removed", file->removed);
}

static bool add_base(json_object *top, const struct base_comparison *base)
{
	json_object *object = set_object(top, "base");
	bool ok = json_set_text(object, "name", base->name) &&
		  json_set_bool(object, "complete", base->is_complete) &&
		  file_table_set_ratios(set_object(object, "before"), base->before) &&
		  file_table_set_ratios(set_object(object, "after"), base->after) &&
		  json_set_u64(object, "gained", base->gained) &&
		  json_set_u64(object, "lost", base->lost) &&
		  file_table_set_ratio(object, "added", base->added) &&
		  file_table_set_ratio(object, "removed", base->removed);
	json_object *files = json_set_array(object, "files");

	for (size_t i = 0; ok && i < base->file_count; i++)
		ok = add_compared_file(files, &base->files[i]);
	return ok && files;
}

bool summary_print_json(const struct summary *summary, FILE *out)
{
	const struct changes *changes = summary->changes;
	_cleanup_json_ json_object *top = file_table_json(
		changes->diff ? &changes->diff->covered : summary->whole, summary->is_complete);

	if (!top || (changes->diff && !add_diff(top, summary)) ||
	    (changes->base && !add_base(top, changes->base)))
		return false;

	const char *text = json_to_text(top, true);

	if (text)
		fprintf(out, "%s\n", text);
	return text;
}
