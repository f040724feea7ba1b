#include "toolchain/llvm/namesakes.h"

#include <errno.h>

#include "base/text.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/sources.h"

/*
 * How many sources and names may be examined in all. After that, a doubtful function is left out.
 */
#define MAX_WORK (1ULL << 29)
#define MAX_NAME_BYTES 65536 /* a longer name is not searched for a file */

/* The state of llvm_namesakes_sort_out(), which goes through the functions in order. */
struct sorting {
	struct llvm_module *module;
	struct llvm_definitions *definitions;
	/*
	 * The earliest unit that the current function can come from. The linker keeps the first
	 * mapping of a name, so no function comes from a unit before that of its definition. This
	 * is the latest unit among the definitions that have been given a function so far.
	 */
	uint32_t unit_so_far;
	size_t next_global;		 /* where the search in latest_unit() resumes */
	size_t next_unique;		 /* where the search in next_unique_name() resumes */
	const struct llvm_lookup *names; /* see llvm_names_by_hash() */
	uint64_t work;
};

/* What is known of a definition whose name may belong to several functions. */
struct suspect {
	const char *name;
	size_t prefix_length; /* of the file at the start of a static function's name; or 0 */
	uint64_t file;	      /* the identity of the file that defines it */
	bool is_rust;
};

/* Fills in `suspect` from a definition's name and first file. 0 or -ENOMEM. */
static int examine(struct llvm_module *module, const struct llvm_definition *definition,
		   struct suspect *suspect)
{
	struct llvm_covfun_entry entry = llvm_covfun_entry_at(module, definition->offset);
	const struct llvm_unit *unit = &module->sources->units[definition->unit];
	const char *name;

	if (llvm_names_find(module, entry.name_hash, &name) < 0)
		return -ENOMEM;
	if (!name || strnlen(name, MAX_NAME_BYTES) == MAX_NAME_BYTES)
		name = "";
	*suspect = (struct suspect){.name = name};

	const char *bare = llvm_names_without_file(suspect->name);

	if (bare != suspect->name)
		suspect->prefix_length = bare - 1 - suspect->name;
	cursor_uleb(&entry.encoded); /* the number of files */

	uint64_t file = cursor_uleb(&entry.encoded);

	if (file >= unit->source_count)
		return 0;
	file += unit->first_source;
	suspect->is_rust = text_starts_with(bare, "_R") ||
			   text_ends_with(llvm_sources_name(module->sources, file).path, ".rs");
	return llvm_sources_identity(module->sources, file, &suspect->file);
}

int llvm_namesakes_are_two_statics(struct llvm_module *module, const struct llvm_definition *a,
				   const struct llvm_definition *b)
{
	struct suspect first, second;

	if (examine(module, a, &first) < 0 || examine(module, b, &second) < 0)
		return -ENOMEM;
	return first.prefix_length && first.file != second.file;
}

/* Whether `path` ends with the file name that a static function's name begins with. */
static bool gives_prefix(const char *path, const struct suspect *suspect)
{
	size_t length = strlen(path), tail = suspect->prefix_length;

	return tail <= length && !memcmp(path + length - tail, suspect->name, tail) &&
	       (tail == length || path[length - tail - 1] == '/');
}

/* What a function of the suspect's name would be, if it came from a given translation unit. */
enum unit_verdict {
	UNIT_UNRELATED, /* the unit cannot have a function of that name */
	UNIT_HAS_COPY,	/* a copy: the unit has the suspect's file among its sources */
	UNIT_IS_RIVAL,	/* a different function */
};

/* Returns an enum unit_verdict, or -ENOMEM. */
static int judge_unit(struct sorting *sorting, size_t index, const struct suspect *suspect)
{
	struct llvm_sources *sources = sorting->module->sources;
	const struct llvm_unit *unit = &sources->units[index];
	bool can_have_name = !suspect->prefix_length;

	sorting->work += unit->source_count + 1;
	if (sorting->work > MAX_WORK)
		return UNIT_IS_RIVAL;
	for (size_t i = 0; i < unit->source_count && !can_have_name; i++)
		can_have_name = gives_prefix(
			llvm_sources_name(sources, unit->first_source + i).path, suspect);
	if (!can_have_name)
		return UNIT_UNRELATED;
	for (size_t i = 0; i < unit->source_count; i++) {
		uint64_t identity;

		if (llvm_sources_identity(sources, unit->first_source + i, &identity) < 0)
			return -ENOMEM;
		if (identity == suspect->file)
			return UNIT_HAS_COPY;
	}
	return UNIT_IS_RIVAL;
}

