#include "toolchain/llvm/definitions.h"

#include <errno.h>

#include "toolchain/llvm/namesakes.h"
#include "toolchain/llvm/sources.h"

DEFINE_CLEANUP(struct llvm_definitions *, llvm_definitions_destroy)

void llvm_definitions_destroy(struct llvm_definitions *definitions)
{
	if (!definitions)
		return;
	free(definitions->items);
	free(definitions->memberships);
	free(definitions);
}

/*
 * Reads the next entry of __llvm_covfun and adds a definition for it, unless its name has a
 * definition already. As in llvm-cov, the first entry of a name is kept, except that a real mapping
 * replaces a placeholder. 0, -EBADMSG or -ENOMEM.
 */
static int add_entry(struct llvm_module *module, struct llvm_definitions *definitions,
		     struct llvm_lookup *by_name, struct cursor *covfun)
{
	struct llvm_definition added = {.offset = covfun->offset, .first_function = LLVM_NONE};
	struct llvm_covfun_entry entry = llvm_covfun_next(covfun);
	struct llvm_search unit = {.key = entry.unit_hash}, earlier = {.key = entry.name_hash};

	if (covfun->failed || !llvm_lookup_next(&module->sources->unit_by_hash, &unit))
		return -EBADMSG;
	added.unit = unit.item;
	added.is_placeholder = llvm_covfun_is_placeholder(&entry);
	if (llvm_lookup_next(by_name, &earlier)) {
		struct llvm_definition *known = &definitions->items[earlier.item];

		if (known->is_placeholder == added.is_placeholder)
			return 0;

		struct llvm_definition real = added.is_placeholder ? *known : added;
		struct llvm_definition placeholder = added.is_placeholder ? added : *known;
		int r = llvm_namesakes_are_two_statics(module, &real, &placeholder);

		real.object_count = 1;
		*known = real;
		if (r <= 0)
			return r;
		/*
		 * They are two different static functions, so both stay. The real mapping goes
		 * last, because a search by name finds the newest item first.
		 */
		*known = placeholder;
		added = real;
	}
	definitions->items[definitions->count++] = added;
	llvm_lookup_add(by_name, entry.name_hash);
	return 0;
}

/*
 * Lists the definitions, and gives each function the definition of the same name. namesakes.c then
 * removes the false matches. 0, -EBADMSG or -ENOMEM.
 */
static int match_names(struct llvm_module *module, struct llvm_definitions *definitions)
{
	_cleanup_(llvm_lookup_deinit) struct llvm_lookup by_name = {0};
	struct cursor covfun = llvm_covfun_cursor(module);
	size_t count = 0;

	for (struct cursor ahead = covfun; cursor_left(&ahead); count++)
		llvm_covfun_next(&ahead);
	definitions->items = calloc(count + 1, sizeof(*definitions->items));
	definitions->memberships =
		calloc(module->function_count, sizeof(*definitions->memberships));
	if (!definitions->items || !definitions->memberships ||
	    llvm_lookup_init(&by_name, count) < 0)
		return -ENOMEM;
	while (cursor_left(&covfun)) {
		int r = add_entry(module, definitions, &by_name, &covfun);

		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < module->function_count; i++) {
		struct llvm_search search = {.key = llvm_module_name_hash(module, i)};

		definitions->memberships[i] = (struct llvm_membership){
			.definition = llvm_lookup_next(&by_name, &search) ? search.item : LLVM_NONE,
			.next_function = LLVM_NONE,
		};
		if (search.has_begun)
			definitions->items[search.item].object_count++;
	}
	return 0;
}

int llvm_definitions_load(struct llvm_module *module, struct error *error)
{
	if (module->definitions)
		return 0;

	int r = llvm_sources_load(module, error);

	if (r < 0)
		return r;

	_cleanup_(llvm_definitions_destroy_p) struct llvm_definitions *definitions =
		calloc(1, sizeof(*definitions));

	r = definitions ? match_names(module, definitions) : -ENOMEM;
	if (r == 0)
		r = llvm_namesakes_sort_out(module, definitions);
	if (r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0)
		return error_set(error, r, "the coverage mappings of %s are damaged",
				 module->base.path);
	module->definitions = TAKE_PTR(definitions);
	return 0;
}
