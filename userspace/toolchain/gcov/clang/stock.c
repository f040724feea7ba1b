/*
 * clang's runtime keeps a list of the objects' writeout functions, and a list of their reset
 * functions. The modules of a process may share the lists, so each entry is marked with an address
 * in its module, the id. A stripped file has no names, so the runtime's functions are told apart by
 * what they use:
 *
 *   function               list      id   calls
 *   llvm_gcov_init         both      yes  malloc(), and atexit() with the deleter
 *   the deleter            reset     yes  free()
 *   __gcov_fork            reset     yes  getpid(), fork(), getpid()
 *   llvm_reset_counters    reset     yes  none; instrumented code calls it when an exec has failed
 *   __gcov_reset           reset     no   none
 *   llvm_writeout_files    writeout  yes  none; instrumented code calls it before an exec
 *   __gcov_dump            writeout  no   none
 */
#include "toolchain/gcov/clang/stock.h"

#include <string.h>

#include "toolchain/code/links.h"
#include "toolchain/code/references.h"
#include "toolchain/gcov/stock.h"

#define FORK_WRAPPER_CALLS 3

/* The functions that run through one list and call its entries. The linker may have dropped any. */
struct list_users {
	struct function of_module; /* only the entries with this module's id */
	struct function of_process;
};

struct clang_runtime {
	uint64_t id, reset_list, writeout_list;
	struct list_users resets, writeouts;
	struct function fork_wrapper;
	struct reference fork_call;
};

static bool is_variable(const struct code *code, const struct reference *reference)
{
	const Elf64_Phdr *segment = elf_file_segment(code->file, reference->to, 8);

	return reference->kind == REFERENCE_OPERAND && segment && segment->p_flags & PF_W &&
	       reference->to - segment->p_vaddr >= segment->p_filesz;
}

static bool names(const struct references *list, uint64_t address)
{
	FOR_EACH_REFERENCE(reference, list)
		if (reference->to == address)
			return true;
	return false;
}

/* llvm_gcov_init() first adds to the writeout list, so the reset list comes after the other two. */
static bool find_variables_with(struct code *code, const struct references *of_init,
				struct function deleter, struct clang_runtime *runtime)
{
	struct references of_deleter;

	*runtime = (struct clang_runtime){0};
	references_from(code, deleter, &of_deleter);
	FOR_EACH_REFERENCE(reference, of_init) {
		if (!is_variable(code, reference) || reference->to == runtime->id)
			continue;
		if (!names(&of_deleter, reference->to)) {
			if (!runtime->writeout_list)
				runtime->writeout_list = reference->to;
		} else if (!runtime->id) {
			runtime->id = reference->to;
		} else {
			runtime->reset_list = reference->to;
			return runtime->writeout_list;
		}
	}
	return false;
}

/* False if the function at `address` is not llvm_gcov_init(). */
static bool find_variables(struct code *code, uint64_t address, struct clang_runtime *runtime)
{
	struct references of_init;

	references_from(code, code_function_at(code, address), &of_init);
	FOR_EACH_REFERENCE(reference, &of_init) {
		struct function deleter = code_function_at(code, reference->to);

		if (reference->kind == REFERENCE_OPERAND && deleter.start == reference->to &&
		    find_variables_with(code, &of_init, deleter, runtime))
			return true;
	}
	return false;
}

/* In a linked module, the registrar is profkeep's wrapper, which calls llvm_gcov_init(). */
static bool find_variables_near(struct code *code, uint64_t registrar,
				struct clang_runtime *runtime)
{
	struct references calls;

	references_calls(code, code_function_at(code, registrar), &calls);
	FOR_EACH_REFERENCE(call, &calls)
		if (elf_file_section(code->file, ".note.profkeep") &&
		    find_variables(code, call->to, runtime))
			return true;
	return find_variables(code, registrar, runtime);
}

static bool is_same_callee(const struct reference *a, const struct reference *b)
{
	return a->to == b->to && a->slot == b->slot;
}

static bool is_fork_wrapper(const struct references *calls)
{
	return calls->count == FORK_WRAPPER_CALLS && calls->items[1].kind == REFERENCE_CALL &&
	       is_same_callee(&calls->items[0], &calls->items[2]) &&
	       !is_same_callee(&calls->items[0], &calls->items[1]);
}

/* False if another function has the role already. */
static bool assign(struct function *role, struct function function)
{
	if (role->start && role->start != function.start)
		return false;
	*role = function;
	return true;
}

/* False if some user of the list is not understood. */
static bool find_users(struct code *code, struct clang_runtime *runtime, uint64_t list,
		       struct list_users *users)
{
	struct references uses, calls, operands;

