#include "report/change/run_sources.h"

#include "toolchain/source_path.h"

struct listing {
	struct run_sources *sources;
	struct source_names *names;
};

void run_sources_deinit(struct run_sources *sources)
{
	source_facts_clear(&sources->table);
}

static int add_path(struct run_sources *sources, const char *path)
{
	static const struct source_facts nothing;

	if (source_facts_find(sources->table, path))
		return 0;
	return source_facts_add_as(&sources->table, &nothing, path);
}

static int add_name(void *context, const struct source_name *name, const char *binary)
{
	const struct listing *listing = context;
	_cleanup_(source_display_deinit) struct source_display display = {0};

	if (source_names_look_up(listing->names, binary, name, &display) < 0)
		return -ENOMEM;

	const struct source_facts *facts =
		display.found ? source_facts_find(listing->names->list.facts, display.found) : NULL;

	if (facts)
		return source_facts_add_as(&listing->sources->table, facts, display.path);
	return source_path_is_foreign(display.path) ? 0 : add_path(listing->sources, display.path);
}

int run_sources_add_runs(struct run_sources *sources, struct source_names *names,
			 struct module_set *modules, struct error *error)
{
	struct listing listing = {sources, names};

	/* A module that cannot be read is named when it is evaluated. */
	for (struct report_module *module = modules->all; module && !names->is_stored;
	     module = module->hh.next) {
		int r = module_set_load(modules, module, false, error);

		if (r == 0)
			r = source_names_add_module(names, module->loaded, error);
		report_module_unload(module);
		if (r == -ENOMEM)
			return r;
	}
	return source_list_walk(&names->list, add_name, &listing) < 0 ? error_no_memory(error) : 0;
}

int run_sources_add_coverage(struct run_sources *sources, const struct coverage *coverage)
{
	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next)
		if (add_path(sources, file->path) < 0)
			return -ENOMEM;
	return 0;
}

int run_source_version(const struct source_facts *source, bool may_assume, struct digests *out)
{
	out->count = 0;
	if (source && source->digests)
		return digests_decode(out, source->digests) < 0 ? -ENOMEM : 1;
	if (!source || source->is_mixed || !may_assume)
		return 0;

	int r = digests_add_file(out, source->path);

	return r == -ENOMEM ? r : r == 0;
}
