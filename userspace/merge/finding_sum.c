#include "merge/finding_sum.h"

#include <string.h>

#include "base/text.h"
#include "output/manifest.h"

static const char *text_of(json_object *finding, const char *key)
{
	const char *text = json_get_text(finding, key);

	return text ? text : "";
}

/* The detail less the "in 3 processes, " with which it may begin. */
static const char *uncounted_detail(json_object *finding)
{
	const char *detail = text_of(finding, "detail");
	char start[MANIFEST_COUNT_BYTES];

	manifest_count_processes(start, json_get_u64(finding, "count"));
	return text_starts_with(detail, start) ? detail + strlen(start) : detail;
}

static bool add_count_and_detail(json_object *sum, json_object *finding)
{
	uint64_t count = json_get_u64(sum, "count") + json_get_u64(finding, "count");
	json_object *least =
		strcmp(uncounted_detail(sum), uncounted_detail(finding)) <= 0 ? sum : finding;
	char start[MANIFEST_COUNT_BYTES] = "";

	if (strlen(uncounted_detail(least)) < strlen(text_of(least, "detail")))
		manifest_count_processes(start, count);

	_cleanup_free_ char *detail = text_format("%s%s", start, uncounted_detail(least));

	return detail && json_set_text(sum, "detail", detail) && json_set_u64(sum, "count", count);
}

static bool add_processes(json_object *sum, json_object *finding)
{
	json_object *list = json_get(sum, "processes", json_type_array);

	if (!list)
		return true;
	JSON_FOR_EACH(process, finding, "processes")
		if (!json_append(list, json_object_get(process)))
			return false;
	json_sort_by_text(list);

	size_t count = json_object_array_length(list);

	return count <= FINDING_MAX_PROCESSES ||
	       json_object_array_del_idx(list, FINDING_MAX_PROCESSES,
					 count - FINDING_MAX_PROCESSES) == 0;
}

bool finding_sum_add(json_object *sum, json_object *finding)
{
	if (!json_object_is_type(finding, json_type_object))
		return true;

	_cleanup_free_ char *key = text_format("%s\n%s\n%s", text_of(finding, "cause"),
					       text_of(finding, "module"), text_of(finding, "fix"));

	if (!key)
		return false;

	json_object *known = json_get(sum, key, json_type_object);

	if (!known)
		return json_set(sum, key, json_object_get(finding));
	return add_count_and_detail(known, finding) && add_processes(known, finding);
}

bool finding_sum_list(json_object *sum, json_object *list)
{
	bool ok = list;

	json_object_object_foreach(sum, key, finding)
		ok = ok && key && json_append(list, json_object_get(finding));
	if (ok)
		json_sort_by_text(list);
	return ok;
}
