#include "objects/built_object.h"

#include <errno.h>

#include "base/build_check.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "toolchain/source_path.h"

/* As never-run.json has them. */
static const char *const STATE_WORDS[SOURCE_STATES] = {
	[SOURCE_CURRENT] = "current", [SOURCE_NEWER] = "newer", [SOURCE_DELETED] = "deleted"};

/* A sink that wants no file, and only judges each one that it is offered. */
struct judge {
	struct coverage_sink sink;
	struct built_object *object;
	struct source_locator *locator;
	struct build_check_sources sources;
};

void built_object_deinit(struct built_object *object)
{
	object_tables_deinit(&object->tables);
	json_object_put(TAKE_PTR(object->stale));
}

static char *key_of(const struct source_name *name)
{
	_cleanup_free_ char *recorded = source_path_recorded(name);

	return recorded ? text_percent_encode(recorded) : NULL;
}

/* Cuts `path` short if there is no such file. */
static enum source_state state_of(char *path, const char *object)
{
	char *slash = strrchr(path, '/');

	if (access(path, F_OK) == 0)
		return file_is_newer(path, object) ? SOURCE_NEWER : SOURCE_CURRENT;
	if (slash)
		*slash = '\0';
	return !slash || access(path, F_OK) == 0 ? SOURCE_DELETED : SOURCE_NEWER;
}

static int judge_source(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	struct judge *judge = CONTAINER_OF(sink, struct judge, sink);
	struct built_object *object = judge->object;
	_cleanup_free_ char *path = NULL;

	*file = NULL;
	if (judge->locator->locate(judge->locator, name, object->tables.path, &path) < 0)
		return -ENOMEM;
	if (source_path_is_foreign(path))
		return 0;
	build_check_add_source(&judge->sources, path, access(path, F_OK) == 0);

	enum source_state state = state_of(path, object->tables.path);

	if (state == SOURCE_CURRENT)
		return 0;

	_cleanup_free_ char *key = key_of(name);

	if (!object->stale)
		object->stale = json_object_new_object();
	return key && json_set_text(object->stale, key, STATE_WORDS[state]) ? 0 : -ENOMEM;
}

int built_object_init(struct built_object *object, struct object_tables *tables,
		      struct key_set *known, struct source_locator *locator, struct error *error)
{
	const struct toolchain_objects *objects = tables->toolchain->reporting->objects;
	struct judge judge = {.sink.open_file = judge_source, .object = object, .locator = locator};

	*object = (struct built_object){.tables = TAKE(*tables, (struct object_tables){0})};

	int r = objects->trim(&object->tables, known, false, error);

	if (r < 0 || !object->tables.bytes.size)
		return r;
	r = objects->evaluate(&object->tables, &judge.sink, error);

	/* With a suffix, the name is that of the file that was compiled. A program's is any name.
	 */
	const char *path = object->tables.path;
	bool seems_check = build_check_has_name(path) && strchr(path_base_name(path), '.');

	if (r < 0 || build_check_is_autoconfs(&judge.sources, seems_check))
		return r;
	if (!object->stale)
		r = objects->trim(&object->tables, known, true, error);
	return r < 0 ? r : object->tables.bytes.size != 0;
}

int built_object_source_state(const struct built_object *object, const struct source_name *name)
{
	if (!object->stale)
		return SOURCE_CURRENT;

	_cleanup_free_ char *key = key_of(name);
	const char *word = key ? json_get_text(object->stale, key) : NULL;

	if (!word)
		return key ? SOURCE_CURRENT : -ENOMEM;
	return !strcmp(word, STATE_WORDS[SOURCE_DELETED]) ? SOURCE_DELETED : SOURCE_NEWER;
}
