#include "report/source_filter.h"

#include "base/log.h"
#include "base/path.h"
#include "report/exclusions.h"
#include "toolchain/registry.h"

#define MAX_WARNINGS 10

/* The ways in which a source's markers may not be those that the user expects. */
enum doubt {
	DOUBT_NONE,
	DOUBT_UNREAD,
	DOUBT_DISPUTED,
	DOUBT_EDITED,
	DOUBT_NEWER,
	DOUBTS
};

/* Each ends a sentence that begins "the exclusion markers of FILE". */
static const char *const DOUBT_TEXTS[DOUBTS] = {
	[DOUBT_UNREAD] = "are not known, since the source was not found; see --path-map",
	[DOUBT_DISPUTED] = "differ between the runs; only those that all runs saw are applied",
	[DOUBT_EDITED] = "have changed since the run; those of the run are applied",
	[DOUBT_NEWER] = "may have moved, since the source is newer than its build",
};

void source_filter_deinit(struct source_filter *filter)
{
	source_names_deinit(&filter->names);
	source_facts_clear(&filter->stored);
	source_facts_clear(&filter->present);
	key_set_deinit(&filter->mcdc_results);
}

/* The facts that count: the runs', or for want of those, the present ones. May be NULL. */
static const struct source_facts *facts_of(const struct source_filter *filter, const char *path)
{
	const struct source_facts *stored = source_facts_find(filter->stored, path);

	return stored ? stored : source_facts_find(filter->present, path);
}

/* 0 or -ENOMEM. */
static int gather_facts(struct source_filter *filter, const struct source_name *name,
			const struct source_display *display)
{
	/* `cover` stores a fact of sources that were gone by the end of its run. */
	_cleanup_free_ char *gone = display->found ? NULL : path_join(NULL, display->recorded);
	const char *path = display->found ? display->found : gone;
	const struct source_facts *stored =
		path ? source_facts_find(filter->names.list.facts, path) : NULL;

	if (stored && source_facts_add_as(&filter->stored, stored, display->path) < 0)
		return -ENOMEM;
	return source_facts_read(&filter->present, display->path, name, filter->binary, false);
}

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	struct source_filter *filter = CONTAINER_OF(sink, struct source_filter, sink);
	_cleanup_(source_display_deinit) struct source_display display = {0};

	*file = NULL;
	if (source_names_look_up(&filter->names, filter->binary, name, &display) < 0)
		return -ENOMEM;
	if (!path_rules_want(filter->names.rules, display.path, display.recorded))
		return 0;
	if (gather_facts(filter, name, &display) < 0)
		return -ENOMEM;

	const struct source_facts *facts = facts_of(filter, display.path);

	if (facts && facts->is_auxiliary &&
	    !path_rules_want_auxiliary(filter->names.rules, display.path))
		return 0;
	*file = coverage_get_file(filter->coverage, display.path);
	return *file ? 0 : -ENOMEM;
}

static int add_item(struct coverage_sink *sink, void *file, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	return coverage_add(file, kind, item,
			    CONTAINER_OF(sink, struct source_filter, sink)->toolchain);
}

static void warn(struct coverage_sink *sink, const char *text)
{
	if (CONTAINER_OF(sink, struct source_filter, sink)->warnings++ < MAX_WARNINGS)
		log_message("%s", text);
}

int source_filter_init(struct source_filter *filter, const struct run_dirs *dirs,
		       const struct path_rules *rules, unsigned kinds, struct coverage *coverage,
		       struct error *error)
{
	*filter = (struct source_filter){
		.sink = {kinds, open_file, add_item, warn,
			 .omits_exception_branches = !rules->options->exception_branches,
			 .mcdc_results = &filter->mcdc_results},
		.coverage = coverage,
	};

	int r = source_names_init(&filter->names, dirs, rules, error);

	if (r == 0)
		source_names_warn(&filter->names);
	return r;
}

void source_filter_begin(struct source_filter *filter, const char *binary,
			 const struct toolchain *toolchain)
{
	filter->binary = binary;
	filter->toolchain = 0;
	while (toolchains[filter->toolchain] != toolchain)
		filter->toolchain++;
}

static enum doubt doubt_of(const struct source_filter *filter, const char *path)
{
	const struct source_facts *facts = facts_of(filter, path);
	const struct source_facts *present = source_facts_find(filter->present, path);

	if (!facts)
		return DOUBT_UNREAD;
	if (facts->is_disputed)
		return DOUBT_DISPUTED;
	if (present && !markers_are_equal(&facts->markers, &present->markers))
		return DOUBT_EDITED;
	return facts->is_newer && facts->markers.count ? DOUBT_NEWER : DOUBT_NONE;
}

static int apply_markers(struct source_filter *filter)
{
	const char *first[DOUBTS] = {0};
	size_t counts[DOUBTS] = {0};

	for (struct coverage_file *file = filter->coverage->files; file; file = file->hh.next) {
		const struct source_facts *facts = facts_of(filter, file->path);
		enum doubt doubt = doubt_of(filter, file->path);

		if (!file->lists[COVERAGE_LINE].count)
			continue;
		if (!counts[doubt]++ || strcmp(file->path, first[doubt]) < 0)
			first[doubt] = file->path;
		if (facts && exclusions_apply(file, &facts->markers, &filter->sink) < 0)
			return -ENOMEM;
	}
	for (int doubt = DOUBT_NONE + 1; doubt < DOUBTS; doubt++) {
		if (counts[doubt] == 1)
			log_message("the exclusion markers of %s %s", first[doubt],
				    DOUBT_TEXTS[doubt]);
		else if (counts[doubt])
			log_message("the exclusion markers of %s, and of %zu more, %s",
				    first[doubt], counts[doubt] - 1, DOUBT_TEXTS[doubt]);
	}
	return 0;
}

/* A misspelt pattern would otherwise take its sources out of a threshold without a word. */
static void warn_of_idle_includes(const struct source_filter *filter)
{
	const struct path_rules *rules = filter->names.rules;

	for (size_t i = 0; filter->coverage->files && i < rules->options->includes.count; i++) {
		const struct coverage_file *file = filter->coverage->files;

		while (file && !path_rules_include_matches(rules, i, file->path))
			file = file->hh.next;
		if (!file)
			log_message("--include %s adds no source to the report",
				    rules->options->includes.items[i]);
	}
}

int source_filter_finish(struct source_filter *filter)
{
	if (!filter->names.rules->options->no_markers && apply_markers(filter) < 0)
		return -ENOMEM;
	if (filter->warnings > MAX_WARNINGS)
		log_message("there are %zu more such warnings", filter->warnings - MAX_WARNINGS);
	coverage_finish(filter->coverage);
	warn_of_idle_includes(filter);
	return 0;
}