/*
 * The latest unit that `function` can come from. That is the unit of the next function that is not
 * static, and whose mapping is not left over from an earlier unit. With no such function, it is the
 * module's last unit.
 */
static uint32_t latest_unit(struct sorting *sorting, size_t function)
{
	struct llvm_module *module = sorting->module;
	const struct llvm_definitions *definitions = sorting->definitions;
	size_t *next = &sorting->next_global;

	for (*next = MAX(*next, function + 1); *next < module->function_count; ++*next) {
		uint32_t index = definitions->memberships[*next].definition;

		if (index == LLVM_NONE || definitions->items[index].first_function != LLVM_NONE ||
		    definitions->items[index].unit < sorting->unit_so_far)
			continue;

		struct suspect candidate;

		if (examine(module, &definitions->items[index], &candidate) < 0)
			break;
		if (!candidate.prefix_length)
			return definitions->items[index].unit;
	}
	return module->sources->unit_count - 1;
}

/*
 * Checks the units from `earliest` to `latest`. Returns 1 when none of them is a rival, 0 when some
 * unit is, or -ENOMEM.
 */
static int lacks_rival(struct sorting *sorting, size_t earliest, size_t latest,
		       const struct suspect *suspect)
{
	for (size_t unit = earliest; unit <= latest; unit++) {
		int verdict = judge_unit(sorting, unit, suspect);

		if (verdict < 0)
			return verdict;
		if (verdict == UNIT_IS_RIVAL)
			return 0;
	}
	return 1;
}

/* How often a function's name appears in __llvm_prf_names, and its first two positions there. */
struct mentions {
	size_t count;
	size_t first;
	size_t second;
};

static struct mentions find_mentions(struct sorting *sorting, size_t function)
{
	struct llvm_search search = {.key = llvm_module_name_hash(sorting->module, function)};
	struct mentions found = {0};

	/* The search goes from the last to the first. */
	while (llvm_lookup_next(sorting->names, &search)) {
		found = (struct mentions){found.count + 1, search.item, found.first};
		if (++sorting->work > MAX_WORK && found.count > 1)
			break;
	}
	return found;
}

/*
 * A unit that includes a header has the names of the header's functions, used or not. So when a
 * name appears just as often as there are such units, no other unit has a function of that name.
 * Returns 1 if that is so, 0, or -ENOMEM.
 */
static int is_only_in_copies(struct sorting *sorting, size_t function,
			     const struct suspect *suspect)
{
	size_t copies = 0;

	for (size_t unit = 0; unit < sorting->module->sources->unit_count; unit++) {
		int verdict = judge_unit(sorting, unit, suspect);

		if (verdict < 0)
			return verdict;
		if (sorting->work > MAX_WORK)
			return 0;
		copies += verdict == UNIT_HAS_COPY;
	}
	return copies == find_mentions(sorting, function).count;
}

/*
 * For a function whose definition has a function already. Returns 1 when it is another copy, 0 when
 * it may be a namesake, or -ENOMEM.
 */
static int is_later_copy(struct sorting *sorting, size_t function,
			 const struct llvm_definition *definition)
{
	struct suspect suspect;

	if (examine(sorting->module, definition, &suspect) < 0)
		return -ENOMEM;
	/* Rust's names are unique over all crates. */
	if (suspect.is_rust)
		return 1;
	/* With LTO, the record of a weak function's replacement does not lie in its unit's place.
	 */
	if (!suspect.prefix_length)
		return lacks_rival(sorting, 0, sorting->module->sources->unit_count - 1, &suspect);

	int r = lacks_rival(sorting, sorting->unit_so_far, latest_unit(sorting, function),
			    &suspect);

	return r == 0 ? is_only_in_copies(sorting, function, &suspect) : r;
}

