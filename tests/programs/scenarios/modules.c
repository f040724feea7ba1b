/* The steps that concern one module: counting, loading, and the stock runtime's own functions. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "interpreter.h"

extern const struct part part_main;
/* A static program has no library. */
extern const struct part part_library __attribute__((weak));

static const char *const module_names[] = {"main", "library", "one", "two", NULL};
static const char *const leaf_names[] = {"a", "b", "spin", "common", NULL};

static const struct part *parts[MODULE_COUNT];
static void *handles[MODULE_COUNT];
static long slot;

static int index_of(const char *name, const char *const *names)
{
	int index = 0;

	while (names[index] && !is(names[index], name))
		index++;
	require(names[index], name);
	return index;
}

void modules_start(void)
{
	parts[0] = &part_main;
	parts[1] = &part_library;
	slot = strtol(header_words[2], NULL, 10);
}

const struct calls *module_calls(const char *module)
{
	return parts[index_of(module, module_names)]->calls;
}

void module_count(const char *module, const char *leaf, long times)
{
	int module_index = index_of(module, module_names);
	int leaf_index = index_of(leaf, leaf_names);

	for (long i = 0; i < times; i++) {
		parts[module_index]->leaves[slot][leaf_index]();
		__atomic_add_fetch(&ledger->calls[module_index][leaf_index], 1, __ATOMIC_RELAXED);
	}
}

static void open_plugin(const char *module)
{
	int index = index_of(module, module_names);
	char name[80];

	snprintf(name, sizeof(name), "lib%s.so", module);
	handles[index] = dlopen(path_of("tree", name), RTLD_NOW);
	require(handles[index], name);
	snprintf(name, sizeof(name), "part_%s", module);
	parts[index] = dlsym(handles[index], name);
	require(parts[index], name);
}

bool module_step(const struct step *step)
{
	const char *module = step->operands[0];

	if (is(step->name, "count"))
		module_count(module, step->operands[1], strtol(step->operands[2], NULL, 10));
	else if (is(step->name, "open"))
		open_plugin(module);
	else if (is(step->name, "close"))
		require(dlclose(handles[index_of(module, module_names)]) == 0, "dlclose");
	else if (is(step->name, "dump"))
		module_calls(module)->dump();
	else if (is(step->name, "write"))
		module_calls(module)->write();
	else if (is(step->name, "reset"))
		module_calls(module)->reset();
	else
		return false;
	return true;
}
