#include "report/death_list.h"

#include "report/source_names.h"
#include "toolchain/source_path.h"

void death_list_deinit(struct death_list *list)
{
	for (size_t i = 0; i < list->killed_count; i++)
		free(list->killed[i].path);
	free(list->killed);
	free(list->items);
}

static bool is_wanted(const struct process_record *record, const struct word_list *labels)
{
	if (!record->death.text)
		return false;
	for (size_t i = 0; i < labels->count; i++)
		if (!strcmp(labels->items[i], record->label))
			return true;
	return !labels->count;
}

/* After a merge, a twin with the same path may stand for the module. Only its digits differ. */
static const char *module_path(const struct run_dir *dir, const char *name)
{
	const char *digits = strrchr(name, '-'), *twins_path = "";

	JSON_FOR_EACH(module, dir->json, "modules") {
		const char *own_name = json_get_text(module, "name");
		const char *path = json_get_text(module, "path");

		if (!own_name || !path)
			continue;
		if (!strcmp(own_name, name))
			return path;
		if (digits && strlen(own_name) == strlen(name) &&
		    !strncmp(own_name, name, digits - name))
			twins_path = path;
	}
	return twins_path;
}

/* Returns a string to free(), or NULL when out of memory. */
static char *find_source(struct source_names *names, const struct run_dir *dir,
			 const struct recorded_death *death)
{
	_cleanup_(source_display_deinit) struct source_display display = {0};

	if (!*death->file)
		return strdup("");

	/* Only a relative name depends on its module, and a run can have thousands of those. */
	struct module module = {
		.path = source_path_is_fixed(death->file) ? "" : module_path(dir, death->module),
	};

	if (source_names_get(names, &module, &(struct source_name){.path = death->file}, &display) <
	    0)
		return NULL;
	return TAKE_PTR(display.path);
}

static int add_run(struct death_list *list, const struct death_sources *sources, size_t run,
		   struct source_names *names)
{
	for (size_t i = 0; i < sources->runs[run].count; i++) {
		const struct process_record *record = &sources->runs[run].items[i];

		if (!is_wanted(record, sources->labels))
			continue;
		if (ARRAY_RESERVE(list->killed, list->killed_capacity, list->killed_count + 1) < 0)
			return -ENOMEM;

		char *path = find_source(names, &sources->dirs->items[run], &record->death);

		if (!path)
			return -ENOMEM;
		list->killed[list->killed_count++] = (struct killed_process){path, record};
	}
	return 0;
}

static int compare_deaths(const struct killed_process *a, const struct killed_process *b)
{
	int order = strcmp(a->path, b->path);

	if (!order)
		order = COMPARE(a->record->death.line, b->record->death.line);
	if (!order && !*a->path)
		order = strcmp(a->record->death.function, b->record->death.function);
	return order ? order : strcmp(a->record->ending, b->record->ending);
}

static int compare_killed(const void *left, const void *right)
{
	const struct killed_process *a = left, *b = right;
	int order = compare_deaths(a, b);

	if (!order)
		order = strcmp(a->record->label, b->record->label);
	return order ? order : strcmp(a->record->command, b->record->command);
}

static int group(struct death_list *list)
{
	list->items = calloc(list->killed_count, sizeof(*list->items));
	if (!list->items)
		return -ENOMEM;
	qsort(list->killed, list->killed_count, sizeof(*list->killed), compare_killed);
	for (size_t i = 0; i < list->killed_count; i++) {
		const struct killed_process *killed = &list->killed[i];

		if (!i || compare_deaths(killed - 1, killed))
			list->items[list->count++] = (struct death){killed->path, killed, 0};
		list->items[list->count - 1].count++;
	}
	return 0;
}

int death_list_init(struct death_list *list, const struct death_sources *sources,
		    struct error *error)
{
	_cleanup_(source_names_deinit) struct source_names names = {0};
	int r = source_names_init(&names, sources->dirs, sources->rules, error);

	if (r < 0)
		return r;
	for (size_t run = 0; run < sources->dirs->count; run++)
		if (add_run(list, sources, run, &names) < 0)
			return error_no_memory(error);
	if (list->killed_count && group(list) < 0)
		return error_no_memory(error);
	return 0;
}

const struct death *death_list_find(const struct death_list *list, const char *path, size_t *count)
{
	size_t first = 0, end = list->count;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if (strcmp(list->items[middle].path, path) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < list->count && !strcmp(list->items[end].path, path))
		end++;
	*count = end - first;
	return *count ? &list->items[first] : NULL;
}
