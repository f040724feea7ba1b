#include "merge/run_sum.h"

#include "merge/finding_sum.h"
#include "output/directory.h"
#include "toolchain/findings.h"

static const struct cause unfinished = {
	.id = "unfinished-shard",
	.is_loss = true,
	.fix = "run that shard again, and let profkeep finish before its directory is copied",
};

void run_sum_deinit(struct run_sum *sum)
{
	json_object_put(sum->plain);
	json_object_put(sum->losses);
	json_object_put(sum->notes);
}

/* Sets the members that come first in every run.json. */
static bool start(struct run_sum *sum, json_object *first)
{
	json_object *command = json_get(first, "command", json_type_array);

	sum->plain = json_object_new_object();
	sum->losses = json_object_new_object();
	sum->notes = json_object_new_object();
	return sum->losses && sum->notes && json_set_u64(sum->plain, "format", RUN_FORMAT) &&
	       json_set_bool(sum->plain, "complete", false) &&
	       json_set_bool(sum->plain, "finished", true) &&
	       json_set_text(sum->plain, "mode", "") &&
	       json_set_text(sum->plain, "version", PROFKEEP_VERSION) &&
	       json_set(sum->plain, "command",
			command ? json_object_get(command) : json_object_new_array()) &&
	       json_set_u64(sum->plain, "started_ns", json_get_u64(first, "started_ns")) &&
	       json_set_u64(sum->plain, "updated_ns", 0) && json_set_u64(sum->plain, "killed", 0) &&
	       json_set_array(sum->plain, "running") && json_set_array(sum->plain, "events");
}

static bool add_numbers(json_object *sum, json_object *run)
{
	return json_set_u64(
		       sum, "started_ns",
		       MIN(json_get_u64(sum, "started_ns"), json_get_u64(run, "started_ns"))) &&
	       json_set_u64(
		       sum, "updated_ns",
		       MAX(json_get_u64(sum, "updated_ns"), json_get_u64(run, "updated_ns"))) &&
	       json_set_u64(sum, "killed",
			    json_get_u64(sum, "killed") + json_get_u64(run, "killed"));
}

/* Keeps the command if all shards have the same, the highest status, and the weakest mode. */
static bool add_circumstances(json_object *sum, json_object *run)
{
	const char *mode = json_get_text(run, "mode");

	if (!json_object_equal(json_get(sum, "command", json_type_array),
			       json_get(run, "command", json_type_array)) &&
	    !json_set_array(sum, "command"))
		return false;
	if (json_get(run, "status", json_type_int) &&
	    !json_set_u64(sum, "status",
			  MAX(json_get_u64(sum, "status"), json_get_u64(run, "status"))))
		return false;
	/* "bpf", "bpf-tree-only" and "no-bpf" are in alphabetical order. */
	return !mode || strcmp(mode, json_get_text(sum, "mode")) <= 0 ||
	       json_set_text(sum, "mode", mode);
}

static bool add_events(json_object *sum, json_object *run)
{
	JSON_FOR_EACH(event, run, "events") {
		bool is_known = false;

		JSON_FOR_EACH(known, sum, "events")
			is_known |= json_object_equal(known, event);
		if (!is_known &&
		    !json_append(json_get(sum, "events", json_type_array), json_object_get(event)))
			return false;
	}
	return true;
}

/* The result is finished, so only a loss can say that a shard was not. */
static bool add_unfinished(struct run_sum *sum)
{
	_cleanup_json_ json_object *loss = json_object_new_object();

	return json_set_text(loss, "cause", cause_id(&unfinished)) &&
	       json_set_text(loss, "detail", "a shard's agent was still running, or was killed") &&
	       json_set_text(loss, "fix", unfinished.fix) && json_set_u64(loss, "count", 1) &&
	       json_set_array(loss, "processes") && finding_sum_add(sum->losses, loss);
}

bool run_sum_add(struct run_sum *sum, const struct run_dir *dir)
{
	bool ok = (sum->count++ || start(sum, dir->json)) && add_numbers(sum->plain, dir->json) &&
		  add_circumstances(sum->plain, dir->json) && add_events(sum->plain, dir->json);

	sum->incomplete += !run_dir_flag(dir, "complete");
	JSON_FOR_EACH(loss, dir->json, "losses")
		ok = ok && finding_sum_add(sum->losses, loss);
	JSON_FOR_EACH(note, dir->json, "notes")
		ok = ok && finding_sum_add(sum->notes, note);
	return ok && (run_dir_flag(dir, "finished") || add_unfinished(sum));
}

json_object *run_sum_finish(struct run_sum *sum, const struct shards *shards,
			    const struct logs *logs)
{
	json_object *run = sum->plain;

	json_sort_by_text(json_get(run, "events", json_type_array));
	json_sort_by_text(logs->stock_files);

	bool ok = json_set_bool(run, "complete", !sum->incomplete) &&
		  json_set_u64(run, "runs", shards->runs) &&
		  json_set_u64(run, "processes", logs->process_count) &&
		  json_set(run, "stock_files", json_object_get(logs->stock_files)) &&
		  json_set_u64(run, "labels_bytes", logs->labels_bytes) &&
		  finding_sum_list(sum->losses, json_set_array(run, "losses")) &&
		  finding_sum_list(sum->notes, json_set_array(run, "notes"));

	return ok ? run : NULL;
}
