#include "jit/naming/functions.h"

#include <errno.h>

#include "base/array.h"
#include "base/log.h"

/* Reading one page of a file maps some of its neighbours too. */
#define BYTES_MAPPED_FOR_A_FUNCTION (128 << 10)

void functions_deinit(struct functions *functions)
{
	for (size_t i = 0; i < functions->count; i++)
		free(functions->items[i].line_edges);
	free(functions->items);
	for (size_t i = 0; i < functions->source_count; i++)
		mapped_file_deinit(&functions->sources[i].file);
	free(functions->sources);
}

bool function_is_wanted(const struct overview *overview, uint64_t address, uint64_t size)
{
	return address >= FUNCTION_LOWEST_ADDRESS && size <= PROFKEEP_JIT_MAX_CODE_BYTES &&
	       overview_address_in(overview, address, address + size);
}

int functions_add(struct functions *functions, const struct code_function *function)
{
	if (ARRAY_RESERVE(functions->items, functions->capacity, functions->count + 1) < 0)
		return -ENOMEM;
	functions->items[functions->count++] = *function;
	return 0;
}

static int read_source(struct functions *functions, struct open_source *source,
		       const struct overview *overview, struct error *error)
{
	size_t count = functions->count;
	int r = mapped_file_init(&source->file, source->source->path, error);

	if (r < 0)
		return r;
	if (source->source->kind == SOURCE_MAP)
		r = functions_read_map(functions, source, overview);
	else
		r = functions_read_dump(functions, source, overview, error);
	if (functions->count == count)
		mapped_file_deinit(&source->file);
	else
		mapped_file_release(&source->file);
	return r;
}

static int compare_times(const void *left, const void *right)
{
	const struct code_function *a = left, *b = right;

	if (function_kind(a) != function_kind(b))
		return COMPARE(function_kind(a), function_kind(b));
	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->time_ns, b->time_ns);
}

static int compare_functions(const void *left, const void *right)
{
	const struct code_function *a = left, *b = right;
	int order = compare_times(a, b);

	if (order)
		return order;
	/* What a process inherited comes first, oldest first. Its own sources have a fork_ns of 0.
	 */
	order = COMPARE(a->origin->source->fork_ns - 1, b->origin->source->fork_ns - 1);
	if (order)
		return order;
	if (a->origin != b->origin)
		return COMPARE(a->origin, b->origin);
	return COMPARE(a->offset, b->offset);
}

int functions_read(struct functions *functions, const struct store *store,
		   const struct overview *overview, struct error *error)
{
	functions->sources = calloc(HASH_COUNT(store->sources) + 1, sizeof(*functions->sources));
	if (!functions->sources)
		return error_no_memory(error);
	for (struct code_source *source = store->sources; source; source = source->hh.next) {
		if (!source->path)
			continue;

		struct open_source *opened = &functions->sources[functions->source_count++];

		opened->source = source;

		int r = read_source(functions, opened, overview, error);

		if (r == -ENOMEM)
			return error_no_memory(error);
		if (r < 0) {
			log_message("leaving out %s, which is now %s: %s", source->origin,
				    source->path, error->text);
			source->is_used = true; /* so that it stays, for `profkeep jit check` */
		}
	}
	array_sort_unless_sorted(functions->items, functions->count, sizeof(*functions->items),
				 compare_functions);
	return 0;
}

/* Takes a function with the key's time for a later one. */
static int compare_to_find_first(const void *key, const void *item)
{
	return compare_times(key, item) > 0 ? 1 : -1;
}

size_t functions_first(const struct functions *functions, enum source_kind kind, uint32_t pid,
		       uint64_t time_ns)
{
	struct code_source source = {.kind = kind};
	struct open_source origin = {.source = &source};
	struct code_function key = {.origin = &origin, .pid = pid, .time_ns = time_ns};

	return array_count_up_to(&key, functions->items, functions->count, sizeof(key),
				 compare_to_find_first);
}

void function_spend(const struct code_function *function)
{
	mapped_file_spend(&function->origin->file, BYTES_MAPPED_FOR_A_FUNCTION);
}

int function_describe(const struct code_function *function, struct description *description)
{
	struct open_source *origin = function->origin;
	struct cursor file = mapped_file_cursor(&origin->file);

	function_spend(function);
	if (function_kind(function) == SOURCE_MAP)
		return description_read_map(description, file, function->offset);
	return description_read_dump(description, file, &function->places, origin->line_shift);
}
