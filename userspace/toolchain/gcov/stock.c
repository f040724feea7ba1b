#include "toolchain/gcov/stock.h"

#include <string.h>

#include "toolchain/code/fork_handlers.h"
#include "toolchain/code/links.h"
#include "toolchain/code/references.h"
#include "toolchain/gcov/libgcov.h"

#define MAX_REACHED_FUNCTIONS 2048

/* Whether any of these references comes from other code than libgcov's wrappers and profkeep's. */
static bool is_used_by_program(struct code *code, const struct gcov_module *module,
			       const struct libgcov *libgcov, const struct references *users)
{
	FOR_EACH_REFERENCE(user, users) {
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

static bool can_reset(struct code *code, const struct gcov_module *module,
		      const struct libgcov *libgcov)
{
	const uint64_t targets[] = {libgcov->reset_all, libgcov->reset, libgcov->reset_wrapper};
	struct references users;

	if (references_has_string(code, "__gcov_reset"))
		return true;
	references_to_import(code, "__gcov_reset", &users);
	if (is_used_by_program(code, module, libgcov, &users))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!targets[i])
			continue;
		references_to(code, targets[i], &users);
		if (is_used_by_program(code, module, libgcov, &users))
			return true;
	}
	return false;
}

/* Whether a function uses counters, or any function that it calls or names does, at any depth. */
static bool leads_to_counters(struct code *code, const struct gcov_module *module, uint64_t start)
{
	uint64_t reached[MAX_REACHED_FUNCTIONS] = {start};
	struct references operands;
	size_t count = 1;

	for (size_t next = 0; next < count; next++) {
		references_from(code, code_function_at(code, reached[next]), &operands);
		FOR_EACH_REFERENCE(operand, &operands) {
			uint64_t function = code_function_at(code, operand->to).start;
			size_t known = 0;

			if (operand->kind == REFERENCE_OPERAND &&
			    gcov_module_array_at(module, operand->to))
				return true;
			while (known < count && reached[known] != function)
				known++;
			if (!function || function != operand->to || known < count)
				continue;
			if (count == MAX_REACHED_FUNCTIONS)
				return true;
			reached[count++] = function;
		}
	}
	return false;
}

/*
 * As leads_to_counters(), but true also for a function that is unknown or too large to follow. Such
 * a function does not set `code->failed`, which would discard all the other facts.
 */
static bool may_count(struct code *code, const struct gcov_module *module, uint64_t start)
{
	bool had_failed = code->failed;
	bool counts = !start || leads_to_counters(code, module, start) || code->failed;

	code->failed = had_failed;
	return counts;
}

bool gcov_stock_has_counting_fork_handlers(struct code *code, const struct gcov_module *module,
					   uint64_t fork)
{
	struct references sites;

	if (!fork_handlers_find(code, fork, &sites))
		return true;
	FOR_EACH_REFERENCE(site, &sites)
		if (may_count(code, module, code_function_at(code, site->from).start))
			return true;
	return false;
}

bool gcov_stock_has_counting_allocator(struct code *code, const struct gcov_module *module)
{
	static const char *const names[] = {"malloc", "calloc", "realloc", "free"};
	uint64_t at[ARRAY_SIZE(names)];
	struct error ignored;

	if (elf_file_symbols(code->file, names, at, ARRAY_SIZE(names), &ignored) < 0)
		return true;
	/* Ignore callees: a static libc's or a sanitizer's allocator reaches too much code. */
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool had_failed = code->failed;
		bool counts = libgcov_is_instrumented(code, module, code_function_at(code, at[i]));

		code->failed = had_failed;
		if (counts)
			return true;
	}
	return false;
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

static bool read_facts(struct code *code, struct gcov_module *module, struct stock_facts *facts)
{
	struct reference fork_call = {0};
	struct libgcov libgcov;

	if (!libgcov_find(code, module, &libgcov))
		return false;
	memcpy(module->exec_wrappers, libgcov.execs, sizeof(libgcov.execs));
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
	if (libgcov.exit) {
		struct function exit_dump = code_function_at(code, libgcov.exit);

		facts->exit_dump_start = exit_dump.start;
		facts->exit_dump_end = exit_dump.end;
	}
	facts->can_reset = can_reset(code, module, &libgcov);
	facts->has_fork_handlers =
		gcov_stock_has_counting_fork_handlers(code, module, fork_call.to);
	facts->has_own_allocator = gcov_stock_has_counting_allocator(code, module);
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

static bool has_dynamic_name(const struct buffer *names, const char *name)
{
	return names->size && memmem(names->data, names->size, name, strlen(name) + 1);
}

/*
 * Every file that a tree runs comes through here, so this reads little. To reach a module's
 * counters, a file must share a symbol with that module: the reset function, or the list of modules
 * if it has a libgcov of its own.
 */
bool gcov_stock_resets_others(const struct elf_file *file)
{
	static const char *const reset = "__gcov_reset";
	const struct elf_section *section = elf_file_section(file, ".dynstr");
	_cleanup_(buffer_deinit) struct buffer names = {0};
	struct error ignored;
	uint64_t address;

	if (!section || elf_file_read_section(file, section, &names, &ignored) < 0)
		return false;
	if (has_dynamic_name(&names, reset))
		return true;
	if (!has_dynamic_name(&names, "__gcov_master"))
		return false;
	return !elf_file_has_symbols(file) ||
	       elf_file_symbols(file, &reset, &address, 1, &ignored) < 0 || address;
}
