#include "toolchain/gcov/stock.h"

#include "toolchain/code/fork_handlers.h"
#include "toolchain/code/links.h"
#include "toolchain/code/references.h"
#include "toolchain/gcov/libgcov.h"

/* Whether anything refers to `target` but libgcov's wrappers and profkeep's. */
static bool program_refers_to(struct code *code, const struct gcov_module *module,
			      const struct libgcov *libgcov, uint64_t target)
{
	struct references users;

	if (!target)
		return false;
	references_to(code, target, &users);
	FOR_EACH_REFERENCE(user, &users) {
		struct function function = code_function_at(code, user->from);

		if (!function.start)
			return true;
		if (function.start != libgcov->fork && function.start != libgcov->reset &&
		    function.start != libgcov->reset_wrapper &&
		    !libgcov_is_exec_wrapper(code, module, libgcov, function))
			return true;
	}
	return false;
}

/* profkeep's wrapper refers to the function weakly, which makes an import where nothing else does.
 */
static bool program_imports_reset(struct code *code, const struct libgcov *libgcov)
{
	struct references users;

	if (!links_imports(code, "__gcov_reset"))
		return false;
	references_to_import(code, "__gcov_reset", &users);
	return !libgcov->reset_wrapper ||
	       references_sole_source(code, &users).start != libgcov->reset_wrapper;
}

static bool can_reset(struct code *code, const struct gcov_module *module,
		      const struct libgcov *libgcov)
{
	return references_has_string(code, "__gcov_reset") ||
	       program_imports_reset(code, libgcov) ||
	       program_refers_to(code, module, libgcov, libgcov->reset_all) ||
	       program_refers_to(code, module, libgcov, libgcov->reset) ||
	       program_refers_to(code, module, libgcov, libgcov->reset_wrapper);
}

/* The slot that the dynamic linker fills with the first __gcov_master that it finds, or 0. */
static uint64_t find_list_slot(const struct code *code, uint64_t master)
{
	for (size_t i = 0; i < code->relocation_count; i++)
		if (code->relocations[i].kind == RELOCATION_SLOT &&
		    code->relocations[i].value == master)
			return code->relocations[i].place;
	return 0;
}

static bool is_snapshot_word(const struct code *code, uint64_t address)
{
	return code_is_writable(code, address) && address < INT64_MAX;
}

static bool read_facts(struct code *code, const struct gcov_module *module,
		       struct stock_facts *facts)
{
	struct reference fork_call = {0};
	struct libgcov libgcov;

	if (!libgcov_find(code, module, &libgcov))
		return false;
	if (libgcov.fork) {
		struct function wrapper = code_function_at(code, libgcov.fork);
		struct references calls = {0};

		if (wrapper.start)
			references_calls(code, wrapper, &calls);
		/* The first call is that of fork(), and a later one resets. */
		if (calls.count < 2 || calls.items[0].kind != REFERENCE_CALL ||
		    calls.items[0].to == libgcov.reset_all)
			return false;
		fork_call = calls.items[0];
		facts->fork_return = fork_call.from + 4;
		facts->fork_end = wrapper.end;
	}
	facts->can_reset = can_reset(code, module, &libgcov);
	facts->has_fork_handlers = fork_handlers_exist(code, fork_call.to);
	/* The flags follow the root's first field, a pointer. */
	facts->dump_flags = libgcov.root + code->file->pointer_size;
	facts->list_head = libgcov.master;
	facts->list_slot = find_list_slot(code, libgcov.master);
	return is_snapshot_word(code, facts->dump_flags) &&
	       (!facts->list_slot || is_snapshot_word(code, facts->list_slot));
}

void gcov_stock_read(struct gcov_module *module, const struct elf_file *file)
{
	struct stock_facts facts = {0};
	struct code code;

	code_init(&code, file);
	if (!read_facts(&code, module, &facts) || code.failed)
		facts = (struct stock_facts){
			.can_reset = true, .hides_wrappers = true, .has_fork_handlers = true};
	facts.pointer_size = file->pointer_size;
	facts.release = module->format.version;
	module->base.stock = facts;
	code_deinit(&code);
}
