#include "report/source_names.h"

#include "base/path.h"
#include "toolchain/source_path.h"

int source_names_init(struct source_names *names, const struct run_dirs *dirs,
		      const struct path_rules *rules, struct error *error)
{
	*names = (struct source_names){.rules = rules, .is_stored = true};
	for (size_t i = 0; i < dirs->count; i++) {
		const struct run_dir *dir = &dirs->items[i];
		int r = source_list_load(&names->list, dir->fd, dir->name, error);

		if (r < 0)
			return r;
		names->is_stored &= faccessat(dir->fd, SOURCE_LIST_FILE, F_OK, 0) == 0;
	}
	return 0;
}

void source_names_warn(const struct source_names *names)
{
	source_list_warn(&names->list);
}

void source_names_deinit(struct source_names *names)
{
	source_list_deinit(&names->list);
}

int source_names_add_module(struct source_names *names, struct module *module, struct error *error)
{
	int r = source_list_add_module(&names->list, module, error);

	source_list_settle(&names->list);
	return r;
}

static bool exists(const char *path)
{
	return path && access(path, F_OK) == 0;
}

/*
 * The user may have written a --path-map for either name of a source: the path at which the run
 * found it, or the name that the compiler recorded. The first wins, unless only the second leads to
 * a file. Each argument is NULL when no map applies to that name.
 */
static const char *choose_mapped(const char *mapped_found, const char *mapped_recorded)
{
	if (!mapped_found || (!exists(mapped_found) && exists(mapped_recorded)))
		return mapped_recorded;
	return mapped_found;
}

int source_names_get(struct source_names *names, const struct module *module,
		     const struct source_name *name, struct source_display *out)
{
	return source_names_look_up(names, module->path, name, out);
}

int source_names_look_up(struct source_names *names, const char *binary,
			 const struct source_name *name, struct source_display *out)
{
	_cleanup_free_ char *recorded = path_join(name->directory, name->path);
	_cleanup_free_ char *mapped_recorded = NULL, *mapped_found = NULL;
	const char *found;

	*out = (struct source_display){0};
	if (!recorded || source_list_find(&names->list, name, binary, &found) < 0 ||
	    path_rules_map(names->rules, recorded, &mapped_recorded) < 0 ||
	    (found && path_rules_map(names->rules, found, &mapped_found) < 0))
		return -ENOMEM;

	const char *mapped = choose_mapped(mapped_found, mapped_recorded);

	if (mapped)
		out->path = source_path_canonical(mapped);
	else if (found)
		out->path = path_join(NULL, found);
	else if (*recorded != '/' && exists(recorded))
		out->path = source_path_canonical(recorded);
	else
		out->path = strdup(recorded);
	out->found = found;
	out->recorded = mapped_recorded ? TAKE_PTR(mapped_recorded) : TAKE_PTR(recorded);
	return out->path ? 0 : -ENOMEM;
}

void source_display_deinit(struct source_display *display)
{
	free(display->path);
	free(display->recorded);
}
