#include "output/manifest.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/directory.h"

static const struct cause too_many = {
	.id = "more-findings",
	.is_loss = true,
	.fix = "deal with the others first",
};
static const struct cause unfinished = {
	.id = "earlier-run-unfinished",
	.is_loss = true,
	.fix = "run it again, without --append",
};

static bool append_all(json_object *to, json_object *from)
{
	bool ok = to;

	for (size_t i = 0; ok && from && i < json_object_array_length(from); i++)
		ok = json_append(to, json_object_get(json_object_array_get_idx(from, i)));
	return ok;
}

static bool append_texts(json_object *to, const char *const *texts, size_t count)
{
	bool ok = to;

	for (size_t i = 0; ok && i < count && texts[i]; i++)
		ok = json_append(to, json_text(texts[i]));
	return ok;
}

static bool append_process(json_object *list, int pid, const char *name)
{
	json_object *item = json_object_new_object();

	return json_append(list, item) && json_set_u64(item, "pid", pid) &&
	       json_set_text(item, "name", name);
}

void manifest_count_processes(char *text, uint64_t count)
{
	snprintf(text, MANIFEST_COUNT_BYTES, "in %llu process%s, ", (unsigned long long)count,
		 count == 1 ? "" : "es");
}

static bool set_detail(json_object *item, const struct finding *finding)
{
	if (!finding->cause->counts_processes)
		return json_set_text(item, "detail", finding->detail);

	char start[MANIFEST_COUNT_BYTES];

	manifest_count_processes(start, finding->count);

	_cleanup_free_ char *detail = text_format("%s%s", start, finding->detail);

	return detail && json_set_text(item, "detail", detail);
}

static bool append_finding(json_object *list, const struct finding *finding)
{
	json_object *item = json_object_new_object();
	bool ok = json_append(list, item) &&
		  json_set_text(item, "cause", cause_id(finding->cause)) &&
		  (!finding->module || json_set_text(item, "module", finding->module)) &&
		  set_detail(item, finding) && json_set_text(item, "fix", finding->cause->fix) &&
		  json_set_u64(item, "count", finding->count);
	json_object *processes = ok ? json_set_array(item, "processes") : NULL;

	for (size_t i = 0; ok && i < finding->process_count; i++)
		ok = append_process(processes, finding->processes[i].pid,
				    finding->processes[i].name);
	return ok && processes;
}

static bool add_findings(json_object *run, json_object *earlier, const struct findings *findings)
{
	json_object *losses = json_set_array(run, "losses"), *notes = json_set_array(run, "notes");
	bool ok = append_all(losses, json_get(earlier, "losses", json_type_array)) &&
		  append_all(notes, json_get(earlier, "notes", json_type_array));

	if (earlier && !json_get_bool(earlier, "finished"))
		ok = ok &&
		     append_finding(losses, &(struct finding){
						    .cause = &unfinished,
						    .detail = "the run before this one was cut off",
						    .count = 1});
	for (size_t i = 0; ok && i < findings->count; i++)
		ok = append_finding(findings->items[i].cause->is_loss ? losses : notes,
				    &findings->items[i]);
	if (findings->unlisted)
		ok = ok &&
		     append_finding(findings->any_loss ? losses : notes,
				    &(struct finding){.cause = &too_many,
						      .detail = "there are more than can be listed",
						      .count = findings->unlisted});
	return ok;
}

static bool add_modules(json_object *run, const struct catalog *catalog)
{
	json_object *modules = json_set_array(run, "modules");
	bool ok = modules;

	if (catalog->earlier) {
		json_object_object_foreach(catalog->earlier, id, entry)
			ok = ok && id && json_append(modules, json_object_get(entry));
	}
	for (const struct tracked_module *tracked = catalog->tracked; ok && tracked;
	     tracked = tracked->hh.next)
		ok = !tracked->entry || json_append(modules, json_object_get(tracked->entry));
	return ok;
}

static bool add_running(json_object *run, const struct tree *tree)
{
	json_object *running = json_set_array(run, "running");
	bool ok = running;

	for (const struct process *process = tree->by_key;
	     ok && process && json_object_array_length(running) < MANIFEST_MAX_RUNNING;
	     process = process->hh.next)
		ok = process->end_ns ||
		     append_process(running, process->pid, process_name(process));
	return ok;
}

json_object *manifest_create(const struct run_facts *facts, const struct collection *collection,
			     const struct findings *findings)
{
	_cleanup_json_ json_object *run = json_object_new_object();
	const struct tree *tree = &collection->tree;
	json_object *earlier = facts->earlier;
	json_object *origins = json_get(earlier, RUN_ORIGINS_KEY, json_type_array);
	uint64_t first_start_ns = json_get_u64(earlier, "started_ns");
	bool is_complete = facts->is_finished && !findings->any_loss &&
			   (!earlier || json_get_bool(earlier, "complete"));
	bool ok = json_set_u64(run, "format", RUN_FORMAT) &&
		  json_set_bool(run, "complete", is_complete) &&
		  json_set_bool(run, "finished", facts->is_finished) &&
		  json_set_text(run, "mode", facts->mode) &&
		  json_set_text(run, "version", PROFKEEP_VERSION) &&
		  append_texts(json_set_array(run, "command"), (const char *const *)facts->command,
			       facts->command ? SIZE_MAX : 0) &&
		  (facts->status < 0 || json_set_u64(run, "status", facts->status)) &&
		  json_set_u64(run, "runs", facts->run) &&
		  json_set_u64(run, "started_ns",
			       first_start_ns ? first_start_ns : facts->started_ns) &&
		  json_set_u64(run, "updated_ns", clock_read_ns(CLOCK_REALTIME)) &&
		  json_set_u64(run, "processes",
			       json_get_u64(earlier, "processes") + tree->started) &&
		  json_set_u64(run, "killed", json_get_u64(earlier, "killed") + tree->killed) &&
		  add_running(run, tree) &&
		  append_texts(json_set_array(run, "events"), facts->event_names,
			       facts->event_count) &&
		  add_modules(run, &collection->catalog) &&
		  append_all(json_set_array(run, "stock_files"), facts->stock_files) &&
		  json_set_u64(run, "labels_bytes", facts->labels_bytes) &&
		  add_findings(run, earlier, findings) &&
		  (!origins || json_set(run, RUN_ORIGINS_KEY, json_object_get(origins)));

	return ok ? TAKE_PTR(run) : NULL;
}
