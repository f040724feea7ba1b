#include "report/target.h"

#include <ctype.h>
#include <errno.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"
#include "report/demangle.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/llvm/line.h"

/* Neighbouring counters of one function. */
struct range {
	uint64_t first;
	uint64_t end;
	const char *name;
};

struct target {
	struct range *ranges; /* rising */
	size_t range_count;
	size_t range_capacity;
	struct llvm_line *llvm_line;
	struct gcov_line *gcov_line;
};

DEFINE_CLEANUP(struct target *, target_destroy)

int place_init(struct place *place, const char *text, struct error *error)
{
	const char *colon = strrchr(text, ':');
	uint64_t line;

	*place = (struct place){.function = text};
	if (!colon || colon == text || !isdigit((unsigned char)colon[1]))
		return 0;
	if (text_to_u64(colon + 1, UINT32_MAX, &line) < 0 || !line)
		return error_set(error, -EINVAL, "'%s' is not the number of a line", colon + 1);

	_cleanup_free_ char *file = strndup(text, colon - text);

	place->line = line;
	place->file = file ? path_join(NULL, file) : NULL;
	return place->file ? 0 : error_no_memory(error);
}

void place_deinit(struct place *place)
{
	free(place->file);
}

/* The last identifier of a name, which its mangled forms hold too; or "". To free(). */
static char *telltale_of(const char *wanted)
{
	const char *end = wanted + strcspn(wanted, "(<"), *start = end;

	while (start > wanted && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
		start--;
	return strndup(start, strstr(wanted, "operator") ? 0 : end - start);
}

/* Lists the functions whose names could match, so that only those are demangled. */
static int list_candidates(struct module *module, const char *wanted, struct target *target)
{
	const struct toolchain *toolchain = module->toolchain;
	_cleanup_free_ char *telltale = telltale_of(wanted);

	if (!telltale)
		return -ENOMEM;
	for (uint64_t first = 0, end; first < module->counter_count; first = end) {
		size_t function = toolchain->function_of(module, first);
		const char *name = toolchain->function_name(module, function);

		for (end = first + 1; end < module->counter_count &&
				      toolchain->function_of(module, end) == function;)
			end++;
		if (!name || !strstr(name, telltale))
			continue;
		if (ARRAY_RESERVE(target->ranges, target->range_capacity, target->range_count + 1) <
		    0)
			return -ENOMEM;
		target->ranges[target->range_count++] = (struct range){first, end, name};
	}
	return 0;
}

/* Whether `wanted` is the name of a static function with its file, or with a tail of that. */
static bool matches_with_file(const char *name, const char *wanted)
{
	const char *bare = demangle_strip_file(name), *wanted_bare = demangle_strip_file(wanted);
	size_t file = bare - name, tail = wanted_bare - wanted;

	return tail > 1 && tail <= file && !strcmp(bare, wanted_bare) &&
	       !memcmp(bare - tail, wanted, tail - 1) && (tail == file || bare[-tail - 1] == '/');
}

static int find_functions(struct module *module, const char *wanted, struct target *target,
			  struct error *error)
{
	_cleanup_(demangler_deinit) struct demangler demangler = {0};
	int r = list_candidates(module, wanted, target);
	size_t kept = 0;

	for (size_t i = 0; r == 0 && i < target->range_count; i++)
		r = demangler_add(&demangler, target->ranges[i].name);
	r = r < 0 ? error_no_memory(error) : demangler_run(&demangler, error);
	for (size_t i = 0; r == 0 && i < target->range_count; i++) {
		const char *name = target->ranges[i].name;

		if (!strcmp(demangle_strip_file(name), wanted) || matches_with_file(name, wanted) ||
		    demangle_matches(demangler_get(&demangler, name), wanted))
			target->ranges[kept++] = target->ranges[i];
	}
	target->range_count = kept;
	return r;
}

int target_create(struct module *module, const struct place *place, struct target **out,
		  struct error *error)
{
	_cleanup_(target_destroy_p) struct target *target = calloc(1, sizeof(*target));
	int r = 0;

	if (!target)
		return error_no_memory(error);
	if (module && !place->line)
		r = find_functions(module, place->function, target, error);
	else if (module && module->toolchain == &toolchain_gcov)
		r = gcov_line_create(module, place->file, place->line, &target->gcov_line, error);
	else if (module)
		r = llvm_line_create(module, place->file, place->line, &target->llvm_line, error);
	if (r == 0)
		*out = TAKE_PTR(target);
	return r;
}

void target_destroy(struct target *target)
{
	if (target->llvm_line)
		llvm_line_destroy(target->llvm_line);
	gcov_line_destroy_p(&target->gcov_line);
	free(target->ranges);
	free(target);
}

bool target_exists(const struct target *target)
{
	return target->range_count || target->llvm_line || target->gcov_line;
}

int target_ran(struct target *target, const struct counts *counts, struct error *error)
{
	if (target->llvm_line)
		return llvm_line_ran(target->llvm_line, counts);
	if (target->gcov_line)
		return gcov_line_ran(target->gcov_line, counts, error);
	for (size_t i = 0, range = 0; i < counts->count && range < target->range_count;) {
		if (counts->items[i].index < target->ranges[range].first)
			i++;
		else if (counts->items[i].index >= target->ranges[range].end)
			range++;
		else
			return 1;
	}
	return 0;
}