/*
 * Finds the next function whose name appears only once, and returns the position of that name among
 * the names. SIZE_MAX when there is no such function.
 */
static size_t next_unique_name(struct sorting *sorting, size_t function)
{
	size_t *next = &sorting->next_unique;

	for (*next = MAX(*next, function + 1); *next < sorting->module->function_count; ++*next) {
		struct mentions mentions = find_mentions(sorting, *next);

		if (mentions.count == 1)
			return mentions.first;
	}
	return SIZE_MAX;
}

/*
 * For a function whose definition has no function yet. Returns 1 when the function is the
 * definition's own. Returns 0 when it may be a namesake from a later unit, because the linker may
 * have discarded the definition's own function. Fails with -ENOMEM.
 */
static int is_first_copy(struct sorting *sorting, size_t function,
			 const struct llvm_definition *definition)
{
	struct mentions mentions = find_mentions(sorting, function);
	struct suspect suspect;

	/* Nothing of this name was discarded. */
	if (mentions.count <= definition->object_count)
		return 1;
	/*
	 * Names lie in the order of the records. If the second mention comes after the name of a
	 * later function, then this function can only belong to the first mention.
	 */
	if (mentions.second > next_unique_name(sorting, function))
		return 1;
	if (examine(sorting->module, definition, &suspect) < 0)
		return -ENOMEM;
	if (suspect.is_rust)
		return 1;

	int r = lacks_rival(sorting, MAX(definition->unit, sorting->unit_so_far),
			    latest_unit(sorting, function), &suspect);

	if (r == 0 && suspect.prefix_length)
		return is_only_in_copies(sorting, function, &suspect);
	return r;
}

/* 1 when a function is a copy of the definition of its name, 0, or -ENOMEM. */
static int is_copy(struct sorting *sorting, size_t function,
		   const struct llvm_definition *definition)
{
	const struct llvm_module *module = sorting->module;

	if (definition->is_placeholder ||
	    llvm_module_body_hash(module, function) !=
		    llvm_covfun_entry_at(module, definition->offset).body_hash)
		return 0;
	if (definition->first_function == LLVM_NONE)
		return is_first_copy(sorting, function, definition);
	if (module->functions[function].counter_count !=
	    module->functions[definition->first_function].counter_count)
		return 0;
	return is_later_copy(sorting, function, definition);
}

static int sort_out_function(struct sorting *sorting, size_t function)
{
	const struct llvm_function *functions = sorting->module->functions;
	struct llvm_membership *membership = &sorting->definitions->memberships[function];

	if (membership->definition == LLVM_NONE)
		return 0;

	struct llvm_definition *definition = &sorting->definitions->items[membership->definition];

	/* The records of weak functions can share one set of counters, which must count once. */
	if (definition->first_function != LLVM_NONE &&
	    functions[definition->first_function].first_counter ==
		    functions[function].first_counter)
		return 0;

	int r = is_copy(sorting, function, definition);

	if (r < 0)
		return r;
	if (r == 0) {
		definition->has_namesake = true;
		membership->definition = LLVM_NONE;
		return 0;
	}
	membership->next_function = definition->first_function;
	definition->first_function = function;
	sorting->unit_so_far = MAX(sorting->unit_so_far, definition->unit);
	return 0;
}

int llvm_namesakes_sort_out(struct llvm_module *module, struct llvm_definitions *definitions)
{
	struct sorting sorting = {
		.module = module, .definitions = definitions, .names = llvm_names_by_hash(module)};

	if (!sorting.names)
		return -ENOMEM;
	for (size_t function = 0; function < module->function_count; function++)
		if (sort_out_function(&sorting, function) < 0)
			return -ENOMEM;
	/*
	 * A definition whose only counters were rejected cannot be shown as never run: the rejected
	 * function may be this very function, compiled another way.
	 */
	for (size_t i = 0; i < definitions->count; i++) {
		struct llvm_definition *definition = &definitions->items[i];

		definition->is_left_out =
			definition->has_namesake && definition->first_function == LLVM_NONE;
	}
	return 0;
}