	references_to(code, list, &uses);
	FOR_EACH_REFERENCE(use, &uses) {
		struct function function = code_function_at(code, use->from);
		struct function *role = &users->of_process;

		if (!function.start)
			return false;
		references_calls(code, function, &calls);
		references_from(code, function, &operands);
		if (list == runtime->reset_list && !names(&operands, runtime->writeout_list) &&
		    is_fork_wrapper(&calls)) {
			role = &runtime->fork_wrapper;
			runtime->fork_call = calls.items[1];
		} else if (calls.count) {
			continue;
		} else if (names(&operands, runtime->id)) {
			role = &users->of_module;
		}
		if (!assign(role, function))
			return false;
	}
	return true;
}

/* Where the file has symbols, they must agree with what was found. */
static bool agrees_with_symbols(struct code *code, const struct clang_runtime *runtime)
{
	static const char *const symbols[] = {"__gcov_fork", "llvm_reset_counters", "__gcov_reset",
					      "llvm_writeout_files", "__gcov_dump"};
	const struct function found[] = {runtime->fork_wrapper, runtime->resets.of_module,
					 runtime->resets.of_process, runtime->writeouts.of_module,
					 runtime->writeouts.of_process};
	uint64_t addresses[ARRAY_SIZE(symbols)];
	struct error ignored;

	if (elf_file_symbols(code->file, symbols, addresses, ARRAY_SIZE(symbols), &ignored) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (addresses[i] && addresses[i] != found[i].start)
			return false;
	return true;
}

/*
 * The runtime lies close to the objects' code, so a small constant there can read as the distance
 * to one of its functions. But code that is position-independent can take a function's address
 * only with lea, or with movabs in the large code model.
 */
static bool is_chance_match(struct code *code, const struct reference *reference)
{
	const uint8_t lea = 0x8d, wide_prefix = 0x48;
	uint8_t opcode = code_read_uint(code, reference->from - 2, 1);

	return reference->kind == REFERENCE_OPERAND && !reference->slot && !code->file->is_fixed &&
	       opcode != lea && (opcode & 0xfe) != wide_prefix;
}

static void find_callers(struct code *code, struct function function, struct references *out)
{
	size_t kept = 0;

	out->count = 0;
	if (function.start)
		references_to(code, function.start, out);
	FOR_EACH_REFERENCE(reference, out)
		if (!is_chance_match(code, reference))
			out->items[kept++] = *reference;
	out->count = kept;
}

static bool is_used(struct code *code, struct function function, const char *name)
{
	struct references callers;

	find_callers(code, function, &callers);
	return callers.count || references_name(code, name);
}

/* Notes whether the module resets after a failed exec, or for some reason of its own. */
static void read_exec_wrappers(struct code *code, const struct clang_runtime *runtime,
			       struct stock_facts *facts)
{
	struct references resets, writeouts;

	find_callers(code, runtime->resets.of_module, &resets);
	find_callers(code, runtime->writeouts.of_module, &writeouts);
	/* Each exec has a call of both. Code without unwind tables shows only their numbers. */
	FOR_EACH_REFERENCE(reset, &resets) {
		struct function function = code_function_at(code, reset->from);

		if (function.start)
			facts->can_reset |= !references_come_from(&writeouts, function);
		else
			facts->can_reset |= resets.count > writeouts.count;
	}
	facts->can_dump |= writeouts.count != 0;
	if (resets.count) {
		facts->exec_dump_start = runtime->writeouts.of_module.start;
		facts->exec_dump_end = runtime->writeouts.of_module.end;
	}
}

static bool read_facts(struct code *code, const struct gcov_module *module, uint64_t registrar,
		       struct stock_facts *facts)
{
	struct clang_runtime runtime;
	struct references forks;

	if (!find_variables_near(code, registrar, &runtime) ||
	    !find_users(code, &runtime, runtime.reset_list, &runtime.resets) ||
	    !find_users(code, &runtime, runtime.writeout_list, &runtime.writeouts) ||
	    !agrees_with_symbols(code, &runtime))
		return false;

	struct function dump = runtime.writeouts.of_process;

	facts->can_reset = is_used(code, runtime.resets.of_process, "__gcov_reset");
	facts->can_dump = is_used(code, dump, "__gcov_dump") ||
			  (dump.start && links_exports(code, dump.start));
	facts->has_own_allocator = gcov_stock_has_counting_allocator(code, module);
	read_exec_wrappers(code, &runtime, facts);
	find_callers(code, runtime.fork_wrapper, &forks);
	if (forks.count) {
		facts->fork_return = runtime.fork_call.from + 4;
		facts->fork_end = runtime.fork_wrapper.end;
		facts->has_fork_handlers =
			gcov_stock_has_counting_fork_handlers(code, module, runtime.fork_call.to);
	}
	return true;
}

void clang_stock_read(struct gcov_module *module, const struct elf_file *file, uint64_t registrar)
{
	struct stock_facts facts = {0};
	struct code code;

	code_init(&code, file);
	if (!read_facts(&code, module, registrar, &facts) || code.failed)
		facts = (struct stock_facts){.can_reset = true,
					     .can_dump = true,
					     .hides_wrappers = true,
					     .has_fork_handlers = true};
	facts.pointer_size = file->pointer_size;
	module->base.stock = facts;
	code_deinit(&code);
}
